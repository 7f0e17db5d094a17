package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func decode[T any](t *testing.T, raw []byte) T {
	t.Helper()
	return testkit.Decode[T](testkit.Reply{T: t, Body: string(raw)})
}

func verify(t *testing.T, secret string, got testkit.Received) {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	testkit.Same(t, err, nil)
	testkit.Same(t, verifier.Verify(got.Body, got.Header), nil)
}

func awaitResume(s *testkit.Server, id string, status tarry.ResumeStatus) {
	s.T.Helper()
	testkit.Eventually(s.T, "the result is "+string(status), func() bool { return s.Get(id).Resume.Status == status })
}

func awaitEmptyOutbox(s *testkit.Server) {
	s.T.Helper()
	testkit.Eventually(s.T, "the outbox is empty", func() bool { return s.Metric("tarry_deliveries_pending") == 0 })
}

func awaitAttempts(s *testkit.Server, id string, count int) (attempts []tarry.Event) {
	s.T.Helper()
	testkit.Eventually(s.T, fmt.Sprint(count, " attempts are recorded"), func() bool {
		attempts = nil
		for _, event := range s.History(id) {
			if event.Delivery != nil {
				attempts = append(attempts, event)
			}
		}
		return len(attempts) >= count
	})
	return attempts
}

func TestEveryEndingIsDeliveredSignedAndAsSent(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver, refuser := testkit.NewReceiver(t), testkit.NewReceiver(t)
		refuser.Reply(403, "")
		secret := testkit.Decode[tarry.SigningSecret](s.Call("GET", "/v1/signing-secret", "").Is(200)).Secret
		const payload = `{"id":8202522731445525542,"a":"\u0000"}`
		for _, c := range []struct {
			status tarry.Status
			fields string
			end    func(tarry.Wait)
		}{
			{"complete", `"quorum": 1`, func(w tarry.Wait) { s.Answer(w.CallbackURL, payload) }},
			{"complete", `"until": "2020-01-01"`, func(tarry.Wait) {}},
			{"rejected", `"rejectWhen": {"body.a": "\u0000"}`, func(w tarry.Wait) { s.Answer(w.CallbackURL, payload) }},
			{"timeout", `"timeout": "1m"`, func(tarry.Wait) { s.Advance(time.Minute) }},
			{"cancelled", `"quorum": 1`, func(w tarry.Wait) { s.Call("POST", "/v1/waits/"+w.ID+"/cancel", "") }},
			{"failed", `"notify": {"url": "` + refuser.URL + `"}`, func(tarry.Wait) {}},
		} {
			w := s.Create(`{%s, "data": %s, "resume": {"url": "%s/done?a=1", "headers": {"X-Api-Key": "k"}}}`, c.fields, payload, receiver.URL)
			c.end(w)
			got := receiver.Next()
			verify(t, secret, got)
			testkit.Same(t, []string{got.Method, got.URL.String(), got.Header.Get("X-Api-Key"), got.Header.Get("Content-Type")}, []string{"POST", "/done?a=1", "k", "application/json"})
			awaitResume(s, w.ID, tarry.ResumeDelivered)
			delivered, stored := decode[tarry.Wait](t, got.Body), s.Get(w.ID)
			delivered.Resume = stored.Resume
			testkit.Same(t, delivered, stored)
			testkit.Same(t, []any{delivered.Status, string(delivered.Data)}, []any{c.status, payload})
		}
		testkit.Same(t, len(receiver.All()), 6)
	})
}

