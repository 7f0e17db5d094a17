package flow

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

func TestFlowsThatNeedNoWakeUp(t *testing.T) {
	const complete, stopped, failed = tarry.RunComplete, tarry.RunStopped, tarry.RunFailed
	for name, c := range map[string]struct {
		steps  string
		status tarry.RunStatus
		result string
	}{
		"set keeps digits and order": {`{id: a, set: {z: "{{ $json.id }}", a: 1.50}}`, complete, `{"z":8202522731445525542,"a":1.50}`},
		"whole step":                 {`{id: a, set: 1}, {id: b, set: "{{ a }}"}`, complete, `{"payload":1,"metadata":{},"status":"complete","error":null}`},
		"run id":                     {`{id: a, set: "{{ $run.id }}"}`, complete, `"run_0000000000002"`},
		"first true case": {`{id: s, switch: [{if: false, steps: [{id: a, set: 1}]}, {if: "{{ $json.list.length > 1 }}", steps: [{id: b, set: 2}]}, {steps: [{id: c, set: 3}]}]},
			{id: d, set: "{{ [$json, a?.payload ?? 0, b.payload] }}"}`, complete, `[2,0,2]`},
		"default case":      {`{id: s, switch: [{if: false, steps: []}, {steps: [{id: c, set: 3}]}]}`, complete, `3`},
		"no case":           {`{id: a, set: 1}, {id: s, switch: [{if: false, steps: [{id: c, set: 3}]}]}`, complete, `1`},
		"if is not boolean": {`{id: s, switch: [{if: "{{ $json.list }}", steps: []}]}`, failed, `switch[0].if: must yield true or false, not a list`},
		"step that did not run": {`{id: s, switch: [{if: false, steps: [{id: a, set: 1}]}]}, {id: b, set: "{{ a.payload }}"}`,
			failed, `set: a is undefined: that step did not run`},
		"empty each":   {`{id: e, each: {in: [], steps: [{id: a, fail: never}]}}`, complete, `[]`},
		"each of none": {`{id: e, each: {in: "{{ $json.id }}", steps: [{id: a, set: 1}]}}`, failed, `in: must be a list, not the number`},
		"nested each": {`{id: e, each: {in: "{{ $json.list }}", steps: [{id: o, set: "{{ $item }}"},
			{id: f, each: {in: [a, b], concurrency: 2, steps: [{id: i, set: "{{ o.payload }}{{ $item }}{{ $index }}"}]}}]}}`, complete, `[["1a0","1b1"],["2a0","2b1"]]`},
		"repeat":     {`{id: a, set: 1}, {id: r, repeat: {steps: [{id: b, set: "{{ $json * 2 }}"}], until: "{{ b.payload > 5 }}"}}`, complete, `8`},
		"repeat max": {`{id: r, repeat: {steps: [{id: b, set: 1}], until: false, max: 3}}`, failed, `still false after 3 rounds`},
		"fail":       {`{id: f, fail: "bad {{ $json.list[0] }}"}`, failed, `The step "f" failed: bad 1`},
		"error and continue": {`{id: f, fail: oops, on: {error: {steps: [{id: h, set: "{{ f.error }}!"}], after: continue}}},
			{id: n, set: "{{ [$json, f.status] }}"}`, complete, `["oops!","error"]`},
		"error passes outward": {`{id: e, each: {in: [1], steps: [{id: f, fail: oops}]}, on: {error: {steps: [{id: h, set: "{{ e.error }}"}]}}}`,
			stopped, `"The step \"f\" (at e/0/f) failed: oops"`},
		"a handler's error passes its own step": {`{id: f, fail: one, on: {error: {steps: [{id: g, fail: two}], after: continue}}}`, failed, `failed: two`},
		"skip an item": {`{id: e, each: {in: [1, 2, 3], steps: [{id: s, switch: [{if: "{{ $item == 2 }}", steps: [{id: f, fail: x, on: {error: skip}}]}]},
			{id: a, set: "{{ $item }}"}]}}`, complete, `[1,null,3]`},
		"skip a round":  {`{id: r, repeat: {steps: [{id: f, fail: x, on: {error: skip}}, {id: g, fail: y}], until: "{{ f.status == 'error' }}"}}`, complete, `null`},
		"skip a branch": {`{id: p, parallel: {branches: {a: [{id: f, fail: x, on: {error: skip}}], b: [{id: s, set: 1}]}}}`, complete, `{"a":null,"b":1}`},
		"a skipped branch never wins": {`{id: p, parallel: {join: first, branches: {a: [{id: f, fail: x, on: {error: skip}}], b: [{id: s, set: 1}]}}}`,
			complete, `{"b":1}`},
		"all branches skip": {`{id: p, parallel: {join: first, branches: {a: [{id: f, fail: x, on: {error: skip}}], b: [{id: g, fail: y, on: {error: skip}}]}}}`,
			failed, `"g" (at p/b/g) failed: y`},
		"undefined":         {`{id: w, wait: {until: "{{ $json.due }}"}}`, failed, `wait.until: $json.due is undefined: $json has only "id", "list"`},
		"bad instant":       {`{id: w, wait: {until: "03/04/{{ 2027 }}"}}`, failed, `ambiguous`},
		"a past instant":    {`{id: a, set: 1}, {id: w, wait: {until: 2020-01-01}}`, complete, `1`},
		"refused wait":      {`{id: w, wait: {callbacks: [{email: a@b.example}]}}`, failed, `needs --smtp`},
		"refused request":   {`{id: h, http: {url: "https://refused.example"}}`, failed, `--allow-host`},
		"missing secret":    {`{id: h, http: {url: "https://a.example/{{ secret('NONE') }}"}}`, failed, `TARRY_SECRET_NONE`},
		"header with break": {`{id: a, set: "x\r\ny: z"}, {id: h, http: {url: "https://a.example", headers: {a: "{{ $json }}"}}}`, failed, `has a line break`},
		"unknown flow":      {`{id: c, call: {flow: none}}`, failed, `there is no flow named "none"`},
		"endless calls":     {`{id: c, call: {flow: main}}`, failed, `more than 10 levels deep`},
		"hungry expression": {`{id: a, set: "{{ new ArrayBuffer(2 ** 28) }}", on: {error: continue}}, {id: b, set: "{{ a.status }}"}`, complete, `"error"`},
		"ever deeper":       {`{id: r, repeat: {steps: [{id: a, set: ` + strings.Repeat("[", 50) + `"{{ $json }}"` + strings.Repeat("]", 50) + `}], until: false}}`, failed, `nested more than 1000`},
		"ever larger":       {`{id: r, repeat: {steps: [{id: a, set: [` + strings.Repeat(`"{{ $json }}",`, 100) + `]}], until: false}}`, failed, `more than 32 MiB`},
	} {
		t.Run(name, func(t *testing.T) {
			for _, budget := range []Budget{{}, {Steps: 1}} {
				w := newWorld(t)
				w.budget = budget
				w.start("{steps: ["+strings.ReplaceAll(c.steps, "\n", "\n ")+"]}", `{"id": 8202522731445525542, "list": [1, 2]}`).is(c.status, c.result)
			}
		})
	}
}

