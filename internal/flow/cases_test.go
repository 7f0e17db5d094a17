package flow

import (
	"net/http"
	"os"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

const invoice = `{"number":1042,"approvers":["ann","bob","cy"],"dueDate":"2027-02-01","total":1250.50}`

func payInvoice(t testing.TB) string {
	t.Helper()
	source, err := os.ReadFile("testdata/pay-invoice.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(source)
}

// notice returns the body of a wait's notify to one party.
func (p play) notice(path string, place int) string {
	p.t.Helper()
	parked, values := p.wait(path), testValues
	values.Wait, values.Place, values.Party = parked.ID, place, parked.Plan.Spec.Parties[place]
	stored, err := wait.DecodeTarget(parked.Plan.NotifyJSON)
	p.ok(err)
	target, _, err := parked.Slots.Fill(stored, values)
	p.ok(err)
	return string(target.Body)
}

func TestAnInvoiceIsApprovedHeldAndPaid(t *testing.T) {
	p := start(t, payInvoice(t), invoice)
	p.is(tarry.RunWaiting, "")
	equal(t, "key", p.run.header.Key, "1042")
	equal(t, "title", p.wait("approve").Plan.Spec.Approval.Title, "Pay invoice 1042?")
	equal(t, "notice", p.notice("approve", 1), `{"to":"bob","text":"Please decide: https://tarry.example/c/w2-p1"}`)

	p.answer("approve", yes, no, yes)
	equal(t, "due", p.wait("hold").state.DueAt.Wire().String(), "2027-02-01T00:00:00.000Z")
	p.expire("hold")
	p.is(tarry.RunRunning, "")
	out := p.outgoing("pay")
	equal(t, "request", out.Method+" "+out.URL+" "+string(out.Body), `POST https://bank.example/payments {"total":1250.50}`)
	equal(t, "authorization", out.Headers["authorization"], "Bearer s3cret")
	equal(t, "idempotent", p.request("pay").Idempotent, false)

	p.reply("pay", `{"id": 8202522731445525542}`)
	p.is(tarry.RunComplete, `{"id":8202522731445525542}`)
}

func TestAnInvoiceIsEscalatedOrRejected(t *testing.T) {
	p := start(t, payInvoice(t), invoice)
	p.answer("approve", yes)
	p.expire("approve")
	equal(t, "escalation", string(p.outgoing("approve/on.timeout/escalate").Body), `{"text":"No answer from bob, cy"}`)
	p.reply("approve/on.timeout/escalate", `"ok"`)
	p.is(tarry.RunStopped, `"ok"`)
	equal(t, "stoppedBy", *p.view().StoppedBy, tarry.StepExit{Step: "approve", Exit: tarry.StepTimeout})

	p = start(t, payInvoice(t), invoice)
	p.answer("approve", no, no)
	p.is(tarry.RunStopped, invoice)
	p.hasSteps("approve=rejected")
}

func TestThreeApprovalsInTurn(t *testing.T) {
	p := start(t, `steps:
	- {id: a, wait: {approval: {}}}
	- {id: b, wait: {approval: {}}, on: {rejected: continue}}
	- {id: c, wait: {approval: {}}, on: {timeout: continue}}
	- {id: all, set: "{{ [a.status, b.status, c.status] }}"}`, "")
	p.answer("a", yes)
	p.post(p.run.header.ID, Wake{Path: "a", ID: p.wait("a").ID, Status: tarry.StatusComplete})
	p.post(p.run.header.ID, Wake{Path: "b", ID: p.wait("a").ID, Status: tarry.StatusComplete})
	equal(t, "rows changed by the replay", len(p.compute(p.run).Put), 0)
	p.answer("b", no)
	p.expire("c")
	p.is(tarry.RunComplete, `["complete","rejected","timeout"]`)
}

func TestAWaitInALoopIsNewForEachItem(t *testing.T) {
	p := start(t, `steps:
	- id: loop
	  each:
	    in: [a, b, c]
	    steps:
	    - {id: w, wait: {}}
	    - {id: s, set: "{{ $index }}{{ $item }}{{ w.request.body }}"}`, "")
	for _, index := range []string{"0", "1", "2"} {
		p.answer("loop/"+index+"/w", index)
	}
	equal(t, "waits", len(p.waits), 3)
	p.is(tarry.RunComplete, `["0a0","1b1","2c2"]`)
}

const threeBranches = `
	    branches:
	      one: [{id: a, wait: {}}, {id: x, set: "{{ a.request.body }}"}]
	      two: [{id: b, wait: {}}]
	      three: [{id: c, wait: {}}]`

func TestBranchesJoinAfterAll(t *testing.T) {
	p := start(t, "steps:\n- id: fan\n  parallel:"+threeBranches, `"in"`)
	for _, path := range []string{"fan/three/c", "fan/one/a", "fan/two/b"} {
		p.is(tarry.RunWaiting, "")
		p.answer(path, "1")
	}
	p.is(tarry.RunComplete, `{"one":1,"two":"in","three":"in"}`)
}

func TestTheLoserOfARaceIsTooLate(t *testing.T) {
	p := start(t, "steps:\n- id: fan\n  parallel:\n    join: first"+threeBranches+`
	- {id: after, set: "{{ [$json, b.status, x.payload] }}"}`, "")
	p.answer("fan/one/a", "1")
	p.is(tarry.RunComplete, `[{"one":1},"cancelled",1]`)
	wantProblem(t, p.vote(p.wait("fan/two/b"), 0, "2"), http.StatusGone, "cancelled")
}

const job = `steps:
	- id: job
	  wait:
	    ask:
	    - {id: submit, http: {url: "https://jobs.example", body: {cb: "{{ $callbackUrl }}"}}}
	- {id: done, set: "{{ [job.request.body, submit.payload] }}"}`

func TestAnAnswerDuringAskCounts(t *testing.T) {
	p := start(t, job, "")
	equal(t, "body", string(p.outgoing("job/ask/submit").Body), `{"cb":"https://tarry.example/c/w2-p0"}`)
	p.answer("job", `"early"`)
	p.hasSteps("job=running job/ask/submit=running")
	p.reply("job/ask/submit", `"queued"`)
	p.is(tarry.RunComplete, `["early","queued"]`)
}

func TestAnErrorHandlerDoesNotCatchARejection(t *testing.T) {
	p := start(t, `steps:
	- {id: a, wait: {approval: {}}, on: {error: {steps: [{id: h, set: 1}], after: continue}}}
	- {id: b, set: 2}`, "")
	p.answer("a", no)
	p.is(tarry.RunFailed, `The step "a" was rejected: Rejected: 1 of 1 said no.`)
	p.hasSteps("a=rejected")
}

func TestACallerSeesWhatTheCalledFlowSetAfterItsWait(t *testing.T) {
	w := newWorld(t)
	w.apply("sub", `steps: [{id: w, wait: {}}, {id: s, set: {x: "{{ $json.x + 1 }}"}}]`)
	p := w.start(`steps: [{id: c, call: {flow: sub}}, {id: s, set: "{{ c.payload.x }}"}]`, `{"x":1}`)
	p.is(tarry.RunWaiting, "")
	equal(t, "calledBy", p.called("c").view().CalledBy, p.view().ID)
	p.called("c").answer("w", "null")
	p.is(tarry.RunComplete, "2")
}

func TestARunFinishesOnItsOwnVersion(t *testing.T) {
	w := newWorld(t)
	w.apply("sub", `steps: [{id: w, wait: {}}, {id: s, set: first}]`)
	p := w.start(`steps: [{id: c, call: {flow: sub}}]`, "")
	for range 25 {
		w.apply("sub", `steps: [{id: other, set: later}]`)
	}
	p.called("c").answer("w", "null")
	equal(t, "version", p.called("c").view().Version, 1)
	p.is(tarry.RunComplete, `"first"`)
}

func TestARequestIsNotSentAgainAfterARestart(t *testing.T) {
	p := start(t, `steps: [{id: pay, http: {url: "https://b.example", body: 1}}, {id: w, wait: {}}]`, "")
	p.endRequest(p.request("pay"), tarry.StatusComplete, "1")
	thrownAway := p.compute(p.run)
	p.drain()
	p.reply("pay", "2")
	equal(t, "requests", len(p.outbox)+len(thrownAway.Send), 1)
	p.answer("w", "null")
	p.is(tarry.RunComplete, "1")
}

func TestDataInANotifyIsNeverATemplate(t *testing.T) {
	p := start(t, `steps:
	- id: w
	  wait:
	    callbacks: [ann, bob]
	    notify: {url: "https://chat.example", body: ["{{ $json }}", "{{ $status }} {{ $waitId }}"]}`, `"{{ $callbackUrl }}"`)
	equal(t, "notice", p.notice("w", 0), `["{{ $callbackUrl }}","waiting `+p.view().Steps[0].WaitID+`"]`)
	equal(t, "stored slots", string(jsonio.Marshal(p.wait("w").Slots)), "{}")
}
