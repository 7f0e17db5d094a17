package flow

import (
	"net/http"
	"testing"

	"github.com/tarry/tarry"
)

const post = `http: {url: "https://a.example", body: 1}`

func TestRetryKeepsFinishedStepsAndTheKey(t *testing.T) {
	p := start(t, `steps: [{id: a, `+post+`}, {id: b, `+post+`}, {id: w, wait: {}}]`, "")
	p.reply("a", "1")
	p.refuse("b")
	p.retry()
	equal(t, "requests of a", len(p.sent("a")), 1)
	first, second := p.sent("b")[0], p.sent("b")[1]
	equal(t, "key", second.IdempotencyKey, first.IdempotencyKey)
	equal(t, "another step has that key", p.request("a").IdempotencyKey == first.IdempotencyKey, false)

	p.endRequest(first, tarry.StatusFailed, "0") // a repeat of the old wake-up
	p.reply("b", "2")
	old := p.wait("w")
	p.expire("w")
	p.is(tarry.RunFailed, `The step "w" timed out`)
	p.retry()
	p.post(p.run.header.ID, Wake{Path: "w", ID: old.ID, Status: tarry.StatusTimeout})
	p.answer("w", "3")
	p.is(tarry.RunComplete, "2")
	equal(t, "retries", p.view().Retries, 2)
}

func TestRetryInALoopRevivesTheCancelledItems(t *testing.T) {
	p := start(t, `steps: [{id: e, each: {in: [a, b, c, d, e], concurrency: 3, steps: [{id: h, `+post+`}, {id: w, wait: {}}]}}]`, "")
	p.reply("e/0/h", "0")
	p.reply("e/1/h", "1")
	p.answer("e/1/w", "null")
	p.reply("e/3/h", "3")
	p.refuse("e/2/h")
	p.retry()
	p.hasSteps("e=running e/0/h=complete e/1/h=complete e/2/h=running e/0/w=waiting e/1/w=complete e/3/h=complete e/3/w=waiting")
	p.reply("e/2/h", "2")
	p.answer("e/0/w", "null")
	p.reply("e/4/h", "4")
	for _, index := range []string{"2", "3", "4"} {
		p.answer("e/"+index+"/w", "null")
	}
	p.is(tarry.RunComplete, "[0,1,2,3,4]")
	equal(t, "requests", len(p.outbox), 6)
}

func TestRetryNeverResendsARequestThatMayHaveArrived(t *testing.T) {
	for name, c := range map[string]struct {
		end      tarry.Status
		requests int
		status   tarry.RunStatus
	}{
		"it had paid":       {tarry.StatusComplete, 1, tarry.RunComplete},
		"it was never sent": {tarry.StatusCancelled, 2, tarry.RunRunning},
		"it failed":         {tarry.StatusFailed, 1, tarry.RunFailed},
	} {
		for _, endsFirst := range []bool{true, false} {
			p := start(t, `steps: [{id: p, parallel: {branches: {a: [{id: pay, `+post+`}], b: [{id: other, `+post+`}]}}}]`, "")
			p.refuse("p/b/other")
			inFlight := p.request("p/a/pay")
			if endsFirst {
				p.endRequest(inFlight, c.end, "1")
				p.drain()
			}
			p.retry()
			if !endsFirst {
				equal(t, "requests while it is in flight", len(p.sent("p/a/pay")), 1)
				p.endRequest(inFlight, c.end, "1")
			}
			if c.end != tarry.StatusFailed {
				p.reply("p/b/other", "2")
			}
			p.drain()
			equal(t, name+": requests", len(p.sent("p/a/pay")), c.requests)
			equal(t, name+": status", p.view().Status, c.status)
		}
	}
}

func TestRetryKeepsADecisionThatCameAsItsWaitWasCancelled(t *testing.T) {
	for answer, status := range map[string]tarry.StepStatus{yes: tarry.StepComplete, no: tarry.StepRejected} {
		p := start(t, `steps: [{id: p, parallel: {branches: {a: [{id: w, wait: {approval: {}}}], b: [{id: h, `+post+`}]}}}]`, "")
		p.endRequest(p.request("p/b/h"), tarry.StatusFailed, "0")
		p.answer("p/a/w", answer)
		p.hasSteps("p=error p/a/w=cancelled p/b/h=error")
		p.retry()
		equal(t, "status", p.instance("p/a/w").status, status)
		equal(t, "waits", len(p.waits), 1)
	}
}

