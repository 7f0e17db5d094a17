package server_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func hang(_ http.ResponseWriter, r *http.Request, _ testkit.Received) { <-r.Context().Done() }

func hangUp(w http.ResponseWriter, _ *http.Request, _ testkit.Received) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_ = conn.Close()
}

func TestAnHTTPStepIsNotSentAgainAfterARestart(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		bank := testkit.NewReceiver(t)
		bank.Reply(201, `{"id": 8202522731445525542}`, "X-Trace", "t")
		s.PutFlow("pay", `
steps:
  - {id: pay, http: {url: "%s/pay/{{ $json.to }}?n={{ $json.to }}", body: {total: "{{ $json.total }}"}}}
  - {id: gate, wait: {}}
  - {id: out, set: ["{{ gate.payload.id }}", "{{ gate.metadata.http.status }}", "{{ pay.metadata.http.headers['x-trace'] }}"]}`, bank.URL)
		run := s.StartRun("pay", `{"to": "a/b?c&d", "total": 1.50}`)
		gate := s.AwaitStep(run.ID, "gate")
		s.Restart()
		s.Answer(gate.CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `[8202522731445525542,201,"t"]`)
		got := bank.Next()
		testkit.Same(t, []any{len(bank.All()), got.Method, got.URL.String(), string(got.Body)}, []any{1, "POST", "/pay/a%2Fb%3Fc%26d?n=a%2Fb%3Fc%26d", `{"total":1.50}`})
	})
}

func TestAPostIsSentAgainOnlyWhenThatIsSafe(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		status := func(code int) func(http.ResponseWriter, *http.Request, testkit.Received) {
			return func(w http.ResponseWriter, _ *http.Request, _ testkit.Received) { w.WriteHeader(code) }
		}
		cases := []struct {
			settings string
			first    func(http.ResponseWriter, *http.Request, testkit.Received)
			failure  string
		}{
			{"body: 1", status(503), ""},
			{"body: 1", status(429), ""},
			{"body: 1", status(500), "500"},
			{"body: 1", status(404), "404"},
			{"body: 1", status(307), "redirects"},
			{"body: 1", hangUp, "outcome unknown"},
			{"body: 1, method: PATCH, timeout: 2s", hang, "outcome unknown"},
			{"body: 1, idempotent: true", hangUp, ""},
			{"body: 1, idempotent: true", status(500), ""},
			{"body: 1, idempotent: true", status(400), "400"},
			{"method: GET, timeout: 2s", hang, ""},
		}
		atOnce(len(cases), func(i int) {
			c, receiver, name := cases[i], testkit.NewReceiver(t), fmt.Sprint("case", i)
			receiver.Handle(func(w http.ResponseWriter, r *http.Request, got testkit.Received) {
				if len(receiver.All()) == 1 {
					c.first(w, r, got)
				}
			})
			s.PutFlow(name, `steps: [{id: before, set: 1}, {id: send, http: {url: %q, %s}}]`, receiver.URL, c.settings)
			run := s.AwaitRun(s.StartRun(name, `null`).ID)
			if c.failure != "" {
				fails(t, run, `"send"`, c.failure)
				testkit.Same(t, len(receiver.All()), 1)
				s.Call("POST", "/v1/runs/"+run.ID+"/retry", "").Is(200)
			}
			retried := s.AwaitRun(run.ID)
			completes(t, retried, `null`)
			testkit.Same(t, retried.Steps[0], run.Steps[0])
			sent := receiver.All()
			key := sent[0].Header.Get("Idempotency-Key")
			testkit.Same(t, []any{len(sent), sent[1].Header.Get("Idempotency-Key"), key != ""}, []any{2, key, true})
		})
	})
}

func TestAPostThatNeverConnectedIsRetriedUntilItsTimeIsUp(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("pay", `steps: [{id: pay, http: {url: "http://%s", body: 1}}]`, testkit.FreeAddress(t))
		run := s.StartRun("pay", `null`)
		testkit.Eventually(t, "it is to be retried", func() bool { return s.Metric(`tarry_deliveries_total{result="retry"}`) == 1 })
		s.Call("GET", "/v1/runs/"+run.ID, "").Is(200, "Attempt 1 failed", "refused")
		s.Advance(15 * time.Minute)
		fails(t, s.AwaitRun(run.ID), "refused")
	}, testkit.StillClock)
}