func TestAWaitPassesItsInputThrough(t *testing.T) {
	p := start(t, `steps:
	- {id: h, http: {url: "https://a.example"}}
	- {id: one, wait: {}}
	- {id: two, wait: {duration: 1s}}
	- id: s
	  set: ["{{ two.payload }}", "{{ two.metadata }}", "{{ one.request.query }}", "{{ one.calls.default.headers.h }}", "{{ one.received }}/{{ one.expected }}"]`, "")
	equal(t, "method", p.outgoing("h").Method, http.MethodGet)
	p.reply("h", `{"total":1}`)
	p.answer("one", `"ignored"`)
	p.expire("two")
	p.is(tarry.RunComplete, `[{"total":1},{"http":{"status":201,"headers":{"etag":"7"}},"wait":{"mode":"duration","parkedAt":"2027-01-01T00:00:00.000Z",`+
		`"resumedAt":"2027-01-01T00:00:01.000Z","resumedBy":"timer","waitedMs":1000}},{"q":"1"},"2","1/1"]`)
	equal(t, "where the payload is", p.instance("two").Out.At, "h")
	equal(t, "copies", len(p.run.rows["one"].Output)+len(p.run.rows["two"].Output), 0)
}

func TestAskHandsOutEachPartysURL(t *testing.T) {
	const source = `steps:
	- id: w
	  wait:
	    callbacks: [ann, bob]
	    ask:
	    - id: e
	      each:
	        in: "{{ $json }}"
	        steps: [{id: task, http: {url: "https://a.example", body: "{{ callbackUrl($item) }}"}}]`
	p := start(t, source, `["bob","ann"]`)
	equal(t, "bob's", string(p.outgoing("w/ask/e/0/task").Body), `"https://tarry.example/c/w2-p1"`)

	p = start(t, source, `["bob","cy"]`)
	p.reply("w/ask/e/0/task", "1")
	p.is(tarry.RunFailed, `the wait "w" has no callback named "cy"`)
	equal(t, "the wait", p.wait("w").state.Status, tarry.StatusCancelled)

	p = start(t, source, `["cy"]`)
	p.hasSteps("w=error w/ask/e=error w/ask/e/0/task=error")
	equal(t, "waits stored only to be cancelled", len(p.waits), 0)
}

