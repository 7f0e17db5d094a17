package n8n_test

import (
	"fmt"
	"net/http"
	"testing"
)

func loop() node { return stock("Loop", "splitInBatches", 3, `{"batchSize": 1}`) }

func (r *rig) redeliver(waitID string) {
	r.t.Helper()
	r.attemptIsAnswered(waitID, http.StatusOK)
	r.tarry.Call(http.MethodPost, "/v1/waits/"+waitID+"/redeliver", "").Is(http.StatusOK)
}

func TestRepeatedDeliveryLeavesTheNextWaitParked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	e := r.build("Start > First, First > Second, Second > End", tarryNode("First", `{}`), tarryNode("Second", `{}`), noOp("End")).run(`{}`)
	first := e.parksAt("First", 1).wait()
	e.answer("default", `1`).parksAt("Second", 1)

	r.redeliver(first.ID)
	r.attemptIsAnswered(first.ID, http.StatusNotFound)
	e.parksAt("Second", 1).answer("default", `2`).succeeds().ran(map[string]int{"First": 1, "Second": 1, "End": 1}).
		puts("First", "calls.default.body", `[1]`).puts("End", "calls.default.body", `[2]`)
}

func TestRepeatedDeliveryLeavesTheNextRoundParked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	e := r.build("Start > Items, Items > Loop, Loop > End, Loop:1 > Wait, Wait > Loop", split("Items"), loop(), tarryNode("Wait", `{}`), noOp("End")).
		run(`{"items": [{"n": 1}, {"n": 2}, {"n": 3}]}`)
	for round := 1; round < 3; round++ {
		ended := e.parksAt("Wait", round).wait()
		e.answer("default", fmt.Sprint(round)).parksAt("Wait", round+1)
		r.redeliver(ended.ID)
		r.attemptIsAnswered(ended.ID, http.StatusGone)
	}
	e.parksAt("Wait", 3).answer("default", "3").succeeds().
		puts("End", "calls.default.body", `[1, 2, 3]`).puts("End", "input", `[[{"n": 1}], [{"n": 2}], [{"n": 3}]]`)
}

func TestTwoBranchesIntoOneNodeWaitTwice(t *testing.T) {
	t.Parallel()
	e := newRig(t).build("Start > Fork, Fork > Wait, Start > Wait", noOp("Fork"), tarryNode("Wait", `{}`)).run(`{}`)
	e.parksAt("Wait", 1).answer("default", "1").parksAt("Wait", 2).answer("default", "2").succeeds().puts("Wait", "calls.default.body", `[1, 2]`)
}

func TestResumeURLAloneDecidesNothing(t *testing.T) {
	t.Parallel()
	r, wait := newRig(t), tarryNode("Wait", `{"askForApproval": true}`)
	e := r.branches(wait).run(oneItem).parksAt("Wait", 1)
	resumeURL, claim := e.resumeURL(wait["id"].(string)), encode(object{"id": e.wait().ID, "mode": "webhook", "status": "complete"})

	r.tarry.Answer(resumeURL, claim).Is(http.StatusConflict, "has not ended")
	for _, stale := range []string{``, `{}`, `[]`, `{"id": "wait_0", "status": "complete"}`} {
		r.tarry.Answer(resumeURL, stale).Is(http.StatusGone)
	}
	r.tarry.Kill()
	r.tarry.Answer(resumeURL, claim).Is(http.StatusServiceUnavailable)
	r.tarry.Start()

	e.parksAt("Wait", 1).answer("default", `{"decision": "rejected"}`).leavesBy("Rejected")
}
