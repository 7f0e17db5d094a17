package upgrade

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// author parks work in a server, and writes the steps that will finish it.
type author struct {
	*testkit.Server
	receiver     *testkit.Receiver
	serverSecret string
	steps        []step
}

func park(s *testkit.Server, receiver *testkit.Receiver) []step {
	secret := testkit.Decode[tarry.SigningSecret](s.Call(http.MethodGet, "/v1/signing-secret", "").Is(http.StatusOK)).Secret
	a := &author{Server: s, receiver: receiver, serverSecret: secret}
	receiver.Handle(func(w http.ResponseWriter, r *http.Request, _ testkit.Received) {
		if r.URL.Path == "/owed" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	a.partlyAnswered()
	a.sharedURL()
	a.conditions()
	a.owedResult()
	a.parkedRun()
	// These move the clock, so they come last.
	a.remindedApproval()
	a.timers()
	testkit.Eventually(s.T, "only the owed result is queued", func() bool { return s.Metric("tarry_deliveries_pending") == 1 })
	return a.steps
}

func jsonf(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }

func (a *author) answerNow(url, body string) { a.Answer(local(a.Server, url), body).Is(http.StatusOK) }

func (a *author) then(next step) { a.steps = append(a.steps, next) }

func (a *author) thenAnswer(about, url, body string, receipt tarry.ReceiptStatus) {
	a.then(step{About: about, Method: http.MethodPost, URL: url, Body: json.RawMessage(body), Status: http.StatusOK, Want: jsonf(`{"status": %q}`, receipt)})
}

func (a *author) thenGet(about, path, want string, args ...any) {
	a.then(step{About: about, Method: http.MethodGet, URL: publicURL + path, Status: http.StatusOK, Want: jsonf(want, args...)})
}

func (a *author) partlyAnswered() {
	const data = `{"z":12345678901234567890.10,"a":"é\u0000"}`
	request := jsonf(`{"callbacks": ["alice", "bob"], "timeout": "never", "data": %s, "labels": {"team": "finance"}, "idempotencyKey": "invoice-1042", "resume": {"url": "%s/paid"}}`, data, a.receiver.URL)
	w := a.Create("%s", request)
	a.answerNow(w.CallbackURLs["alice"], `{"from": "alice"}`)

	a.thenGet("a label finds its wait", "/v1/waits?label=team=finance", `{"items": [{"id": %q, "status": "waiting", "pending": ["bob"]}]}`, w.ID)
	a.then(step{
		About: "a key finds its wait, with the same URLs", Method: http.MethodPost, URL: publicURL + "/v1/waits", Body: request,
		Status: http.StatusOK, Want: jsonf(`{"id": %q, "callbackUrls": {"bob": %q}}`, w.ID, w.CallbackURLs["bob"]),
	})
	a.thenAnswer("a first answer stands", w.CallbackURLs["alice"], `{}`, tarry.ReceiptDuplicate)
	a.thenAnswer("the last party completes the wait", w.CallbackURLs["bob"], `{"from": "bob"}`, tarry.ReceiptComplete)
	a.then(step{
		About: "its result is signed with the server's secret", Delivery: "/paid", Secret: a.serverSecret, WantWords: data,
		Want: jsonf(`{"id": %q, "status": "complete", "calls": {"alice": {"body": {"from": "alice"}}, "bob": {"body": {"from": "bob"}}}}`, w.ID),
	})
}

func (a *author) sharedURL() {
	w := a.Create(`{"callbacks": ["actor=ann", {"queryParam": "actor", "queryValue": "ben"}], "sharedUrl": true}`)
	a.answerNow(w.SharedURL+"&actor=ann", `1`)
	a.thenAnswer("a shared URL finds its party", w.SharedURL+"&actor=ben", `2`, tarry.ReceiptComplete)
	a.thenGet("both answers are kept", "/v1/waits/"+w.ID, `{"calls": {"actor=ann": {"body": 1}, "actor=ben": {"body": 2}}}`)
}

func (a *author) conditions() {
	w := a.Create(`{"callbacks": ["build", "test"], "completeWhen": {"body.status": ["succeeded"]}, "rejectWhen": {"body.status": ["failed"]}}`)
	a.answerNow(w.CallbackURLs["build"], `{"status": "queued"}`)
	a.thenAnswer("progress is ignored", w.CallbackURLs["build"], `{"status": "running"}`, tarry.ReceiptIgnored)
	a.thenAnswer("completeWhen counts", w.CallbackURLs["build"], `{"status": "succeeded"}`, tarry.ReceiptAccepted)
	a.thenAnswer("rejectWhen rejects", w.CallbackURLs["test"], `{"status": "failed"}`, tarry.ReceiptRejected)
	a.then(step{About: "the history is kept", Method: http.MethodGet, URL: publicURL + "/v1/waits/" + w.ID + "/history", Status: http.StatusOK, WantWords: "queued"})
}

func (a *author) owedResult() {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("the secret of one test target"))
	w := a.Create(`{"resume": {"url": "%s/owed", "secret": %q, "headers": {"x-tenant": "acme"}}}`, a.receiver.URL, secret)
	a.Call(http.MethodPost, "/v1/waits/"+w.ID+"/cancel", `{"reason": "withdrawn"}`).Is(http.StatusOK)
	testkit.Eventually(a.T, "the first attempt is recorded", func() bool {
		return a.Metric(`tarry_deliveries_total{result="retry"}`) == 1
	})
	attempts := a.receiver.All()

	a.thenGet("an ended wait is kept", "/v1/waits/"+w.ID, `{"status": "cancelled", "resumedBy": "api"}`)
	a.then(step{About: "its URL says so", Method: http.MethodPost, URL: w.CallbackURL, Status: http.StatusGone, Want: jsonf(`{"waitStatus": "cancelled"}`)})
	a.then(step{
		About: "a queued result is sent as before", Delivery: "/owed", Secret: secret, Want: jsonf(`{"id": %q, "status": "cancelled"}`, w.ID),
		Headers: map[string]string{"x-tenant": "acme", "webhook-id": attempts[len(attempts)-1].Header.Get("Webhook-Id")},
	})
}

const (
	reviewFlow = `steps:
  - id: sign
    wait: {timeout: 7d}
  - id: signed
    set: "{{ trigger.payload + ':' + sign.request.body.by }}"
`
	batchFlow = `trigger: webhook
steps:
  - id: invoices
    each:
      in: "{{ trigger.payload.invoices }}"
      concurrency: 2
      steps:
        - id: review
          call: {flow: review}
  - id: report
    http: {url: "%s/report", body: {signed: "{{ $json }}"}}
`
)

func (a *author) parkedRun() {
	a.PutFlow("review", "%s", reviewFlow)
	trigger := a.PutFlow("batch", batchFlow, a.receiver.URL).TriggerURL
	run := a.StartRun("batch", `{"invoices": ["a", "b", "c"]}`)
	signURL := func(item int) string {
		return a.AwaitStep(a.AwaitStep(run.ID, fmt.Sprintf("invoices/%d/review", item)).RunID, "sign").CallbackURL
	}
	a.answerNow(signURL(0), `{"by": "ann"}`)

	a.thenAnswer("a wait in a called flow in a loop is answered", signURL(2), `{"by": "cy"}`, tarry.ReceiptComplete)
	a.thenAnswer("and so is the last", signURL(1), `{"by": "ben"}`, tarry.ReceiptComplete)
	a.thenGet("the run ends", "/v1/runs/"+run.ID+"?block=30s", `{"status": "complete"}`)
	a.then(step{About: "it reports every item", Delivery: "/report", Want: jsonf(`{"signed": ["a:ann", "b:ben", "c:cy"]}`)})
	a.then(step{About: "a trigger URL starts a run", Method: http.MethodPost, URL: trigger, Body: jsonf(`{"invoices": []}`), Status: http.StatusAccepted})
	a.then(step{About: "that run reports too", Delivery: "/report", Want: jsonf(`{"signed": []}`)})
}

func (a *author) remindedApproval() {
	w := a.Create(`{"callbacks": ["ann", "ben", "cy"], "quorum": 2, "timeout": "3d", "remind": "4h", "notify": {"url": "%s/ask"},
		"approval": {"title": "Pay invoice 1042?", "fields": [{"name": "amount", "type": "number", "required": true}]}}`, a.receiver.URL)
	testkit.Eventually(a.T, "everyone is asked", func() bool {
		return a.Metric(`tarry_deliveries_total{result="delivered"}`) == 3
	})
	a.answerNow(w.CallbackURLs["ann"], `{"decision": "approved", "amount": 40}`)
	ben := w.CallbackURLs["ben"]

	a.then(step{About: "a reminder falls due", Advance: "4h"})
	a.then(step{About: "it has the same URL", Delivery: "/ask", Secret: a.serverSecret, Want: jsonf(`{"type": "wait.reminder", "callback_url": %q}`, ben)})
	a.then(step{About: "the approval page shows", Method: http.MethodGet, URL: ben, Status: http.StatusOK, WantWords: "Pay invoice 1042?"})
	a.then(step{About: "its fields are checked", Method: http.MethodPost, URL: ben, Body: jsonf(`{"decision": "approved"}`), Status: http.StatusUnprocessableEntity, WantWords: "amount"})
	a.thenAnswer("a no is counted", w.CallbackURLs["cy"], `{"decision": "rejected"}`, tarry.ReceiptAccepted)
	a.thenAnswer("a second yes makes the quorum", ben, `{"decision": "approved", "amount": 41}`, tarry.ReceiptComplete)
	a.thenGet("the votes are kept", "/v1/waits/"+w.ID, `{"received": 3, "approved": 2, "calls": {"ann": {"body": {"amount": 40}}}}`)
}

func (a *author) timers() {
	duration := a.Create(`{"duration": "1d"}`)
	until := a.Create(`{"until": %q, "timezone": "Europe/Berlin"}`, a.Now().AddDate(0, 0, 2).Format(time.DateOnly)+" 12:00")
	unanswered := a.Create(`{"timeout": "2d"}`)
	endings := []struct {
		tarry.Wait
		ending tarry.Status
	}{{duration, tarry.StatusComplete}, {until, tarry.StatusComplete}, {unanswered, tarry.StatusTimeout}}

	for _, w := range endings {
		a.thenGet(fmt.Sprintf("a %s wait is not early", w.Mode), "/v1/waits/"+w.ID, `{"status": "waiting", "mode": %q, "dueAt": %q}`, w.Mode, w.DueAt.String())
	}
	a.then(step{About: "every deadline passes", Advance: "72h"})
	for _, w := range endings {
		a.thenGet(fmt.Sprintf("a %s wait ends on its deadline", w.Mode), "/v1/waits/"+w.ID, `{"status": %q, "resumedBy": "timer"}`, w.ending)
	}
}