func TestAStopDuringAPostLeavesItsOutcomeUnknown(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		bank := testkit.NewReceiver(t)
		bank.Handle(hang)
		s.PutFlow("pay", `steps: [{id: pay, http: {url: %q, body: 1, idempotent: "{{ $json }}"}}]`, bank.URL)
		once, safe := s.StartRun("pay", `false`), s.StartRun("pay", `true`)
		bank.Next()
		bank.Next()
		s.Stop()
		bank.Reply(200, "paid")
		s.Start()
		fails(t, s.AwaitRun(once.ID), "outcome unknown")
		completes(t, s.AwaitRun(safe.ID), `"paid"`)
		testkit.Same(t, len(bank.All()), 3)
	}, func(c *server.Config) { c.Drain = "1ms" })
}

func TestAStopWaitsForAPostThatCannotBeSentAgain(t *testing.T) {
	t.Parallel()
	s, bank, brokenOff := testkit.NewServer(t), testkit.NewReceiver(t), make(chan struct{})
	bank.Handle(func(_ http.ResponseWriter, r *http.Request, got testkit.Received) {
		if string(got.Body) == "false" {
			<-brokenOff
		} else if len(bank.All()) <= 2 {
			<-r.Context().Done()
			close(brokenOff)
		}
	})
	s.PutFlow("pay", `steps: [{id: pay, http: {url: %q, body: "{{ $json }}", idempotent: "{{ $json }}"}}]`, bank.URL)
	once := s.StartRun("pay", `false`)
	s.StartRun("pay", `true`)
	bank.Next()
	bank.Next()
	s.Restart()
	completes(t, s.AwaitRun(once.ID), `null`)
}

func TestALargeRequestThatIsSlowlyAnsweredHoldsUpNoReply(t *testing.T) {
	t.Parallel()
	s, model := testkit.NewServer(t, func(c *server.Config) { c.Drain = "1ms" }), testkit.NewReceiver(t)
	large := `"` + strings.Repeat("x", 5<<20) + `"`
	model.Handle(func(w http.ResponseWriter, r *http.Request, got testkit.Received) {
		if len(got.Body) > 1 {
			<-r.Context().Done()
		}
		_, _ = fmt.Fprint(w, large)
	})
	s.PutFlow("ask", `steps: [{id: ask, http: {url: %q, body: "{{ $json }}"}}]`, model.URL)
	s.StartRun("ask", large)
	model.Next()
	completes(t, s.AwaitRun(s.StartRun("ask", `1`).ID), large)
}

func TestCancellingARunStopsItsRetries(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		bank := testkit.NewReceiver(t)
		bank.Reply(503, "", "Retry-After", "60")
		s.PutFlow("pay", `steps: [{id: pay, http: {url: %q, body: 1}}]`, bank.URL)
		run := s.StartRun("pay", `null`)
		bank.Next()
		s.Call("POST", "/v1/runs/"+run.ID+"/cancel", "").Is(200)
		s.Advance(2 * time.Minute)
		awaitEmptyOutbox(s)
		testkit.Same(t, len(bank.All()), 1)
	})
}

func TestARetryDoesNotRepeatAPostThatWasCancelledOnItsWay(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		bank, released := testkit.NewReceiver(t), make(chan struct{})
		bank.Handle(func(http.ResponseWriter, *http.Request, testkit.Received) { <-released })
		s.PutFlow("both", `steps: [{id: fork, parallel: {branches: {a: [{id: pay, http: {url: %q, body: 1}}], b: [{id: gate, wait: {}}]}}}]`, bank.URL)
		run := s.StartRun("both", `1`)
		bank.Next()
		first := s.AwaitStep(run.ID, "fork/b/gate")
		s.Call("POST", "/v1/waits/"+first.WaitID+"/cancel", "").Is(200)
		fails(t, s.AwaitRun(run.ID), "was cancelled")
		s.Call("POST", "/v1/runs/"+run.ID+"/retry", "").Is(200)
		close(released)
		s.Answer(first.CallbackURL, ``).Is(410)
		s.Answer(s.AwaitStep(run.ID, "fork/b/gate").CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `{"a":null,"b":1}`)
		testkit.Same(t, len(bank.All()), 1)
	})
}

