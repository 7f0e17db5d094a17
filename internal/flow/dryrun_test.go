package flow

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/tarry/tarry"
)

type simulations = map[string]tarry.Simulation

func tryDry(t *testing.T, source string, request tarry.RunRequest) (*tarry.Run, error) {
	t.Helper()
	w := newWorld(t)
	w.apply("sub", `steps: [{id: w, wait: {}}, {id: get, http: {url: "https://a.example"}}]`)
	return DryRun(t.Context(), w.apply("main", source), request, DryRunOptions{Now: epoch, Flows: w})
}

func TestADryRunShowsEachStep(t *testing.T) {
	run, err := tryDry(t, payInvoice(t), tarry.RunRequest{Input: []byte(invoice)})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "steps", summarize(run), "approve=complete hold=complete pay=complete")
	equal(t, "complete and dry", run.Status == tarry.RunComplete && run.DryRun, true)
	approve, hold, pay := run.Steps[0], run.Steps[1], run.Steps[2]
	equal(t, "due", approve.DueAt.String()+" "+hold.DueAt.String(), "2027-01-04T00:00:00.000Z 2027-02-01T00:00:00.000Z")
	equal(t, "wait id", approve.WaitID, "")
	equal(t, "values", string(hold.Input)+string(hold.Output), invoice+invoice)
	equal(t, "the notify's link", strings.Contains(string(approve.Settings), `"Please decide: <callback URL>"`), true)
	equal(t, "settings", string(pay.Settings),
		`{"url":"https://bank.example/payments","headers":{"authorization":"Bearer <secret BANK_TOKEN>"},"body":{"total":1250.50}}`)
}

func TestDryRuns(t *testing.T) {
	const (
		complete, stopped, failed = tarry.RunComplete, tarry.RunStopped, tarry.RunFailed

		get      = `{id: h, http: {url: "https://a.example"}}`
		approval = `{id: w, wait: {callbacks: [ann, bob], approval: {fields: [{name: n, type: number, default: 1}]}}}`
		race     = `{id: p, parallel: {join: first, branches: {slow: [{id: a, wait: {duration: 2d}}], soon: [{id: b, wait: {duration: 1d}}], asked: [{id: w, wait: {}}]}}}`
	)
	body := func(json string) tarry.Simulation { return tarry.Simulation{Body: []byte(json)} }
	for name, c := range map[string]struct {
		steps    string
		simulate simulations
		step     string
		status   tarry.RunStatus
		result   string
	}{
		"a reply":          {get + `, {id: s, set: "{{ h.payload.id }}"}`, simulations{"h": body(`{"id": 7}`)}, "", complete, `7`},
		"no reply":         {get + `, {id: s, set: "{{ h.payload.id }}"}`, nil, "", failed, `--simulate h=@`},
		"no reply, whole":  {get + `, {id: w, wait: {}}, {id: s, set: "{{ $json }}"}`, nil, "", failed, `--simulate h=@`},
		"no reply, in JS":  {get + `, {id: s, set: "{{ $json.list.join() }}"}`, nil, "", failed, `--simulate h=@`},
		"no reply, joined": {`{id: e, each: {in: [1], steps: [` + get + `]}}, {id: s, set: "{{ e.payload[0].id }}"}`, nil, "", failed, `--simulate h=@`},
		"an error":         {get, simulations{"h": {Exit: tarry.StepError}}, "", failed, `simulated`},
		"a callback":       {`{id: w, wait: {}}, {id: s, set: "{{ w.request.body }}"}`, simulations{"w": body(`[1]`)}, "", complete, `[1]`},
		"no callback":      {`{id: w, wait: {}}, {id: s, set: "{{ w.request.body }}"}`, nil, "", failed, `--simulate w=@`},
		"all say yes":      {approval + `, {id: s, set: "{{ w.calls.bob.body }}"}`, nil, "", complete, `{"decision":"approved","n":1}`},
		"with a field":     {approval + `, {id: s, set: "{{ w.calls.bob.body.n }}"}`, simulations{"w": body(`{"n":5}`)}, "", complete, `5`},
		"a no":             {approval, simulations{"w": body(no)}, "", failed, `was rejected`},
		"rejected":         {approval, simulations{"w": {Exit: tarry.StepRejected}}, "", failed, `was rejected`},
		"cancelled":        {approval, simulations{"w": {Exit: tarry.StepCancelled}}, "", failed, `was cancelled`},
		"a failed wait":    {approval, simulations{"w": {Exit: tarry.StepError}}, "", failed, `was simulated`},
		"a timeout": {`{id: w, wait: {callbacks: [ann], timeout: 1h}, on: {timeout: {steps: [{id: s, set: "{{ w.pending }}"}]}}}`,
			simulations{"w": {Exit: tarry.StepTimeout}}, "", stopped, `["ann"]`},
		"people win a race":  {race, nil, "", complete, `{"asked":null}`},
		"or the first timer": {race, simulations{"w": {Exit: tarry.StepTimeout}}, "", complete, `{"soon":null}`},
		"timers add up": {`{id: p, parallel: {join: first, branches: {
			twice: [{id: a, wait: {duration: 1d}}, {id: b, wait: {duration: 1d}}], once: [{id: c, wait: {duration: 36h}}]}}}`, nil, "", complete, `{"once":null}`},
		"a lost timer takes no time": {race + `, {id: s, set: "{{ new Date() }}"}`, nil, "", complete, `"2027-01-01T00:00:00.000Z"`},
		"a bad instant":              {`{id: w, wait: {until: "{{ 'soon' }}"}}`, nil, "", failed, `until: `},
		"a called flow":              {`{id: c, call: {flow: sub}}, {id: s, set: "{{ c.payload.id }}"}`, simulations{"c.get": body(`{"id":1}`)}, "", complete, `1`},
		"no reply in the call":       {`{id: c, call: {flow: sub}}, {id: s, set: "{{ c.payload.id }}"}`, nil, "", failed, `--simulate c.get=@`},
		"a simulated call":           {`{id: c, call: {flow: elsewhere}}`, simulations{"c": body(`2`)}, "", complete, `2`},
		"one step":                   {`{id: e, each: {in: [1, 2], steps: [{id: s, set: "{{ $item }}"}, {id: f, fail: x}]}}`, nil, "s", complete, `1`},
		"one step that fails":        {`{id: f, fail: x, on: {error: continue}}`, nil, "f", failed, `failed: x`},
	} {
		t.Run(name, func(t *testing.T) {
			run, err := tryDry(t, "steps: ["+c.steps+"]", tarry.RunRequest{Simulate: c.simulate, Step: c.step})
			if err != nil {
				t.Fatal(err)
			}
			if run.Status != c.status || string(run.Output) != c.result && (c.status != failed || !strings.Contains(run.Error, c.result)) {
				t.Errorf("got %s with %s%s", run.Status, run.Output, run.Error)
			}
		})
	}
}

