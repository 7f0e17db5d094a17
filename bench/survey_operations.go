package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
)

const (
	protocolPath = "/rest/custom/v1/multi-webhook-wait"
	askFlow      = `steps: [{id: gate, wait: {callbacks: "{{ $json.parties }}"}}, {id: out, set: "{{ $json.data }}"}]`
)

// surveyor makes requests of one shape. After the first failure they do nothing.
type surveyor struct {
	trial   *trial
	client  *client
	shape   shape
	payload []byte
	kept    *surveyed
	err     error
}

func (v *surveyor) call(method, path, body string) []byte {
	if v.err != nil {
		return nil
	}
	var answer []byte
	answer, v.err = v.client.send(method, serverURL+strings.TrimPrefix(path, serverURL), keyedHeader, []byte(body))
	return answer
}

func (v *surveyor) later(method, path, body string) func() {
	return func() { v.call(method, path, body) }
}

func (v *surveyor) field(answer []byte, name string) string {
	value, _, err := stringAfter(answer, `"`+name+`":"`)
	v.err = cmp.Or(v.err, err)
	return value
}

// parties lists the shape's parties, each by a format of its number.
func (v *surveyor) parties(format string) string {
	list := make([]string, v.shape.parties)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(list, ",") + "]"
}

func (v *surveyor) request(fields string) string {
	return fmt.Sprintf(`{"callbacks":%s,"data":%s,%s}`, v.parties(`"p=%d"`), v.payload, fields)
}

type surveyed struct {
	path, label, sharedURL string
	urls                   []string
}

func (v *surveyor) parked() surveyed {
	label := rand.Text()
	answer := v.call(http.MethodPost, "/v1/waits", v.request(`"sharedUrl":true,"labels":{"kind":"common","own":"`+label+`"}`))
	wait, err := readTicket(answer, "", v.shape.parties)
	if v.err = cmp.Or(v.err, err); v.err != nil {
		return surveyed{urls: make([]string, v.shape.parties)}
	}
	return surveyed{"/v1/waits/" + v.field(answer, "id"), label, v.field(answer, "sharedUrl"), wait.callbackURLs}
}

// answered makes a wait that all but one party have answered.
func (v *surveyor) answered() surveyed {
	w := v.parked()
	if v.err == nil {
		v.err = v.trial.share(len(w.urls)-1, func(c *client, party int) error {
			_, err := c.post(w.urls[party], plainHeader, v.payload)
			return err
		})
	}
	return w
}

// lasting is one answered wait for all the operations that do not end it.
func (v *surveyor) lasting() surveyed {
	if v.kept == nil {
		v.kept = new(v.answered())
	}
	return *v.kept
}

// many makes small waits that share a label.
func (v *surveyor) many(count int) (label string) {
	label = rand.Text()
	v.err = cmp.Or(v.err, v.trial.share(count, func(c *client, _ int) error {
		_, err := c.post(serverURL+"/v1/waits", keyedHeader, []byte(`{"labels":{"kind":"common","own":"`+label+`"}}`))
		return err
	}))
	return label
}

func (v *surveyor) cancelByLabel(label string) func() {
	return v.later(http.MethodPost, "/v1/waits/cancel", `{"labels":{"kind":"common","own":"`+label+`"}}`)
}

func (v *surveyor) registration(execution string) string {
	return fmt.Sprintf(`{"executionId":%q,"resumeUrl":"http://127.0.0.1/resume","expectedCalls":%s}`, execution, v.parties(`{"matchKey":"p=%d"}`))
}

func (v *surveyor) registered() (execution string, callBack func()) {
	execution = rand.Text()
	v.call(http.MethodPost, protocolPath+"/register", v.registration(execution))
	return execution, v.later(http.MethodPost, protocolPath+"/callback/"+execution, `{"matchKey":"p=0","payload":`+string(v.payload)+`}`)
}

func (v *surveyor) runRequest() string {
	return fmt.Sprintf(`{"input":{"parties":%s,"data":%s}}`, v.parties(`"p=%d"`), v.payload)
}

func (v *surveyor) started() string {
	return "/runs/" + v.field(v.call(http.MethodPost, "/v1/flows/ask/runs", v.runRequest()), "id")
}

