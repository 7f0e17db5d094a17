//go:build unix

package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

// The random number is made once and used three times, so a step that ran again would show.
const orderFlow = `
steps:
  - {id: nonce, set: "{{ String(Math.random()) }}"}
  - {id: unmet, wait: {timeout: 50ms}, on: {timeout: continue}}
  - id: items
    each:
      in: [0, 1]
      concurrency: 2
      steps:
        - id: job
          wait:
            ask:
              - id: submit
                http: {url: "%[1]s/job/{{ trigger.payload }}/{{ $item }}", body: {callback_url: "{{ $callbackUrl }}"}, idempotent: true}
        - {id: pause, wait: {duration: 20ms}}
        - id: charge
          call: {flow: charge, input: {key: "{{ trigger.payload }}", item: "{{ $item }}", nonce: "{{ nonce.payload }}"}}
  - {id: out, set: {nonce: "{{ nonce.payload }}", charges: "{{ items.payload }}"}}
`

// The secret is filled in by the node that sends, which tells the world whom to strike.
const chargeFlow = `
steps:
  - id: pay
    http:
      url: "%[1]s/pay/{{ $json.key }}/{{ $json.item }}"
      headers: {sender: "{{ secret('NODE') }}"}
      body: "{{ $json.nonce }}"
    on: {error: {steps: [{id: why, set: "{{ pay.error }}"}], after: continue}}
`

const (
	itemsPerOrder = 2
	paid          = "paid"
)

// world is everything outside the cluster: receivers, approvers, a job queue and a bank.
type world struct {
	*client
	refusedOnce sync.Map
}

func startWorld(t *testing.T, c *client) (url string) {
	receiver := testkit.NewReceiver(t)
	receiver.Handle((&world{client: c}).receive)
	c.nodes[0].PutFlow("charge", chargeFlow, receiver.URL)
	c.nodes[0].PutFlow("order", orderFlow, receiver.URL)
	return receiver.URL
}

func (w *world) receive(reply http.ResponseWriter, _ *http.Request, got testkit.Received) {
	path := strings.Split(got.URL.Path+"/", "/") // /KIND/KEY or /KIND/KEY/ITEM
	a := arrival{Kind: arrivalKind(path[1]), Key: path[2], Part: path[3], Body: string(got.Body), At: now()}
	a.ID = cmp.Or(got.Header.Get("Webhook-Id"), got.Header.Get("Idempotency-Key"))
	var message struct {
		CallbackURL string                  `json:"callback_url"`
		Parties     []struct{ Name string } `json:"expected_calls"`
	}
	if json.Unmarshal(got.Body, &message) == nil && len(message.Parties) == 1 {
		a.Part = message.Parties[0].Name
	}
	luck := crc32.ChecksumIEEE(fmt.Append(nil, w.Seed, a.Kind, a.Key, a.Part))

	switch {
	case a.Kind == payment:
		a.Accepted = true
	case luck%5 == 0 && w.isFirst(a): // so that there are retries between the faults too
	case a.Kind == result:
		a.Accepted = true
	default:
		a.Accepted = w.callBack(a, message.CallbackURL, luck%4 == 0)
	}
	w.with(func(h *history) { h.Arrivals = append(h.Arrivals, a) })

	for _, n := range w.nodes {
		if n.name == got.Header.Get("Sender") {
			n.paying.offer(struct{}{})
		}
	}
	if !a.Accepted {
		reply.WriteHeader(http.StatusServiceUnavailable)
	} else if a.Kind == payment {
		_, _ = reply.Write([]byte(paid))
	}
}

func (w *world) isFirst(a arrival) bool {
	_, seen := w.refusedOnce.LoadOrStore(fmt.Sprint(a.Kind, "/", a.Key, "/", a.Part), true)
	return !seen
}

// callBack answers before the delivery is acknowledged. If no node takes the
// answer, only the retry of that delivery can end the wait.
func (w *world) callBack(a arrival, callbackURL string, no bool) (answered bool) {
	w.with(func(h *history) { no = no && h.Plans[a.Key].Approval })
	r := answerRequest(a.Key, a.Part, callbackURL, fmt.Sprint("w", int64(a.At)), no)
	for range nodeCount {
		var o op
		if a.Kind == job { // a run's wait is judged by its run
			o.Status, _ = w.exchange(w.anyNode(), r)
		} else {
			o = w.send(w.anyNode(), r)
		}
		if o.answered() {
			return true
		}
	}
	return false
}
