package tarry_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

const gateFlow = `
steps:
  - id: gate
    wait: {timeout: 1h}
  - id: reply
    set: "{{ gate.request.body }}"
`

func mustStart(t *testing.T, client *tarry.Client, flow string, req tarry.RunRequest) (*tarry.Run, bool) {
	t.Helper()
	run, isNew, err := client.StartRun(t.Context(), flow, req)
	if err != nil {
		t.Fatal(err)
	}
	return run, isNew
}

func count[T any](items iter.Seq2[*T, error]) (total int) {
	for item, err := range items {
		must(item, err)
		total++
	}
	return total
}

func TestFlowVersionsAndTrigger(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	ctx := t.Context()
	must(client.PutFlow(ctx, "größe", []byte(gateFlow)))
	proxy.Spoil(http.MethodPut, "", testproxy.LoseAnswer)
	hooked := must(client.PutFlow(ctx, "größe", []byte("trigger: webhook"+gateFlow)))
	equal(t, "newest version", must(client.GetFlow(ctx, "größe")).Version, 2)
	equal(t, "first file", must(client.GetFlowVersion(ctx, "größe", 1)).Source, gateFlow)
	next := must(client.ListFlowVersions(ctx, "größe", tarry.Paging{Limit: 1})).Next
	equal(t, "second page", must(client.ListFlowVersions(ctx, "größe", tarry.Paging{Cursor: next})).Items[0].Version, 1)
	equal(t, "listed", must(client.ListFlows(ctx, tarry.Paging{})).Items[0].Name, "größe")

	proxy.Spoil(http.MethodPost, "/rotate", testproxy.LoseAnswer)
	server.Answer(must(client.RotateTrigger(ctx, "größe")).TriggerURL, "{}").Is(http.StatusAccepted)
	server.Answer(hooked.TriggerURL, "{}").Is(http.StatusNotFound)

	proxy.Spoil(http.MethodDelete, "", testproxy.LoseAnswer)
	_, err := client.DeleteFlow(ctx, "größe")
	equal(t, "delete", err, tarry.ErrStateLost)
	equal(t, "flows", count(client.AllFlows(ctx)), 0)

	_, err = client.PutFlow(ctx, "bad", []byte("steps:\n  - id: a\n    wait: {timeout: soon}\n"))
	equal(t, "line of the fault", wantProblem(t, err, http.StatusUnprocessableEntity).Errors[0].Line, 3)
	equal(t, "schema", strings.Contains(string(must(client.FlowSchema(ctx))), `"$schema"`), true)
}

func TestWhichKeyARunHas(t *testing.T) {
	client, proxy, _ := newProxiedClient(t)
	ctx := t.Context()
	must(client.PutFlow(ctx, "plain", []byte(gateFlow)))
	must(client.PutFlow(ctx, "keyed", []byte(`idempotencyKey: "{{ trigger.payload }}"`+gateFlow)))

	proxy.Spoil(http.MethodPost, "/runs", testproxy.LoseAnswer, testproxy.CutAnswer)
	retried, _ := mustStart(t, client, "plain", tarry.RunRequest{})
	equal(t, "has its URL", retried.Steps[0].CallbackURL != "", true)
	mustStart(t, client, "plain", tarry.RunRequest{})
	equal(t, "runs of two calls", count(client.AllRuns(ctx, tarry.RunFilter{Flow: "plain", Limit: 1})), 2)

	invoice := tarry.RunRequest{Input: json.RawMessage(`"1042"`)}
	first, isNew := mustStart(t, client, "keyed", invoice)
	equal(t, "the first is new", isNew, true)
	second, isNew := mustStart(t, client, "keyed", invoice)
	equal(t, "the second is new", isNew, false)
	equal(t, "run of the same invoice", second.ID, first.ID)

	invoice.IdempotencyKey = "mine"
	own, _ := mustStart(t, client, "keyed", invoice)
	equal(t, "run with its own key", must(client.ListRuns(ctx, tarry.RunFilter{IdempotencyKey: "mine"})).Items[0].ID, own.ID)
}