func (v *surveyor) command(args ...string) func() {
	return func() {
		cmd := exec.Command(v.trial.programs.path("tarry"), args...)
		cmd.Env = v.trial.system.server.env
		v.err = cmp.Or(v.err, runToEnd(cmd))
	}
}

// operation prepares what it needs, and returns the part that is timed.
type operation struct {
	name    string
	prepare func(*surveyor) func()
}

func reading(path string) func(*surveyor) func() {
	return func(v *surveyor) func() { return v.later(http.MethodGet, path, "") }
}

func onWait(method, suffix, body string) func(*surveyor) func() {
	return func(v *surveyor) func() { return v.later(method, v.lasting().path+suffix, body) }
}

func endingWait(method, suffix string) func(*surveyor) func() {
	return func(v *surveyor) func() { return v.later(method, v.answered().path+suffix, "") }
}

var operations = []operation{
	{"create", func(v *surveyor) func() { return v.later("POST", "/v1/waits", v.request(`"timeout":"1d"`)) }},
	{"create with a key", func(v *surveyor) func() {
		return v.later("POST", "/v1/waits", v.request(`"idempotencyKey":"`+rand.Text()+`"`))
	}},
	{"dry run of a wait", func(v *surveyor) func() { return v.later("POST", "/v1/waits?dryRun=true", v.request(`"timeout":"1d"`)) }},
	{"callback", func(v *surveyor) func() { return v.later("POST", v.parked().urls[0], string(v.payload)) }},
	{"callback, shared URL", func(v *surveyor) func() {
		w := v.parked()
		v.call("POST", w.sharedURL+"&p=0", "")
		return v.later("POST", w.sharedURL+"&p=1", string(v.payload))
	}},
	{"read", onWait("GET", "", "")},
	{"URLs", onWait("GET", "/urls", "")},
	{"history", onWait("GET", "/history", "")},
	{"move the deadline", onWait("PATCH", "", `{"timeout":"2d"}`)},
	{"cancel", endingWait("POST", "/cancel")},
	{"clear", endingWait("DELETE", "")},
	{"cancel by labels", func(v *surveyor) func() { return v.cancelByLabel(v.parked().label) }},
	{"cancel 1,000 by labels", func(v *surveyor) func() { return v.cancelByLabel(v.many(cancelledWaits)) }},
	{"list 50", reading("/v1/waits")},
	{"list by a common label and a status that none has", reading("/v1/waits?status=rejected&label=kind=common")},
	{"list by two common filters that never meet", reading("/v1/waits?status=waiting&label=ended=yes")},
	{"metrics", reading("/metrics")},
	{"approval page", func(v *surveyor) func() {
		approval := `"approval":{"text":"` + strings.Repeat("x", v.shape.payload) + `"}`
		return v.later("GET", v.field(v.call("POST", "/v1/waits", v.request(approval)), "p=0"), "")
	}},
	{"n8n protocol, register", func(v *surveyor) func() {
		return v.later("POST", protocolPath+"/register", v.registration(rand.Text()))
	}},
	{"n8n protocol, callback", func(v *surveyor) func() {
		_, callBack := v.registered()
		return callBack
	}},
	{"n8n protocol, status", func(v *surveyor) func() {
		execution, callBack := v.registered()
		callBack()
		return v.later("GET", protocolPath+"/status/"+execution, "")
	}},
	{"start a run", func(v *surveyor) func() { return v.later("POST", "/v1/flows/ask/runs", v.runRequest()) }},
	{"dry run of a flow", func(v *surveyor) func() { return v.later("POST", "/v1/flows/ask/runs?dryRun=true", v.runRequest()) }},
	{"read a run", func(v *surveyor) func() { return v.later("GET", "/v1"+v.started(), "") }},
	{"list 50 runs", reading("/v1/runs?flow=" + gateFlowName + "&status=waiting")},
	{"console, overview", reading("/")},
	{"console, waits", reading("/waits")},
	{"console, a wait", func(v *surveyor) func() { return v.later("GET", strings.TrimPrefix(v.lasting().path, "/v1"), "") }},
	{"console, a run", func(v *surveyor) func() { return v.later("GET", v.started(), "") }},
	{"tarry version", func(v *surveyor) func() { return v.command("version") }},
	{"tarry waits show", func(v *surveyor) func() {
		return v.command("waits", "show", strings.TrimPrefix(v.lasting().path, "/v1/waits/"))
	}},
}