func TestAFailedAskDoesNotHideARejection(t *testing.T) {
	p := start(t, `steps:
	- {id: w, wait: {approval: {}, ask: [{id: h, http: {url: "https://a.example"}}]}, on: {error: continue}}
	- {id: pay, set: 1}`, "")
	p.endRequest(p.request("w/ask/h"), tarry.StatusFailed, "1")
	p.answer("w", no)
	p.is(tarry.RunFailed, `"w" was rejected`)
}

func TestAFailedRequestKeepsItsReply(t *testing.T) {
	p := start(t, `steps:
	- {id: h, http: {url: "https://a.example"}, on: {error: continue}}
	- {id: s, set: ["{{ h.error }}", "{{ h.metadata.http.status }}", "{{ $json.why }}"]}`, "")
	p.refuse("h")
	p.is(tarry.RunComplete, `["the receiver answered 400",400,"no"]`)
}

func TestRequests(t *testing.T) {
	for settings, want := range map[string]string{
		`body: {a: "{{ $json }}"}`:                                                                                              `POST application/json {"a":"x&y"} false 2m0s 15m0s`,
		`method: put, body: "{{ $json }}", timeout: 5s, retryFor: 1h`:                                                           `PUT application/json "x&y" true 5s 1h0m0s`,
		`method: PATCH, idempotent: true`:                                                                                       `PATCH   true 2m0s 15m0s`,
		`headers: {Content-Type: text/plain}, body: "{{ $json }}"`:                                                              `POST text/plain x&y false 2m0s 15m0s`,
		`headers: {content-type: application/x-ndjson}, body: "{{ $json }}"`:                                                    `POST application/x-ndjson x&y false 2m0s 15m0s`,
		`headers: {content-type: application/ld+json}, body: "{{ $json }}"`:                                                     `POST application/ld+json "x&y" false 2m0s 15m0s`,
		`headers: {content-type: application/x-amz-json-1.1}, body: {a: 1}`:                                                     `POST application/x-amz-json-1.1 {"a":1} false 2m0s 15m0s`,
		`headers: {content-type: application/x-www-form-urlencoded}, body: {a: "{{ $json }}", b: [1, "{{ secret('TOKEN') }}"]}`: `POST application/x-www-form-urlencoded a=x%26y&b=1&b=s3cret false 2m0s 15m0s`,
	} {
		p := start(t, `steps: [{id: h, http: {url: "https://a.example", `+settings+`}}]`, `"x&y"`)
		out, request := p.outgoing("h"), p.request("h")
		equal(t, settings, fmt.Sprintf("%s %s %s %v %v %v", out.Method, out.Headers["content-type"], out.Body,
			request.Idempotent, request.Timeout, request.Target.RetryFor), want)
		equal(t, "key", out.Headers["idempotency-key"], request.IdempotencyKey)
		equal(t, "the secret is stored", strings.Contains(string(jsonio.Marshal(request.Request)), "s3cret"), false)
	}
}

func TestAnExitCancelsSiblingItems(t *testing.T) {
	p := start(t, `steps:
	- id: e
	  each: {in: [1, 2, 3, 4], concurrency: 3, steps: [{id: w, wait: {}, on: {cancelled: continue}}]}
	  on: {timeout: continue}
	- {id: s, set: "{{ e.status }}"}`, "")
	p.hasSteps("e=running e/0/w=waiting e/1/w=waiting e/2/w=waiting")
	p.expire("e/1/w")
	p.hasSteps("e=timeout e/0/w=cancelled e/1/w=timeout e/2/w=cancelled s=complete")
	equal(t, "a sibling's wait", p.wait("e/2/w").state.Status, tarry.StatusCancelled)
}