func TestRetryAsksAgainWithTheNewURL(t *testing.T) {
	p := start(t, job, "")
	p.reply("job/ask/submit", `"first"`)
	p.expire("job")
	p.retry()
	old, again := p.outgoing("job/ask/submit"), p.outgoing("job/ask~2/submit")
	if string(old.Body) == string(again.Body) || old.Headers["idempotency-key"] == again.Headers["idempotency-key"] {
		t.Fatalf("%+v repeats %+v", again, old)
	}
	p.reply("job/ask~2/submit", `"second"`)
	p.answer("job", "1")
	p.is(tarry.RunComplete, `[1,"second"]`)
}

func TestRetryKeepsAnAnswerThatCameBeforeTheAskFailed(t *testing.T) {
	p := start(t, job, "")
	p.answer("job", "1")
	p.refuse("job/ask/submit")
	p.retry()
	p.reply("job/ask/submit", "2")
	p.is(tarry.RunComplete, "[1,2]")
}

func TestRetryInAHandlerDoesNotAskAgain(t *testing.T) {
	p := start(t, `steps: [{id: w, wait: {approval: {}}, on: {rejected: {steps: [{id: tell, `+post+`}]}}}]`, "")
	p.answer("w", no)
	p.refuse("w/on.rejected/tell")
	p.retry()
	p.reply("w/on.rejected/tell", "1")
	p.is(tarry.RunStopped, "1")
	equal(t, "waits", len(p.waits), 1)
}

func TestRetryLeavesTheLosersOfAnEarlierRace(t *testing.T) {
	p := start(t, `steps:
	- {id: p, parallel: {join: first, branches: {a: [{id: x, wait: {}}], b: [{id: y, wait: {}}]}}}
	- {id: h, `+post+`}`, "")
	p.answer("p/a/x", "1")
	p.refuse("h")
	p.retry()
	p.hasSteps("p=complete p/a/x=complete p/b/y=cancelled h=running")
}

func TestRetryGivesARepeatAsManyRoundsAgain(t *testing.T) {
	p := start(t, `steps: [{id: r, repeat: {max: 2, steps: [{id: n, set: "{{ $json + 1 }}"}], until: "{{ $json == 4 }}"}}]`, "0")
	p.is(tarry.RunFailed, "after 2 rounds")
	p.retry()
	p.is(tarry.RunComplete, "4")
}

func TestRetryGoesOnInACalledRun(t *testing.T) {
	w := newWorld(t)
	w.apply("sub", `steps:
	- {id: pay, `+post+`}
	- {id: w, wait: {}, on: {timeout: {steps: [{id: note, set: late}]}}}
	- {id: tell, `+post+`}`)
	p := w.start(`steps: [{id: p, parallel: {branches: {a: [{id: one, call: {flow: sub}}], b: [{id: two, call: {flow: sub}}]}}}]`, "")
	one, two := p.called("p/a/one"), p.called("p/b/two")
	one.reply("pay", "1")
	two.reply("pay", "2")

	one.expire("w")
	one.is(tarry.RunStopped, `"late"`)
	two.is(tarry.RunCancelled, "")
	p.retry()
	one.expire("w")
	one.hasSteps("pay=complete w=timeout w/on.timeout/note=complete w/on.timeout~2/note=complete")
	p.retry()

	one.answer("w", "null")
	one.refuse("tell")
	wantProblem(t, one.tryRetry(), http.StatusConflict, "Retry that run")
	p.retry()
	one.reply("tell", "3")
	two.answer("w", "null")
	two.reply("tell", "4")
	p.is(tarry.RunComplete, `{"a":3,"b":4}`)
	equal(t, "runs", len(w.runs), 3)
	equal(t, "payments", len(one.sent("pay"))+len(two.sent("pay")), 2)
}