func TestRepliesOfEveryKind(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		s.PutFlow("get", `steps: [{id: get, http: {url: %q, body: "{{ $json }}"}}]`, receiver.URL)
		large := `"` + strings.Repeat("x", 1<<20) + `"`
		for _, c := range []struct{ label, body, output string }{
			{"application/json", `{"cut":`, `"{\"cut\":"`},
			{"text/plain; charset=iso-8859-1", "caf\xe9", `"café"`},
			{"image/png", "\x00\xff", `"AP8="`},
			{"application/json", large, large},
		} {
			receiver.Reply(200, c.body, "Content-Type", c.label)
			completes(t, s.AwaitRun(s.StartRun("get", large).ID), c.output)
		}
		receiver.Reply(200, strings.Repeat("x", 16<<20+1))
		fails(t, s.AwaitRun(s.StartRun("get", `1`).ID), "larger than 16 MiB")
	})
}

func TestSecretsAndURLsAreSentButNeverKept(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		chat, echo := testkit.NewReceiver(t), testkit.NewReceiver(t)
		echo.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			w.Header().Set("X-Echo", got.Header.Get("Authorization"))
			_, _ = fmt.Fprint(w, echo.All()[0].Header.Get("Authorization"), string(echo.All()[0].Body))
		})
		secrets := map[string]string{"TOKEN": "hidden-token", "CHAT": chat.URL + "/hidden-hook/123"}
		s := testkit.NewServer(t, testkit.OnPostgres(postgresURL), func(c *server.Config) {
			c.Secrets = secrets
		})
		s.PutFlow("ask", `
steps:
  - id: gate
    wait:
      callbacks: [ann, bo]
      notify: {url: "{{ secret('CHAT') }}", each: true, body: {to: "{{ $party }}", link: "{{ $callbackUrl }}", data: "{{ $json }}"}}
      ask:
        - {id: task, http: {url: %q, headers: {authorization: "Bearer {{ secret('TOKEN') }}"}, body: "{{ callbackUrl('bo') }}"}}
        - {id: readBack, http: {url: %[1]q}}`, echo.URL)
		run := s.StartRun("ask", `"{{ $callbackUrl }}"`)
		urls := run.Steps[0].CallbackURLs
		task := echo.Next()
		testkit.Same(t, []string{task.Header.Get("Authorization"), decode[string](t, task.Body)}, []string{"Bearer hidden-token", urls["bo"]})
		for _, got := range []testkit.Received{chat.Next(), chat.Next()} {
			message := decode[map[string]string](t, got.Body)
			testkit.Same(t, []string{got.URL.Path, message["link"], message["data"]}, []string{"/hidden-hook/123", urls[message["to"]], "{{ $callbackUrl }}"})
			s.Answer(message["link"], ``).Is(200)
		}
		s.AwaitRun(run.ID)

		kept := []string{s.Call("GET", "/v1/runs/"+run.ID+"?values=true", "").Is(200, "[redacted]").Body, s.Log(),
			s.Call("GET", "/v1/waits", "").Body, s.Call("GET", "/v1/waits/"+run.Steps[0].WaitID+"/history", "").Body}
		rows, err := s.SQL().Query(`SELECT output FROM run_rows UNION ALL SELECT notify FROM wait_details UNION ALL SELECT spec FROM wait_details`)
		testkit.Same(t, err, nil)
		for rows.Next() {
			var stored []byte
			testkit.Same(t, rows.Scan(&stored), nil)
			kept = append(kept, string(stored))
		}
		testkit.Same(t, regexp.MustCompile("hidden|"+token(urls["ann"])+"|"+token(urls["bo"])).FindString(strings.Join(kept, "\n")), "")

		s.PutFlow("unset", `steps: [{id: send, http: {url: "{{ secret('UNSET') }}"}}]`)
		fails(t, s.AwaitRun(s.StartRun("unset", `null`).ID), "TARRY_SECRET_UNSET")
	})
}

func TestAStepCannotReachWhatADeliveryCannot(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t, func(c *server.Config) { c.PublicURL = "https://public.example" }), testkit.NewReceiver(t)
	for _, settings := range []string{`http: {url: "{{ $json }}"}`, `wait: {notify: {url: "{{ $json }}"}}`} {
		s.PutFlow("reach", `steps: [{id: reach, %s}]`, settings)
		run := s.StartRun("reach", `"`+receiver.URL+`"`)
		fails(t, run, "--allow-host")
		testkit.Same(t, run.Steps[0].Status, tarry.StepError)
	}
	testkit.Same(t, len(receiver.All()), 0)
}
