package server_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

const (
	yes = `{"decision": "approved"}`
	no  = `{"decision": "rejected"}`
)

func browse(s *testkit.Server, method, url, form string) testkit.Reply {
	s.T.Helper()
	return s.Send(method, url, form, "Accept", "text/html,*/*;q=0.8", "Content-Type", "application/x-www-form-urlencoded", "Origin", "null")
}

func TestQuorumAndVeto(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const request = `{"callbacks": ["a", "b", "c"], "quorum": 2, "approval": {"title": "Pay?", "veto": %t}}`
		w := s.Create(request, false)
		s.Answer(w.CallbackURLs["a"], no).Is(200, `"status":"accepted"`)
		s.Answer(w.CallbackURLs["a"], yes).Is(409)
		s.Answer(w.CallbackURLs["b"], `{"decision": "APPROVED", "comment": "fine"}`).Is(200, `"status":"accepted"`)
		s.Answer(w.CallbackURLs["c"], yes).Is(200, `"status":"complete"`)
		s.Answer(w.CallbackURLs["c"], no).Is(409)
		got := s.Get(w.ID)
		testkit.Same(t, []any{got.Received, *got.Approved, string(got.Calls["b"].Body)}, []any{3, 2, `{"decision":"approved","comment":"fine"}`})

		w = s.Create(request, false)
		s.Answer(w.CallbackURLs["a"], no).Is(200)
		s.Answer(w.CallbackURLs["b"], no).Is(200, `"status":"rejected"`)
		s.Answer(w.CallbackURLs["c"], yes).Is(410, `"waitStatus":"rejected"`)

		s.Answer(s.Create(request, true).CallbackURLs["a"], no).Is(200, `"status":"rejected"`)
	})
}

func TestFieldsAreCheckedOnTheServer(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	const request = `{"approval": {"fields": [{"name": "draft", "type": "textarea", "required": true}, {"name": "amount", "type": "number", "default": 10},
		{"name": "size", "type": "select", "options": ["S", "M"]}, {"name": "urgent", "type": "checkbox"}]}}`
	w := s.Create(request)
	for answer, cause := range map[string]string{
		``:                                       "decision",
		`{}`:                                     "decision: is missing",
		`{"decision": "yes"}`:                    "approved",
		`{"decision": true}`:                     "approved",
		`decision=approved&decision=rejected`:    "approved",
		`{"decision": "approved"}`:               "draft: is required",
		`{"decision": "approved", "draft": " "}`: "draft: is required",
		`{"decision": "rejected", "draft": 1}`:   "draft: must be text",
		`{"decision": "rejected", "amount": "1,25"}`: "amount: must be a number",
		`decision=rejected&amount=NaN`:               "amount: must be a number",
		`decision=rejected&amount=.`:                 "amount: must be a number",
		`{"decision": "rejected", "size": "XL"}`:     "S, M",
		`{"decision": "rejected", "urgent": "very"}`: "true or false",
		`{"decision": "rejected", "coment": "x"}`:    "did you mean",
	} {
		s.Send("POST", w.CallbackURL, answer, "Content-Type", "application/x-www-form-urlencoded").Is(422, cause)
	}
	testkit.Same(t, s.Get(w.ID).Received, 0)

	for answer, kept := range map[string]string{
		no:                                       `{"decision":"rejected"}`,
		`{"draft": "x", "decision": "approved"}`: `{"decision":"approved","draft":"x","amount":10}`,
		`{"decision": "approved", "draft": "x", "amount": 8202522731445525542}`:   `{"decision":"approved","draft":"x","amount":8202522731445525542}`,
		`decision=Approved&comment=&draft=a%0D%0Ab&amount=+00.50&size=&urgent=on`: `{"decision":"approved","draft":"a\nb","amount":0.50,"urgent":true}`,
		`decision=approved&draft=x&amount=-0&size=M`:                              `{"decision":"approved","draft":"x","amount":-0,"size":"M","urgent":false}`,
	} {
		w := s.Create(request)
		s.Send("POST", w.CallbackURL, answer, "Content-Type", "application/x-www-form-urlencoded").Is(200)
		testkit.Same(t, string(s.Get(w.ID).Calls["default"].Body), kept)
	}
}

