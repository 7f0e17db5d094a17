//go:build unix

package faults

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// Shorter than a pause, so that a request can take effect after its client gave up.
const requestTimeout = 3 * time.Second

// client sends requests to any node, and records them.
type client struct {
	*recorder
	nodes []*node
	http  *http.Client
}

// request is an op that is ready to send.
type request struct {
	op
	method, path string
	body         object
}

func (c *client) anyNode() *node { return c.nodes[rand.N(len(c.nodes))] }

func (c *client) exchange(n *node, r request) (status int, reply []byte) {
	var body io.Reader
	if r.body != nil {
		body = strings.NewReader(encode(r.body))
	}
	outgoing, err := http.NewRequest(r.method, n.URL+r.path, body)
	if err != nil {
		panic(err)
	}
	outgoing.Header.Set("Authorization", "Bearer "+testkit.Key)
	outgoing.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(outgoing)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return notSent, nil
	} else if err != nil {
		return noAnswer, nil
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(response.Body); err != nil {
		return noAnswer, nil
	}
	return response.StatusCode, reply
}

// send makes one attempt.
func (c *client) send(n *node, r request) op {
	o, index := r.op, 0
	o.Node, o.Call = n.name, now()
	c.with(func(h *history) { index, h.Ops = len(h.Ops), append(h.Ops, o) })

	status, reply := c.exchange(n, r)
	o.Status, o.Return = status, now()
	var into any = &o.Wait
	switch {
	case !o.acknowledged():
		into = &o.Problem
	case o.Kind == answer:
		into = &o.Receipt
	case o.Kind == startRun, o.Kind == readRun:
		into = &o.Run
	}
	if err := json.Unmarshal(reply, into); err != nil && o.answered() {
		o.Status, o.Problem.Detail = http.StatusBadGateway, "unreadable: "+string(reply)
	}
	c.with(func(h *history) { h.Ops[index] = o })
	return o
}

func (d deadline) text() string {
	switch {
	case d.After != 0:
		return d.After.String()
	case d.At != 0:
		return tarry.Time{Time: d.At.time()}.String()
	}
	return "never"
}

var deadlineField = map[tarry.Mode]string{tarry.ModeWebhook: "timeout", tarry.ModeDuration: "duration", tarry.ModeTimestamp: "until"}

func createRequest(key string, p plan, due deadline, worldURL string) request {
	body := object{"idempotencyKey": key, "data": key, deadlineField[p.Mode]: due.text()}
	if p.Mode == tarry.ModeWebhook {
		body["callbacks"], body["quorum"] = p.Parties, p.Quorum
	}
	if p.Approval {
		body["approval"] = object{"title": key, "veto": p.Veto}
	}
	if p.Resume {
		body["resume"] = object{"url": worldURL + "/resume/" + key}
	}
	if p.Notify {
		body["notify"] = object{"url": worldURL + "/notify/" + key, "each": true}
	}
	return request{op{Key: key, Kind: create, Deadline: due}, http.MethodPost, "/v1/waits", body}
}

// answerRequest keeps only the path of a callback URL, since any node must take it.
func answerRequest(key, party, callbackURL, mark string, no bool) request {
	_, token, _ := strings.Cut(callbackURL, "/c/")
	body := object{"decision": "approved", "comment": mark}
	if no {
		body["decision"] = "rejected"
	}
	return request{op{Key: key, Kind: answer, Party: party, Mark: mark, No: no}, http.MethodPost, "/c/" + token, body}
}

func moveRequest(w *tarry.Wait, due deadline) request {
	return request{op{Key: w.IdempotencyKey, Kind: move, Deadline: due}, http.MethodPatch, "/v1/waits/" + w.ID, object{deadlineField[w.Mode]: due.text()}}
}

func cancelRequest(w *tarry.Wait, mark string) request {
	return request{op{Key: w.IdempotencyKey, Kind: cancel, Mark: mark}, http.MethodPost, "/v1/waits/" + w.ID + "/cancel", object{"reason": mark}}
}

func readRequest(w *tarry.Wait, query string) request {
	return request{op{Key: w.IdempotencyKey, Kind: read}, http.MethodGet, "/v1/waits/" + w.ID + query, nil}
}

func startRunRequest(key string) request {
	return request{op{Key: key, Kind: startRun}, http.MethodPost, "/v1/flows/order/runs", object{"idempotencyKey": key, "input": key}}
}

func readRunRequest(key, id string) request {
	return request{op{Key: key, Kind: readRun}, http.MethodGet, "/v1/runs/" + id, nil}
}

// marks says which request each party's call came from.
func marks(w *tarry.Wait) map[string]string {
	byParty := map[string]string{}
	for party, call := range w.Calls {
		var body struct{ Comment string }
		_ = json.Unmarshal(call.Body, &body) // an empty mark matches no request
		byParty[party] = body.Comment
	}
	return byParty
}