func TestRetriesBackOffKeepOneIDAndCanBeRedelivered(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		receiver := testkit.NewReceiver(t)
		receiver.Reply(400, "")
		w := s.Create(`{"until": "2020-01-01", "resume": {"url": %q, "secret": %q, "retryFor": "1h"}}`, receiver.URL, secret)
		awaitAttempts(s, w.ID, 1)
		s.Call("DELETE", "/v1/waits/"+w.ID, "").Is(409, "force=true")

		receiver.Reply(429, "", "Retry-After", "600")
		s.Advance(10 * time.Second)
		awaitAttempts(s, w.ID, 2)
		receiver.Reply(302, "", "Location", receiver.URL+"/elsewhere")
		s.Advance(590 * time.Second)
		s.Restart()
		s.Advance(10 * time.Second)
		attempts := awaitAttempts(s, w.ID, 3)
		testkit.Same(t, attempts[2].At.Sub(attempts[1].At.Time), 10*time.Minute)
		testkit.Same(t, *attempts[2].Delivery, tarry.Attempt{Kind: "resume", Number: 3, Result: "retry", To: receiver.URL, HTTPStatus: 302, Error: "the receiver answered 302 Found, and redirects are not followed"})

		s.Advance(time.Hour)
		awaitResume(s, w.ID, tarry.ResumeFailed)
		testkit.Same(t, listedIDs(s, "resume=failed"), []string{w.ID})
		testkit.Same(t, s.Metric("tarry_results_given_up"), 1)
		testkit.Eventually(t, "it is counted", func() bool { return s.Metric(`tarry_deliveries_total{result="failed"}`) == 1 })

		receiver.Reply(204, "")
		s.Call("POST", "/v1/waits/"+w.ID+"/redeliver", "").Is(200)
		awaitResume(s, w.ID, tarry.ResumeDelivered)
		testkit.Same(t, listedIDs(s, "resume=failed"), nil)
		testkit.Same(t, s.Metric("tarry_results_given_up"), 0)
		testkit.Same(t, len(receiver.All()), 5)
		for _, got := range receiver.All() {
			verify(t, secret, got)
			testkit.Same(t, []string{got.URL.Path, got.Header.Get("Webhook-Id")}, []string{"/", receiver.All()[0].Header.Get("Webhook-Id")})
		}
	}, testkit.StillClock)
}

func TestWhichRepliesStopAResume(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.StillClock)
	const n8n, html, json = "/webhook-waiting/7/a?signature=x", "text/html; charset=utf-8", "application/json"
	for _, c := range []struct {
		path         string
		status       int
		label, body  string
		result, says string
	}{
		{"/", 410, json, "", "failed", "410"},
		{"/", 404, json, "does not exist", "retry", "404"},
		{"/", 200, html, "n8n is starting up. Please wait", "delivered", ""},
		{n8n, 200, json, `{"message":"Workflow was started"}`, "delivered", ""},
		{n8n, 200, json, `{"data":"n8n is starting up"}`, "delivered", ""},
		{n8n, 200, html, "n8n is starting up. Please wait", "retry", "starting up"},
		{n8n, 404, html, "<pre>Cannot POST /webhook-waiting/7</pre>", "retry", "starting up"},
		{n8n, 409, json, `The execution \"7\" is running already.`, "retry", "not reached"},
		{n8n, 404, json, `The workflow for execution \"7\" does not contain a waiting webhook with a matching path/method.`, "retry", "another Wait, or its Wait listens for GET"},
		{n8n, 500, json, "", "retry", "500"},
		{n8n, 409, json, `The execution \"7\" has finished already.`, "failed", "finished already"},
		{n8n, 409, json, `The execution \"7\" has finished with error.`, "failed", "with an error"},
		{n8n, 404, json, `The execution \"7\" does not exist.`, "failed", "does not exist"},
		{n8n, 401, json, `{"error":"Invalid token"}`, "failed", "invalid token"},
	} {
		receiver := testkit.NewReceiver(t)
		receiver.Reply(c.status, c.body, "Content-Type", c.label)
		got := awaitAttempts(s, s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, receiver.URL+c.path).ID, 1)[0].Delivery
		if got.Result != c.result || !strings.Contains(got.Error, c.says) {
			t.Errorf("%d %s at %s: %+v", c.status, c.body, c.path, got)
		}
	}
}