func TestItemsJoinInTheirOrder(t *testing.T) {
	p := start(t, `steps: [{id: e, each: {in: [a, b, c], concurrency: 2, steps: [{id: w, wait: {}}]}}]`, "")
	for _, path := range []string{"e/1/w", "e/2/w", "e/0/w"} {
		p.answer(path, "1")
	}
	p.is(tarry.RunComplete, `["a","b","c"]`)
	equal(t, "results left behind", len(p.run.folders["e/=results/"]), 0)
}

func TestEndStopsTheWholeRun(t *testing.T) {
	p := start(t, `steps:
	- id: p
	  parallel: {branches: {a: [{id: x, wait: {}, on: {timeout: end}}], b: [{id: y, wait: {}}]}}
	  on: {timeout: continue}`, "1")
	p.expire("p/a/x")
	p.is(tarry.RunStopped, "1")
	p.hasSteps("p=stopped p/a/x=timeout p/b/y=cancelled")
}

func TestExitsPassThroughACall(t *testing.T) {
	for _, sub := range []string{`steps: [{id: w, wait: {approval: {}}}]`, `steps: [{id: w, wait: {approval: {}}, on: {rejected: end}}]`} {
		w := newWorld(t)
		w.apply("sub", sub)
		p := w.start(`steps: [{id: c, call: {flow: sub, input: null}, on: {error: continue}}]`, "1")
		equal(t, "input", string(p.called("c").view().Steps[0].Input), "null")
		p.called("c").answer("w", no)
		p.is(tarry.RunFailed, `The step "c" was rejected: In the flow "sub": The step "w" was rejected`)
		wantProblem(t, p.tryRetry(), http.StatusConflict, "cannot overrule a no")
	}
}

func TestAWaitThatIsCancelledOrFails(t *testing.T) {
	p := start(t, `steps: [{id: w, wait: {}}]`, "")
	p.ok(p.wait("w").apply(wait.Cancel{Reason: "Obsolete."}, wait.At(epoch)))
	p.report(p.wait("w"))
	p.drain()
	p.is(tarry.RunFailed, `"w" was cancelled: Cancelled with 0 of 1 callback. Obsolete.`)

	p = start(t, `steps: [{id: w, wait: {}, on: {error: end}}]`, "1")
	p.post(p.run.header.ID, Wake{Path: "w", ID: p.wait("w").ID, Status: tarry.StatusFailed})
	p.drain()
	p.hasSteps("w=error")
}

func TestCancel(t *testing.T) {
	w := newWorld(t)
	w.apply("sub", `steps: [{id: w, wait: {}}]`)
	p := w.start(`steps:
	- id: p
	  parallel: {branches: {a: [{id: w, wait: {}, on: {cancelled: continue}}], b: [{id: h, http: {url: "https://a.example"}}], c: [{id: c, call: {flow: sub}}]}}`, "")
	p.ok(p.tryCancel())
	p.drain()
	p.is(tarry.RunCancelled, "")
	equal(t, "reason", p.view().Reason, "not needed")
	p.hasSteps("p=cancelled p/a/w=cancelled p/b/h=cancelled p/c/c=cancelled")
	equal(t, "withdrawn", p.request("p/b/h").withdrawn, true)
	equal(t, "the called run's wait", p.called("p/c/c").wait("w").state.Status, tarry.StatusCancelled)
	p.ok(p.tryCancel())
	wantProblem(t, p.tryRetry(), http.StatusConflict, "only a failed run")

	p.reply("p/b/h", "7")
	late := p.view().Steps[2]
	equal(t, "a request that was too late to withdraw", late.Error+string(late.Output), "Its request was already on its way, and succeeded.7")

	wantProblem(t, w.start(`steps: [{id: s, set: 1}]`, "").tryCancel(), http.StatusConflict, "already ended as complete")
}