func TestADryRunsClockMovesOverItsWaits(t *testing.T) {
	run, err := tryDry(t, `steps:
	- {id: a, wait: {duration: 2d}}
	- {id: b, wait: {timeout: 1h}, on: {timeout: continue}}
	- {id: c, wait: {until: 2027-01-02}}
	- {id: d, wait: {until: "{{ new Date(Date.now() + 60_000) }}"}}
	- {id: s, set: "{{ [c.metadata.wait.waitedMs, d.metadata.wait.waitedMs, new Date(), new Date(0) instanceof Date, Date().slice(0, 15)] }}"}`,
		tarry.RunRequest{Simulate: simulations{"b": {Exit: tarry.StepTimeout}}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "output", string(run.Output)+run.Error, `[0,60000,"2027-01-03T01:01:00.000Z",true,"Sun Jan 03 2027"]`)
	equal(t, "due", run.Steps[1].DueAt.String(), "2027-01-03T01:00:00.000Z")
	equal(t, "ended", run.EndedAt.String(), "2027-01-03T01:01:00.000Z")
}

func TestADryRunListsCalledStepsAndAnUntestedOne(t *testing.T) {
	run, err := tryDry(t, `steps: [{id: c, call: {flow: sub}}, {id: s, switch: [{if: false, steps: [{id: never, set: 1}]}]}]`, tarry.RunRequest{Step: "never"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "steps", summarize(run), "c=complete c/call/w=complete c/call/get=complete s=complete")
	equal(t, "message", strings.Contains(run.Message, `"never" was not tested`), true)
}

func TestDryRunsThatAreRefused(t *testing.T) {
	const source = `steps:
	- {id: timer, wait: {duration: 1h}}
	- {id: hook, wait: {timeout: never, completeWhen: {body.done: [true]}}}
	- {id: approve, wait: {approval: {}}}
	- {id: get, http: {url: "https://a.example"}}
	- {id: sub, call: {flow: sub}}
	- {id: out, set: 1}`
	for part, simulate := range map[string]simulations{
		`did you mean "approve"`:     {"aprove": {}},
		`"nope" is not a known step`: {"sub.nope": {}},
		`is not a call step`:         {"get.w": {}},
		`"late" is not an exit`:      {"hook": {Exit: "late"}},
		`is a set step`:              {"out": {Exit: tarry.StepError}},
		`cannot take the exit`:       {"get": {Exit: tarry.StepTimeout}},
		`get.body: the payload`:      {"get": {Body: []byte("{")}},
		`is for a time`:              {"timer": {Exit: tarry.StepTimeout}},
		`nobody can reject it`:       {"hook": {Exit: tarry.StepRejected}},
		`timeout is never`:           {"hook": {Exit: tarry.StepTimeout}},
		`would ignore it`:            {"hook": {Body: []byte(`{"done":false}`)}},
		`approve.body: decision: `:   {"approve": {Body: []byte(`{"decision":"maybe"}`)}},
	} {
		_, err := tryDry(t, source, tarry.RunRequest{Simulate: simulate})
		wantProblem(t, err, http.StatusUnprocessableEntity, part)
	}
	_, err := tryDry(t, source, tarry.RunRequest{Step: "ot"})
	wantProblem(t, err, http.StatusUnprocessableEntity, `step: "ot" is not a known step`)
}

func TestADryRunIsBounded(t *testing.T) {
	const endless = `steps: [{id: r, repeat: {max: 100000, until: false, steps: [{id: s, set: "{{ $json }}"}]}}]`
	_, err := tryDry(t, endless, tarry.RunRequest{})
	wantProblem(t, err, http.StatusUnprocessableEntity, "more than 50000 steps")
	_, err = tryDry(t, `steps: [{id: w, wait: {callbacks: "{{ $json.items }}"}}]`,
		tarry.RunRequest{Input: []byte(names(200)), Simulate: simulations{"w": {Body: []byte(names(10_000))}}})
	wantProblem(t, err, http.StatusUnprocessableEntity, "more than 128 MiB")
	_, err = tryDry(t, `steps: [{id: r, repeat: {max: 2000, until: false, steps: [{id: w, wait: {duration: 3650d}}]}}]`, tarry.RunRequest{})
	wantProblem(t, err, http.StatusUnprocessableEntity, "more than 1000 years")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := DryRun(ctx, newWorld(t).apply("main", endless), tarry.RunRequest{}, DryRunOptions{Now: epoch}); !errors.Is(err, context.Canceled) {
		t.Errorf("after its caller left: %v", err)
	}
}