func TestAwaitRunOutlastsARestart(t *testing.T) {
	client, server := newClient(t)
	must(client.PutFlow(t.Context(), "gate", []byte(gateFlow)))
	run, _ := mustStart(t, client, "gate", tarry.RunRequest{})
	ended := must(client.AwaitRun(t.Context(), run.ID, tarry.OnRunProgress(func(now *tarry.Run, outage error) {
		if outage == nil {
			equal(t, "status so far", now.Status.Ended(), false)
			if now.Status == tarry.RunWaiting && run.Steps != nil {
				server.Stop()
			}
			return
		}
		server.Start()
		server.Answer(run.Steps[0].CallbackURL, "8202522731445525542").Is(http.StatusOK)
		run.Steps = nil
	})))
	equal(t, "output", string(ended.Output), "8202522731445525542")
}

func TestStepsArePaged(t *testing.T) {
	client, _ := newClient(t)
	ctx := t.Context()
	must(client.PutFlow(ctx, "loop", []byte(`steps: [{id: all, each: {in: "{{ $json }}", steps: [{id: one, set: "{{ $index }}"}]}}]`)))
	items := tarry.RunRequest{Input: must(json.Marshal(make([]int, 1200)))}
	run, _ := mustStart(t, client, "loop", items)
	run = must(client.AwaitRun(ctx, run.ID))

	equal(t, "steps", len(run.Steps)+count(client.AllRunSteps(ctx, run.ID, tarry.StepFilter{Cursor: run.NextSteps, Limit: 90})), 1201)
	equal(t, "live steps", count(client.AllRunSteps(ctx, run.ID, tarry.StepFilter{Live: true})), 0)
	equal(t, "a page's value", string(must(client.ListRunSteps(ctx, run.ID, tarry.StepFilter{Values: true})).Items[8].Output), "7")
	equal(t, "a run's value", string(must(client.GetRun(ctx, run.ID, tarry.WithValues())).Steps[8].Output), "7")
}

func TestDryRunAndCancelOfRuns(t *testing.T) {
	client, proxy, _ := newProxiedClient(t)
	ctx := t.Context()
	must(client.PutFlow(ctx, "gate", []byte(gateFlow)))
	dry := must(client.DryRunFlow(ctx, "gate", tarry.RunRequest{Simulate: map[string]tarry.Simulation{"gate": {Exit: tarry.StepTimeout}}}))
	equal(t, "dry run", *dry.FailedBy, tarry.StepExit{Step: "gate", Exit: tarry.StepTimeout})

	batch := tarry.RunRequest{Labels: map[string]string{"batch": "1"}}
	first, _ := mustStart(t, client, "gate", batch)
	mustStart(t, client, "gate", batch)
	proxy.Spoil(http.MethodPost, "/cancel", testproxy.LoseAnswer)
	equal(t, "reason", must(client.CancelRun(ctx, first.ID, "a mistake")).Reason, "a mistake")
	equal(t, "cancelled by label", must(client.CancelRuns(ctx, batch.Labels, "")), 1)
	equal(t, "cancelled", count(client.AllRuns(ctx, tarry.RunFilter{Status: tarry.RunCancelled, Labels: batch.Labels})), 2)
}

func TestRetryRunRetriesOnce(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	bank := testkit.NewReceiver(t)
	bank.Reply(http.StatusBadRequest, "")
	must(client.PutFlow(t.Context(), "pay", fmt.Appendf(nil, `steps: [{id: pay, http: {url: %q, body: 1}}]`, bank.URL)))
	run, _ := mustStart(t, client, "pay", tarry.RunRequest{})
	server.AwaitRun(run.ID)

	loseAnswerOnceItFailsAgain := func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		server.AwaitRun(run.ID)
		panic(http.ErrAbortHandler)
	}
	proxy.Spoil(http.MethodPost, "/retry", testproxy.Page(http.StatusBadGateway), loseAnswerOnceItFailsAgain)
	equal(t, "status", must(client.RetryRun(t.Context(), run.ID)).Status, tarry.RunFailed)
	equal(t, "retries", server.AwaitRun(run.ID).Retries, 1)
	equal(t, "payments sent", len(bank.All()), 2)
}

func TestARetryThatArrivesLateChangesNothing(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	must(client.PutFlow(t.Context(), "broken", []byte(`steps: [{id: stop, fail: "no"}]`)))
	run, _ := mustStart(t, client, "broken", tarry.RunRequest{})
	server.AwaitRun(run.ID)

	held := make(chan string, 1)
	proxy.Spoil(http.MethodPost, "/retry", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		held <- r.URL.RequestURI()
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	must(client.RetryRun(t.Context(), run.ID))
	server.AwaitRun(run.ID)
	server.Call(http.MethodPost, <-held, "").Is(http.StatusOK)
	equal(t, "retries", server.AwaitRun(run.ID).Retries, 1)
}
