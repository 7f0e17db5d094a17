package n8n_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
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

// n8n loads the execution before it calls the node, and would put that copy back over a later Wait.
func TestOverlappingDeliveriesResumeOnce(t *testing.T) {
	t.Parallel()
	r, effect, first := newRig(t), testkit.NewReceiver(t), tarryNode("First", `{}`)
	proxy := r.connectSpoilable()
	e := r.build("Start > First, First > Effect, Effect > Second", first, post("Effect", effect.URL, "{}"), tarryNode("Second", `{}`)).
		run(`{}`).parksAt("First", 1)
	id := e.wait().ID

	held, release := make(chan struct{}, 1), make(chan struct{})
	proxy.Spoil(http.MethodGet, id, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		held <- struct{}{}
		select {
		case <-release:
			server.ServeHTTP(w, request)
		case <-request.Context().Done():
		}
	})
	e.answer("default", `1`)
	testkit.Eventually(t, "Tarry's delivery reads the wait", func() bool { return len(held) == 1 })
	r.tarry.Answer(e.resumeURL(first["id"].(string)), encode(object{"id": id})).Is(http.StatusOK)
	e.parksAt("Second", 1)
	close(release)

	if late := r.firstAttempt(id).Delivery; late.HTTPStatus != http.StatusConflict || late.Result != "retry" {
		t.Errorf("the overtaken delivery is %+v, want a 409 that is retried", late)
	}
	e.parksAt("Second", 1).answer("default", `2`).succeeds().puts("Second", "calls.default.body", `[2]`)
	if effects, waits := len(effect.All()), len(e.waits()); effects != 1 || waits != 2 {
		t.Errorf("%d effects and %d waits, want 1 and 2", effects, waits)
	}
}

func TestFailedReadIsLeftToTarrysRetry(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.connectSpoilable()
	e := r.branches(tarryNode("Wait", `{}`)).run(oneItem).parksAt("Wait", 1)
	id := e.wait().ID
	proxy.Spoil(http.MethodGet, id, testproxy.Page(http.StatusBadGateway))

	e.answer("default", `1`).leavesBy("Resume")
	if first := r.firstAttempt(id).Delivery; first.HTTPStatus != http.StatusServiceUnavailable {
		t.Errorf("the first delivery is %+v, want a 503", first)
	}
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