func TestKeysAndLabels(t *testing.T) {
	w := newWorld(t)
	keyed := w.apply("keyed", `
	trigger: webhook
	idempotencyKey: "{{ trigger.payload.n }}"
	labels: {team: 7, event: "{{ trigger.metadata.kind }}"}
	steps: [{id: s, set: 1}]`)
	plain := w.apply("plain", `steps: [{id: s, set: 1}]`)
	equal(t, "webhook", keyed.Flow.Webhook && !plain.Flow.Webhook, true)

	event := []byte(`{"kind": "paid"}`)
	for want, c := range map[string]struct {
		version *Version
		start   Start
	}{
		`5 {"event":"paid","team":"7"}`:        {keyed, Start{Input: []byte(`{"n":5}`), Metadata: event, FallbackKey: "header"}},
		`own {"a":"b","event":"x","team":"7"}`: {keyed, Start{Key: "own", Labels: map[string]string{"event": "x", "a": "b"}}},
		`header {}`:                            {plain, Start{FallbackKey: "header"}},
	} {
		p, err := w.begin(c.version, c.start)
		w.ok(err)
		equal(t, "key and labels", p.view().IdempotencyKey+" "+string(jsonio.Marshal(p.view().Labels)), want)
	}
	for input, part := range map[string]string{
		`{}`:         "idempotencyKey: the flow's template failed: trigger.payload.n is undefined",
		`{"n":null}`: "must yield text or a number, not null",
		`{"n":""}`:   "idempotencyKey: is empty",
		`{"n":`:      "input: the payload cannot be kept",
	} {
		_, err := w.begin(keyed, Start{Input: []byte(input), Metadata: event})
		wantProblem(t, err, http.StatusUnprocessableEntity, part)
	}
}

func TestTheLimitOnStepsCannotBeHandled(t *testing.T) {
	p := start(t, `steps: [{id: w, wait: {}}, {id: s, set: 1, on: {error: continue}}]`, "")
	p.run.header.Instances = MaxInstances
	p.answer("w", "1")
	p.is(tarry.RunFailed, "has reached 1000000 steps")
}

type failingSource struct {
	Source
	err error
}

func (f failingSource) Output(string) ([]byte, error) { return nil, f.err }
func (f failingSource) VetWait(*Park) error           { return f.err }

func TestAFailedReadAbortsTheCallAndNotTheStep(t *testing.T) {
	for _, next := range []string{`set: "{{ $json }}"`, `set: "{{ [$json] }}"`, `wait: {}`} {
		for _, lost := range []error{errors.New("disk"), problem.New(http.StatusServiceUnavailable, "away")} {
			p := start(t, `steps: [{id: w, wait: {}}, {id: n, `+next+`, on: {error: continue}}]`, "1")
			stepper := p.stepper(p.run)
			stepper.Source = failingSource{p.run, lost}
			changes, err := stepper.Wake(p.run.header, []Wake{{Path: "w", ID: p.wait("w").ID, Status: tarry.StatusComplete}})
			if changes != nil || !errors.Is(err, lost) {
				t.Errorf("%s: got %+v, %v", next, changes, err)
			}
		}
	}
}

func TestADamagedRowIsAnError(t *testing.T) {
	p := start(t, `steps: [{id: w, wait: {}}]`, "1")
	id := p.wait("w").ID
	p.run.rows["w"] = Row{Path: "w", Seq: 1, Status: tarry.StepWaiting, State: []byte("{")}
	if _, err := p.stepper(p.run).Wake(p.run.header, []Wake{{Path: "w", ID: id}}); err == nil {
		t.Error("a wake-up read it")
	}
	if _, err := DecodeHeader([]byte(`{"status":"failed"}`)); err == nil {
		t.Error("a header that has ended in no way was read")
	}
}

func TestEachPartOfTheBudgetEndsACall(t *testing.T) {
	for _, budget := range []Budget{{Steps: 1}, {Bytes: 1}, {Script: time.Nanosecond}} {
		w := newWorld(t)
		w.budget = budget
		p, err := w.begin(w.apply("main", `steps: [{id: a, set: "{{ 1 + 1 }}"}, {id: b, set: "{{ $json }}"}]`), Start{})
		w.ok(err)
		p.hasSteps("a=complete")
		p.is(tarry.RunRunning, "")
		p.drain()
		p.is(tarry.RunComplete, "2")
	}
}