func TestOnlyTheFormsPostDecides(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["ann", "someone-else"], "data": "private-data", "approval": {"title": "<script>Pay?", "text": "a\n<b>"}}`)
		link := w.CallbackURLs["ann"]
		s.Send("HEAD", link, "").Is(200)
		page := s.Send("GET", link+"?decision=approved", "").Is(200, "&lt;script&gt;Pay?", "a\n&lt;b&gt;", `<form method="post"`)
		testkit.Same(t, s.Get(w.ID).Received, 0)
		testkit.Same(t, regexp.MustCompile(`private-data|someone-else|<script|`+token(link)).FindString(page.Body), "")
		testkit.Same(t, []string{page.Header.Get("Cache-Control"), page.Header.Get("Referrer-Policy"), page.Header.Get("X-Frame-Options")}, []string{"no-store", "no-referrer", "DENY"})
		testkit.Same(t, strings.HasPrefix(page.Header.Get("Content-Security-Policy"), "default-src 'none'"), true)

		browse(s, "POST", link, "decision=approved&comment=%3Ci%3Efine").Is(303)
		browse(s, "GET", link, "").Is(200, "You approved", "&lt;i&gt;fine")
		browse(s, "POST", link, "decision=rejected").Is(409, "You approved earlier")
		testkit.Same(t, *s.Get(w.ID).Approved, 1)
	})
}

func TestThePageSaysHowAWaitEnded(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		expired, cancelled := s.Create(`{"approval": {}, "timeout": "1h"}`), s.Create(`{"approval": {}}`)
		s.Advance(time.Hour)
		testkit.Same(t, strings.Contains(browse(s, "GET", expired.CallbackURL, "").Is(200, "has expired").Body, "<form"), false)
		browse(s, "POST", expired.CallbackURL, "decision=approved").Is(410, "has expired", "was not counted")

		s.Call("POST", "/v1/waits/"+cancelled.ID+"/cancel", `{"reason": "private"}`).Is(200)
		testkit.Same(t, strings.Contains(browse(s, "GET", cancelled.CallbackURL, "").Is(200, "was cancelled").Body, "private"), false)
		s.Call("DELETE", "/v1/waits/"+cancelled.ID, "").Is(200)
		browse(s, "GET", cancelled.CallbackURL, "").Is(404, "This link does not work")
	})
}

func TestThePageKeepsWhatWasTypedWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	postgres, url := testkit.OwnPostgres(t)
	s := testkit.NewServer(t, testkit.OnPostgres(url))
	w := s.Create(`{"approval": {}}`)
	testkit.Same(t, postgres.Crash(), nil)
	browse(s, "POST", w.CallbackURL, "decision=approved&comment=long+thoughts").Is(503, "has not been saved", "long thoughts</textarea>")
}

func withMail(t *testing.T, postgresURL string) (*testkit.Server, *testkit.MailServer) {
	relay := testkit.NewMailServer(t, nil)
	return testkit.NewServer(t, testkit.OnPostgres(postgresURL), testkit.StillClock, func(c *server.Config) {
		c.SMTP, c.MailFrom = relay.URL("smtp"), "Tarry <tarry@example.com>"
	}), relay
}

func TestEachPartyIsMailedTheirOwnLinkAndReminded(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		s, relay := withMail(t, postgresURL)
		w := s.Create(`{"callbacks": [{"name": "ann", "email": "Ann <ann@example.com>"}, {"email": "busy@example.com"}, "no-mail"], "remind": "4h",
			"approval": {"title": "Pay <b>€5</b>?\r\nBcc: x@example.com", "text": "one\n.\n<two>"}}`)
		awaitAttempts(s, w.ID, 2)
		s.Advance(10 * time.Second)
		for i, mail := range relay.Await(t, 2) {
			own, other := w.CallbackURLs["ann"], w.CallbackURLs["busy@example.com"]
			if i == 1 {
				own, other = other, own
			}
			testkit.Same(t, []string{mail.To, mail.Subject, mail.Header.Get("Bcc")}, []string{[]string{"ann@example.com", "busy@example.com"}[i], "Pay <b>€5</b>? Bcc: x@example.com", ""})
			testkit.Same(t, []bool{
				strings.Contains(mail.Text, own), strings.Contains(mail.HTML, `href="`+own+`"`), strings.Contains(mail.Text+mail.HTML, token(other)),
				strings.Contains(mail.Text, "one\r\n.\r\n<two>"), strings.Contains(mail.HTML, "one<br>.<br>&lt;two&gt;"), strings.Contains(mail.HTML, "<b>"),
			}, []bool{true, true, false, true, true, false})
		}
		awaitEmptyOutbox(s)

		s.Answer(w.CallbackURLs["ann"], yes).Is(200)
		s.Advance(4 * time.Hour)
		relay.Await(t, 3)
		awaitEmptyOutbox(s)
		reminders := relay.Await(t, 3)[2:]
		testkit.Same(t, []any{len(reminders), reminders[0].To, strings.HasPrefix(reminders[0].Subject, "Reminder: ")}, []any{1, "busy@example.com", true})
	})
}

func TestAPartyIsUnreachedOnlyWhenEveryChannelFails(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		s, _ := withMail(t, postgresURL)
		const party = `"approval": {}, "callbacks": [{"name": "ann", "email": "unknown@example.com"}]`
		got := s.Await(s.Create(`{%s}`, party).ID)
		testkit.Same(t, []any{got.Status, strings.Contains(got.Error, "550")}, []any{tarry.StatusFailed, true})

		receiver := testkit.NewReceiver(t)
		w := s.Create(`{%s, "notify": {"url": %q}}`, party, receiver.URL)
		testkit.Same(t, slices.ContainsFunc(awaitAttempts(s, w.ID, 2), func(e tarry.Event) bool { return e.Delivery.Result == "failed" }), true)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)

		receiver.Reply(400, "")
		testkit.Same(t, s.Await(s.Create(`{%s, "notify": {"url": %q}}`, party, receiver.URL).ID).Status, tarry.StatusFailed)
	})
}

func TestAWrongMailLoginFailsTheWaitAndStaysHidden(t *testing.T) {
	t.Parallel()
	relay := testkit.NewMailServer(t, nil)
	s := testkit.NewServer(t, func(c *server.Config) { c.SMTP, c.MailFrom = "smtp://tarry:hidden@"+relay.Address, "tarry@example.com" })
	got := s.Await(s.Create(`{"callbacks": [{"email": "ann@example.com"}]}`).ID)
	testkit.Same(t, []bool{strings.Contains(got.Error, "535"), strings.Contains(got.Error+s.Log(), "hidden")}, []bool{true, false})
}