func TestResumeCanBeSetLater(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		first, second := testkit.NewReceiver(t), testkit.NewReceiver(t)
		setResume := func(id, url string) { s.Call("PATCH", "/v1/waits/"+id, `{"resume": {"url": "`+url+`"}}`).Is(200) }
		w := s.Create(`{}`)
		s.Call("POST", "/v1/waits/"+w.ID+"/redeliver", "").Is(409, "no resume target")
		setResume(w.ID, second.URL)
		setResume(w.ID, first.URL)
		s.Call("POST", "/v1/waits/"+w.ID+"/redeliver", "").Is(409, "not ended")
		s.Call("DELETE", "/v1/waits/"+w.ID, "").Is(409, "owed")
		s.Answer(w.CallbackURL, `1`).Is(200)
		awaitResume(s, w.ID, tarry.ResumeDelivered)

		setResume(w.ID, first.URL)
		s.Call("PATCH", "/v1/waits/"+w.ID, `{"timeout": "1h", "resume": {"url": "`+second.URL+`/never"}}`).Is(409)
		setResume(w.ID, second.URL)
		awaitEmptyOutbox(s)
		testkit.Same(t, []int{len(first.All()), len(second.All())}, []int{1, 1})
		testkit.Same(t, first.Next().Header.Get("Webhook-Id") == second.Next().Header.Get("Webhook-Id"), false)
	})
}

func TestAnOwedResultOutlivesRetentionButNotAForcedClear(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		receiver.Reply(503, "")
		owed, free := s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, receiver.URL), s.Create(`{"until": "2020-01-01"}`)
		waiting := s.Create(`{"resume": {"url": "%s/waiting"}}`, receiver.URL)
		s.Advance(time.Hour)
		testkit.Eventually(t, "the other wait is purged", func() bool { return s.Call("GET", "/v1/waits/"+free.ID, "").Status == 404 })
		testkit.Same(t, s.Get(owed.ID).Resume.Status, tarry.ResumePending)

		s.Call("DELETE", "/v1/waits/"+owed.ID+"?force=true", "").Is(200)
		s.Call("DELETE", "/v1/waits/"+waiting.ID+"?force=true", "").Is(200, `"status":"cancelled"`)
		testkit.Same(t, []float64{s.Metric("tarry_deliveries_pending"), s.Metric("tarry_results_given_up")}, []float64{0, 0})
		s.Stop()
		for _, got := range receiver.All() {
			testkit.Same(t, got.URL.Path, "/")
		}
	}, func(c *server.Config) { c.Retention = "1m" })
}

func TestALargeResultIsTruncatedAndACustomBodyIsFilled(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		for size, truncated := range map[int]bool{1 << 20: false, 8 << 20: true} {
			w := s.Create(`{"data": 1, "resume": {"url": %q}}`, receiver.URL)
			s.Send("POST", w.CallbackURL, strings.Repeat("x", size)).Is(200)
			got := decode[tarry.Wait](t, receiver.Next().Body)
			testkit.Same(t, []bool{got.Truncated, got.Calls == nil, got.Data == nil, got.Status == tarry.StatusComplete}, []bool{truncated, truncated, truncated, true})
		}
		padding := strings.Repeat("x", 20_000)
		w := s.Create(`{"until": "2020-01-01", "resume": {"url": %q, "body": {"z": "{{ $waitId }} is {{$status}} {{ other }}", "a": [1.50, %q]}}}`, receiver.URL, padding)
		testkit.Same(t, string(receiver.Next().Body), `{"z":"`+w.ID+` is complete {{ other }}","a":[1.50,"`+padding+`"]}`)
	})
}

type notice struct {
	Type          string
	WaitID        string           `json:"wait_id"`
	CallbackURL   string           `json:"callback_url"`
	CallbackURLs  []string         `json:"callback_urls"`
	ExpectedCalls []tarry.Callback `json:"expected_calls"`
	Title, Text   string
}

func TestNotify(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		w := s.Create(`{"callbacks": [{"queryParam": "actor", "queryValue": "alice"}, "bob"], "notify": {"url": %q, "payload": {"text": 8202522731445525542}}}`, receiver.URL)
		testkit.Same(t, string(receiver.Next().Body), fmt.Sprintf(`{"type":"wait.parked","wait_id":%q,"due_at":%q,"callback_urls":[%q,%q],`+
			`"expected_calls":[{"name":"actor=alice","queryParam":"actor","queryValue":"alice"},{"name":"bob"}],"text":8202522731445525542}`,
			w.ID, w.DueAt, w.CallbackURLs["actor=alice"], w.CallbackURLs["bob"]))

		w = s.Create(`{"notify": {"url": "%s/?own=1é", "method": "get", "payload": {"a b": "c&d=e", "n": {"x": 1}}}}`, receiver.URL)
		got := receiver.Next()
		query := got.URL.Query()
		testkit.Same(t, strings.HasPrefix(got.URL.RawQuery, "own=1%C3%A9&"), true)
		testkit.Same(t, []string{got.Method, string(got.Body), query.Get("own"), query.Get("a b"), query.Get("n"), query.Get("callback_url"), query.Get("callback_urls")},
			[]string{"GET", "", "1é", "c&d=e", `{"x":1}`, w.CallbackURL, `["` + w.CallbackURL + `"]`})

		w = s.Create(`{"callbacks": ["a", "b"], "approval": {"title": "Pay?", "text": "Please."}, "notify": {"url": %q}}`, receiver.URL)
		for range 2 {
			n := decode[notice](t, receiver.Next().Body)
			own := w.CallbackURLs[n.ExpectedCalls[0].Name]
			testkit.Same(t, n, notice{"wait.parked", w.ID, own, []string{own}, n.ExpectedCalls[:1], "Pay?", "Please."})
		}

		const party = `"{{ $callbackUrl }}\`
		quoted, _ := json.Marshal(party)
		w = s.Create(`{"callbacks": [%s], "notify": {"url": %q, "body": {"channel": "{{ $party }}", "text": "Go: {{ $callbackUrl }}"}}}`, quoted, receiver.URL)
		testkit.Same(t, decode[map[string]string](t, receiver.Next().Body), map[string]string{"channel": party, "text": "Go: " + w.CallbackURL})
	})
}

func TestAReceiverThatCallsBackBeforeItAnswers(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const waits = 1000
		var completed atomic.Int32
		worker, owner := testkit.NewReceiver(t), testkit.NewReceiver(t)
		worker.Handle(func(_ http.ResponseWriter, _ *http.Request, got testkit.Received) {
			if strings.Contains(s.Answer(decode[notice](t, got.Body).CallbackURL, `{}`).Body, `"status":"complete"`) {
				completed.Add(1)
			}
		})
		inTurns(waits, 32, func(int) { s.Create(`{"notify": {"url": %q}, "resume": {"url": %q}}`, worker.URL, owner.URL) })
		awaitTimer(s, 0)
		awaitEmptyOutbox(s)
		s.Stop()
		results := map[string]bool{}
		for _, got := range owner.All() {
			results[decode[tarry.Wait](t, got.Body).ID] = true
		}
		testkit.Same(t, []int{int(completed.Load()), len(owner.All()), len(results)}, []int{waits, waits, waits})
	})
}

func TestAHangingReceiverDelaysNoOther(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		hanging, healthy, released := testkit.NewReceiver(t), testkit.NewReceiver(t), make(chan struct{})
		hanging.Handle(func(_ http.ResponseWriter, r *http.Request, _ testkit.Received) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		})
		inTurns(1000, 32, func(int) { s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, hanging.URL) })
		awaitResume(s, s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, healthy.URL).ID, tarry.ResumeDelivered)
		testkit.Same(t, s.Metric("tarry_deliveries_pending"), 1000)
		testkit.Same(t, len(hanging.All()) < 200, true)
		close(released)
		awaitEmptyOutbox(s)
	})
}

func TestAStopPutsBackWhatIsInFlight(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		receiver.Handle(func(_ http.ResponseWriter, r *http.Request, _ testkit.Received) { <-r.Context().Done() })
		w := s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, receiver.URL)
		receiver.Next()
		s.Stop()
		receiver.Reply(200, "")
		s.Start()
		testkit.Same(t, *awaitAttempts(s, w.ID, 1)[0].Delivery, tarry.Attempt{Kind: "resume", Number: 2, Result: "delivered", To: receiver.URL, HTTPStatus: 200})
	}, testkit.StillClock)
}

func TestUnreachedPartiesFailAWaitOnlyWhenTheQuorumIsOutOfReach(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			w.WriteHeader(map[string]int{"ok": 200, "ok2": 200, "refused": 400, "missing": 404}[decode[notice](t, got.Body).ExpectedCalls[0].Name])
		})
		const request = `{"callbacks": %s, "quorum": 2, "approval": {}, "notify": {"url": %q}}`
		w := s.Create(request, `["ok", "refused", "missing"]`, receiver.URL)
		awaitAttempts(s, w.ID, 3)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
		s.Advance(15 * time.Minute)
		got := s.Await(w.ID)
		testkit.Same(t, []string{string(got.Status), got.ResumedBy, got.Error}, []string{"failed", "notify", `Could not reach "missing" by notify: the receiver answered 404 Not Found`})

		w = s.Create(request, `["ok", "ok2", "refused"]`, receiver.URL)
		awaitAttempts(s, w.ID, 3)
		s.Answer(w.CallbackURLs["ok"], `{"decision": "rejected"}`).Is(200)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusFailed)

		receiver.Reply(400, "")
		timer := s.Create(`{"duration": "1h", "notify": {"url": %q}}`, receiver.URL)
		awaitAttempts(s, timer.ID, 1)
		testkit.Same(t, s.Get(timer.ID).Status, tarry.StatusWaiting)
	}, testkit.StillClock)
}

func TestAPartyThatHasCalledIsNeverUnreached(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		worker := testkit.NewReceiver(t)
		worker.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			s.Answer(decode[notice](t, got.Body).CallbackURL, `"processing"`)
			w.WriteHeader(http.StatusBadRequest)
		})
		w := s.Create(`{"completeWhen": {"body": "done"}, "notify": {"url": %q}}`, worker.URL)
		awaitEmptyOutbox(s)
		s.Answer(w.CallbackURL, `"done"`).Is(200, `"status":"complete"`)
	})
}

func TestRemindersDoNotPileUpBehindAFailingReceiver(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		receiver.Reply(503, "", "Retry-After", "3600")
		w := s.Create(`{"remind": "1m", "notify": {"url": %q}}`, receiver.URL)
		for i := range 4 {
			awaitAttempts(s, w.ID, i+1)
			testkit.Same(t, s.Metric("tarry_deliveries_pending"), float64(min(i+1, 2)))
			s.Advance(time.Minute)
		}
	}, testkit.StillClock)
}

func TestUnsentNotificationsAreDroppedAtTheEnd(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		receiver.Reply(503, "")
		w := s.Create(`{"notify": {"url": %q}}`, receiver.URL)
		awaitAttempts(s, w.ID, 1)
		s.Answer(w.CallbackURL, `1`).Is(200)
		testkit.Same(t, s.Metric("tarry_deliveries_pending"), 0)
	}, testkit.StillClock)
}

func TestRemindersGoOnlyToThosePending(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		w := s.Create(`{"callbacks": ["a", "b"], "remind": "4h", "notify": {"url": %q, "each": true}}`, receiver.URL)
		messageIDs := map[string]bool{receiver.Next().Header.Get("Webhook-Id"): true, receiver.Next().Header.Get("Webhook-Id"): true}
		awaitEmptyOutbox(s)
		s.Answer(w.CallbackURLs["a"], `1`).Is(200)

		receiver.Reply(400, "")
		for i, gap := range []time.Duration{4 * time.Hour, 40 * time.Hour} {
			s.Advance(gap)
			got := receiver.Next()
			n := decode[notice](t, got.Body)
			testkit.Same(t, []string{n.Type, n.CallbackURL}, []string{"wait.reminder", w.CallbackURLs["b"]})
			messageIDs[got.Header.Get("Webhook-Id")] = true
			awaitAttempts(s, w.ID, 3+i)
		}
		s.Answer(w.CallbackURLs["b"], `1`).Is(200, `"status":"complete"`)
		s.Create(`{"duration": "8h"}`)
		s.Advance(8 * time.Hour)
		awaitTimer(s, 0)
		awaitEmptyOutbox(s)
		testkit.Same(t, []int{len(receiver.All()), len(messageIDs)}, []int{4, 4})
	}, testkit.StillClock)
}

func TestRemindersStopAtAHundred(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t, testkit.StillClock), testkit.NewReceiver(t)
	s.Create(`{"remind": "1m", "timeout": "105m", "notify": {"url": %q}}`, receiver.URL)
	for range 101 {
		receiver.Next()
		s.Advance(time.Minute)
	}
	s.Create(`{"duration": "1m"}`)
	s.Advance(time.Minute)
	awaitTimer(s, 1)
	awaitEmptyOutbox(s)
	testkit.Same(t, len(receiver.All()), 101)
}

func TestTheGuardAtCreationAndAtTheDial(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		receiver, dir := testkit.NewReceiver(t), t.TempDir()
		start := func(publicURL string, allowed ...string) *testkit.Server {
			return testkit.NewServer(t, testkit.StillClock, func(c *server.Config) {
				c.Postgres, c.DataDir, c.PublicURL, c.AllowHosts = postgresURL, dir, publicURL, allowed
			})
		}
		byName := strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1)
		laptop := start("")
		w := laptop.Create(`{"resume": {"url": %q}}`, byName)
		laptop.Stop()

		public := start("https://public.example")
		public.Call("POST", "/v1/waits", `{"notify": {"url": "`+receiver.URL+`"}}`).Is(422, "notify.url", "--allow-host 127.0.0.1")
		public.Call("PATCH", "/v1/waits/"+w.ID, `{"resume": {"url": "`+byName+`/x"}}`).Is(422, "resume.url", "--allow-host localhost")
		public.Call("POST", "/v1/waits/"+w.ID+"/cancel", "").Is(200)
		testkit.Same(t, strings.Contains(awaitAttempts(public, w.ID, 1)[0].Delivery.Error, "--allow-host localhost"), true)
		public.Stop()
		testkit.Same(t, len(receiver.All()), 0)

		allowed := start("https://public.example", "localhost")
		allowed.Advance(time.Minute)
		awaitResume(allowed, w.ID, tarry.ResumeDelivered)
	})
}

func TestNoSecretIsEverShown(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const secret = "whsec_aGlkZGVuIHNpZ25pbmcgc2VjcmV0"
		echo, garbler := testkit.NewReceiver(t), testkit.NewReceiver(t)
		echo.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			http.Error(w, fmt.Sprint(got.URL, got.Header, string(got.Body)), http.StatusBadRequest)
		})
		garbler.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(conn, "%s\r\n\r\n", got.URL)
			_ = conn.Close()
		})
		for _, url := range []string{echo.URL, garbler.URL, "http://" + testkit.FreeAddress(t)} {
			target := fmt.Sprintf(`{"url": "%s/hidden-path?hidden-query", "headers": {"X-Key": "hidden-header"}, "secret": %q, "retryFor": "1ms"}`, strings.Replace(url, "//", "//hidden-user:hidden-password@", 1), secret)
			w := s.Create(`{"notify": %s, "resume": %[1]s}`, target)
			s.Await(w.ID)
			awaitResume(s, w.ID, tarry.ResumeFailed)
			testkit.Same(t, s.Get(w.ID).Resume.URL, url)
			texts := []string{s.Answer(w.CallbackURL, ``).Is(410).Body, s.Send("GET", w.CallbackURL, "").Body, s.Log()}
			for _, path := range []string{"/v1/waits", "/v1/waits/" + w.ID, "/v1/waits/" + w.ID + "/history", "/metrics"} {
				texts = append(texts, s.Call("GET", path, "").Is(200).Body)
			}
			shown := strings.Join(texts, "\n")
			for _, forbidden := range []string{"hidden", secret[6:], token(w.CallbackURL), testkit.Key} {
				if i := strings.Index(shown, forbidden); i >= 0 {
					t.Fatalf("%q is shown: %.300s", forbidden, shown[max(0, i-100):])
				}
			}
		}
	})
}
