package server_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func stepStatuses(run tarry.Run) (statuses []string) {
	for _, step := range run.Steps {
		statuses = append(statuses, step.Path+" "+string(step.Status))
	}
	return statuses
}

func completes(t *testing.T, run tarry.Run, output string) {
	t.Helper()
	testkit.Same(t, []string{string(run.Status), run.Error, string(run.Output)}, []string{"complete", "", output})
}

func fails(t *testing.T, run tarry.Run, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if run.Status != tarry.RunFailed || !strings.Contains(run.Error, phrase) {
			t.Fatalf("the run is %s with %q; want it failed with %q", run.Status, run.Error, phrase)
		}
	}
}

const echoFlow = `
steps:
  - {id: gate, wait: {timeout: 1h}}
  - {id: reply, set: {said: "{{ gate.request.body }}", input: "{{ gate.payload }}", by: "{{ gate.metadata.wait.resumedBy }}"}}
`

func TestARunIsParkedInTheAnswerToItsStart(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("echo", echoFlow)
		run := s.StartRun("echo", `{"z": 8202522731445525542, "a": "\u0000{{ 1 }}"}`)
		testkit.Same(t, []any{run.Status, run.Version, s.Get(run.Steps[0].WaitID).RunID}, []any{tarry.RunWaiting, 1, run.ID})
		testkit.Same(t, s.GetRun(run.ID).Steps[0].URLs, tarry.URLs{})
		s.Call("DELETE", "/v1/waits/"+run.Steps[0].WaitID, "").Is(409, run.ID)
		s.Call("PATCH", "/v1/waits/"+run.Steps[0].WaitID, `{"resume": {"url": "http://127.0.0.1:1"}}`).Is(409)
		testkit.Same(t, s.Metric("tarry_runs_live"), 1)

		replies := make(chan tarry.Run)
		go func() { replies <- s.AwaitRun(run.ID) }()
		testkit.Eventually(t, "the read blocks", func() bool { return s.Metric("tarry_reads_blocked") == 1 })
		s.Answer(run.Steps[0].CallbackURLs["default"], `1.50`).Is(200)
		ended := <-replies
		completes(t, ended, `{"said":1.50,"input":{"z":8202522731445525542,"a":"\u0000{{ 1 }}"},"by":"webhook"}`)
		testkit.Same(t, ended, s.GetRun(run.ID))
		testkit.Same(t, s.Metric("tarry_runs_live"), 0)
		s.Call("GET", "/v1/runs/"+run.ID+"?values=true", "").Is(200, `"input":{"z":`, `"output":{"said":`)
	})
}

func TestThreeApprovalsInTurn(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const step = "  - {id: %s, wait: {timeout: 1h, approval: {title: t}}, on: {rejected: continue, timeout: continue}}\n"
		s.PutFlow("turns", "steps:\n"+step+step+step+`  - {id: all, set: "{{ [one.status, two.status, three.status] }}"}`, "one", "two", "three")
		run := s.StartRun("turns", `null`)
		first := run.Steps[0].CallbackURL
		s.Answer(first, yes).Is(200)
		second := s.AwaitStep(run.ID, "two")
		s.Answer(first, yes).Is(200, "duplicate")
		testkit.Same(t, s.Get(second.WaitID).Status, tarry.StatusWaiting)
		s.Answer(second.CallbackURL, no).Is(200)
		s.AwaitStep(run.ID, "three")
		s.Advance(time.Hour)
		completes(t, s.AwaitRun(run.ID), `["complete","rejected","timeout"]`)
	})
}

func TestEachRoundOfALoopHasItsOwnURL(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("loop", `steps: [{id: items, each: {in: "{{ $json }}", steps: [{id: gate, wait: {}}, {id: out, set: "{{ $item }}{{ gate.request.body }}"}]}}]`)
		run, urls := s.StartRun("loop", `["a", "b", "c"]`), map[string]bool{}
		for i := range 3 {
			url := s.AwaitStep(run.ID, fmt.Sprintf("items/%d/gate", i)).CallbackURL
			urls[url] = true
			s.Answer(url, fmt.Sprint(i)).Is(200, `"status":"complete"`)
		}
		completes(t, s.AwaitRun(run.ID), `["a0","b1","c2"]`)
		testkit.Same(t, len(urls), 3)
	})
}

func TestJoins(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const file = `steps: [{id: fork, parallel: {join: %s, branches: {a: [{id: wa, wait: {}}], b: [{id: wb, wait: {}}], c: [{id: wc, wait: {}}]}}}]`
		s.PutFlow("all", file, "all")
		run := s.StartRun("all", `7`)
		for _, path := range []string{"fork/c/wc", "fork/a/wa", "fork/b/wb"} {
			url := s.AwaitStep(run.ID, path).CallbackURL
			testkit.Same(t, s.GetRun(run.ID).Status.Ended(), false)
			s.Answer(url, ``).Is(200)
		}
		completes(t, s.AwaitRun(run.ID), `{"a":7,"b":7,"c":7}`)

		s.PutFlow("first", file, "first")
		run = s.StartRun("first", `7`)
		loser := s.AwaitStep(run.ID, "fork/a/wa").CallbackURL
		s.Answer(s.AwaitStep(run.ID, "fork/b/wb").CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `{"b":7}`)
		s.Answer(loser, ``).Is(410)
	})
}

func TestAJobThatCallsBackBeforeItAnswers(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		job := testkit.NewReceiver(t)
		job.Handle(func(_ http.ResponseWriter, _ *http.Request, got testkit.Received) {
			s.Answer(decode[string](t, got.Body), `"early"`).Is(200, "complete")
		})
		s.PutFlow("job", `steps: [{id: gate, wait: {ask: [{id: submit, http: {url: %q, body: "{{ $callbackUrl }}"}}]}}, {id: out, set: "{{ gate.request.body }}"}]`, job.URL)
		atOnce(30, func(int) {
			run := s.AwaitRun(s.StartRun("job", `null`).ID)
			completes(t, run, `"early"`)
			testkit.Same(t, stepStatuses(run), []string{"gate complete", "gate/ask/submit complete", "out complete"})
		})
		testkit.Same(t, len(job.All()), 30)
	})
}

func TestNoRunPassesAWaitThatWasNotMet(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("strict", `steps: [{id: gate, wait: {timeout: 1h, approval: {}}, on: {error: {steps: [{id: handled, set: 1}], after: continue}}}, {id: pay, set: 2}]`)
		for exit, end := range map[string]func(tarry.RunStep){
			"rejected": func(gate tarry.RunStep) { s.Answer(gate.CallbackURL, no).Is(200) },
			"timeout":  func(tarry.RunStep) { s.Advance(time.Hour) },
			"cancelled": func(gate tarry.RunStep) {
				s.Call("DELETE", "/v1/waits/"+gate.WaitID+"?force=true", "").Is(200)
			},
		} {
			run := s.StartRun("strict", `null`)
			end(run.Steps[0])
			run = s.AwaitRun(run.ID)
			fails(t, run, `"gate"`)
			testkit.Same(t, stepStatuses(run), []string{"gate " + exit})
			s.Call("POST", "/v1/runs/"+run.ID+"/retry", "").Is(map[bool]int{true: 409, false: 200}[exit == "rejected"])
		}
	})
}

func TestANoIsHeardWhileItsAskIsStillOpen(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("veto", `
steps:
  - {id: race, parallel: {join: first, branches: {
      person: [{id: gate, wait: {approval: {}, ask: [{id: slow, wait: {timeout: never}}]}}],
      window: [{id: pause, wait: {duration: 1h}}]}}}
  - {id: pay, set: paid}`)
		run := s.StartRun("veto", `null`)
		inner := s.AwaitStep(run.ID, "race/person/gate/ask/slow")
		s.Answer(s.AwaitStep(run.ID, "race/person/gate").CallbackURL, no).Is(200)
		s.Advance(time.Hour)
		fails(t, s.AwaitRun(run.ID), "was rejected")
		s.Answer(inner.CallbackURL, ``).Is(410)
	})
}

func TestATimerBeatsABranchThatKeepsComputing(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.PutFlow("race", `steps: [{id: race, parallel: {join: first, branches: {
  timer: [{id: pause, wait: {duration: 1ms}}],
  busy: [{id: loop, repeat: {max: 100000, until: "{{ $json }}", steps: [{id: same, set: false}]}}]}}}]`)
	completes(t, s.AwaitRun(s.StartRun("race", `1`).ID), `{"timer":1}`)
}

func TestTheAnswersOfAClearedWaitAreNeverMadeUp(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.PutFlow("two", `steps: [{id: one, wait: {}}, {id: two, wait: {}}, {id: out, set: "{{ one.request?.body ?? 'none' }}"}]`)
	run := s.StartRun("two", `null`)
	s.Answer(run.Steps[0].CallbackURL, `5`).Is(200)
	second := s.AwaitStep(run.ID, "two")
	s.Call("DELETE", "/v1/waits/"+run.Steps[0].WaitID+"?force=true", "").Is(200)
	s.Answer(second.CallbackURL, ``).Is(200)
	fails(t, s.AwaitRun(run.ID), "was cleared")
}

func TestACalledFlowWaitsAndAnswers(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("outer", `steps: [{id: inner, call: {flow: inner}}, {id: out, set: "{{ inner.payload.x }}"}]`)
		fails(t, s.AwaitRun(s.StartRun("outer", `{"x": 1}`).ID), "no flow named")

		s.PutFlow("inner", `steps: [{id: gate, wait: {}}, {id: change, set: {x: "{{ $json.x + 1 }}"}}]`)
		run := s.StartRun("outer", `{"x": 1}`)
		called := s.AwaitStep(run.ID, "inner").RunID
		s.Restart()
		s.Answer(s.AwaitStep(called, "gate").CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `2`)
		testkit.Same(t, s.GetRun(called).CalledBy, run.ID)

		run = s.StartRun("outer", `{"x": 1}`)
		called = s.AwaitStep(run.ID, "inner").RunID
		url := s.AwaitStep(called, "gate").CallbackURL
		s.Call("POST", "/v1/runs/"+run.ID+"/cancel", `{"reason": "enough"}`).Is(200, `"status":"cancelled"`, "enough")
		s.Answer(url, ``).Is(410)
		testkit.Same(t, s.GetRun(called).Status, tarry.RunCancelled)
		s.Call("POST", "/v1/runs/"+run.ID+"/cancel", ``).Is(200)
	})
}

func TestARunFinishesOnItsOwnVersion(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const file = "name: versions\nsteps: [{id: gate, wait: {}}, {id: out, set: %d}]"
		s.PutFlow("versions", file, 1)
		testkit.Same(t, s.PutFlow("versions", file, 1).Version, 1)
		run := s.StartRun("versions", `null`)
		for n := 2; n <= 26; n++ {
			testkit.Same(t, s.PutFlow("versions", file, n).Version, n)
		}
		testkit.Same(t, s.StartRun("versions", `null`).Version, 26)
		s.Call("GET", "/v1/flows/versions?version=3", "").Is(200, "set: 3}")
		s.Call("GET", "/v1/flows/versions/versions?limit=1&cursor=26", "").Is(200, `"version":25`, `"next":"25"`)
		s.Call("DELETE", "/v1/flows/versions", "").Is(200)
		s.Call("POST", "/v1/flows/versions/runs", "").Is(404)
		s.Call("GET", "/v1/flows", "").Is(200, `{"items":[]}`)
		s.Restart()
		s.Answer(run.Steps[0].CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `1`)
		testkit.Same(t, s.PutFlow("versions", file, 26).Version, 27)
	})
}

func TestBadFlowRequests(t *testing.T) {
	testkit.EachServer(t, func(_ *testing.T, s *testkit.Server) {
		s.Call("PUT", "/v1/flows/a", "steps:\n  - id: a\n    wiat: {}").Is(422, `"line":3`, `"column":5`, "wait")
		s.Call("PUT", "/v1/flows/a", "steps:\n  - id: a\n    set: {{ trigger }}").Is(422, "quot")
		s.Call("PUT", "/v1/flows/a", "name: b\n"+echoFlow).Is(422, "cannot be stored as")
		s.Call("PUT", "/v1/flows/a", "").Is(422)
		s.Call("PUT", "/v1/flows/a%00", echoFlow).Is(422)
		for _, route := range []string{"GET ", "GET ?version=9", "DELETE ", "GET /versions", "POST /runs", "POST /runs?dryRun=true", "POST /trigger/rotate"} {
			method, suffix, _ := strings.Cut(route, " ")
			s.Call(method, "/v1/flows/a"+suffix, "").Is(404)
			s.Call(method, "/v1/flows/%00%ff"+suffix, "").Is(404)
		}
		for _, route := range []string{"GET ", "GET /steps", "GET /steps?live=true", "POST /cancel", "POST /retry"} {
			method, suffix, _ := strings.Cut(route, " ")
			s.Call(method, "/v1/runs/run_0000000000002"+suffix, "").Is(404, "no run")
		}
		for _, query := range []string{"runs?flow=%00", "runs?status=done", "runs?cursor=x", "flows?cursor=%00"} {
			s.Call("GET", "/v1/"+query, "").Is(422)
		}
		s.PutFlow("a", echoFlow)
		s.Call("POST", "/v1/flows/a/runs", `{"inptu": 1}`).Is(422, "did you mean")
		s.Call("POST", "/v1/flows/a/runs", `{"step": "gate"}`).Is(422, "dryRun")
		s.Call("POST", "/v1/flows/a/runs", `{"labels": {"a": "\u0000"}}`).Is(422)
		s.Call("POST", "/v1/flows/a/trigger/rotate", ``).Is(409)
		s.Call("POST", "/v1/runs/"+s.StartRun("a", `""`).ID+"/retry", ``).Is(409)
	})
}

func TestKeysLabelsAndListsOfRuns(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const keyed = "idempotencyKey: \"{{ trigger.payload.n }}\"\nlabels: {team: \"{{ trigger.payload.team }}\"}\n" + echoFlow
		s.PutFlow("one", keyed)
		s.PutFlow("two", keyed)
		var created atomic.Int32
		atOnce(20, func(int) {
			reply := s.Call("POST", "/v1/flows/one/runs", `{"input": {"n": 1, "team": "a"}}`)
			if created.Add(int32(reply.Status - 200)); reply.Run().Steps[0].CallbackURL == "" {
				t.Error("a start has no URL")
			}
		})
		testkit.Same(t, created.Load(), 1)
		other, spared := s.StartRun("two", `{"n": 1, "team": "a"}`), s.StartRun("two", `{"n": 2, "team": "b"}`)
		count := func(query string) int {
			return len(testkit.Decode[tarry.RunPage](s.Call("GET", "/v1/runs?"+query, "").Is(200)).Items)
		}
		testkit.Same(t, []int{count(""), count("flow=two"), count("idempotencyKey=1"), count("idempotencyKey=1&flow=two"), count("label=team=b&status=waiting")}, []int{3, 2, 2, 1, 1})
		testkit.Same(t, listedIDs(s, "flow=two"), []string{spared.Steps[0].WaitID, other.Steps[0].WaitID})
		s.Call("GET", "/v1/runs?limit=1", "").Is(200, `"next":"`+spared.ID)

		s.Call("POST", "/v1/runs/cancel", `{"labels": {"team": "a"}}`).Is(200, `{"cancelled":2}`)
		s.Answer(other.Steps[0].CallbackURL, ``).Is(410)
		testkit.Same(t, []int{count("status=cancelled"), count("status=waiting")}, []int{2, 1})
	})
}

func TestWebhookTrigger(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const file = "trigger: webhook\n" + `steps: [{id: out, set: ["{{ trigger.payload }}", "{{ trigger.metadata.query.v }}", %d]}]`
		url := s.PutFlow("hook", file, 1).TriggerURL
		testkit.Same(t, s.PutFlow("hook", file, 2).TriggerURL, url)
		trigger := func(headers ...string) string {
			return testkit.Decode[tarry.Triggered](s.Send("POST", url+"?v=x", "a=1&a=2", append(headers, "Content-Type", "application/x-www-form-urlencoded")...).Is(202)).ID
		}
		first := trigger("Webhook-Id", "msg_1")
		completes(t, s.AwaitRun(first), `[{"a":["1","2"]},"x",2]`)
		keyed, plain := trigger("Idempotency-Key", "k"), trigger()
		testkit.Same(t, []bool{trigger("Webhook-Id", "msg_1") == first, trigger("Idempotency-Key", "k") == keyed, trigger() == plain}, []bool{true, true, false})

		s.Send("GET", url, "").Is(405, "POST")
		s.Answer(url, `{`).Is(400)
		s.Answer(strings.Replace(url, "/t/", "/c/", 1), ``).Is(404)
		s.Answer(strings.Replace(s.Create(`{}`).CallbackURL, "/c/", "/t/", 1), ``).Is(404)
		testkit.Same(t, strings.Contains(s.Call("GET", "/v1/flows", "").Body+s.Log(), token(url)), false)

		rotated := testkit.Decode[tarry.Flow](s.Call("POST", "/v1/flows/hook/trigger/rotate", "").Is(200))
		s.Answer(url, ``).Is(404)
		s.Answer(rotated.TriggerURL+"?v=1", ``).Is(202)
		s.Call("DELETE", "/v1/flows/hook", "").Is(200)
		s.Answer(rotated.TriggerURL, ``).Is(404)
	})
}

func TestADryRunOnTheServer(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		bank := testkit.NewReceiver(t)
		s.PutFlow("pay", `steps: [{id: gate, wait: {approval: {}}, on: {timeout: end}}, {id: pay, http: {url: %q, body: 1}}]`, bank.URL)
		run := s.Call("POST", "/v1/flows/pay/runs?dryRun=true", `{"simulate": {"pay": {"body": {"ok": true}}}}`).Is(200, `"dryRun":true`).Run()
		completes(t, run, `{"ok":true}`)
		s.Call("POST", "/v1/flows/pay/runs?dryRun=true", `{"simulate": {"gate": {"exit": "timeout"}}}`).Is(200, `"stoppedBy":{"step":"gate","exit":"timeout"}`)
		s.Call("GET", "/v1/runs", "").Is(200, `{"items":[]}`)
		testkit.Same(t, []int{len(listedIDs(s, "")), len(bank.All())}, []int{0, 0})
	})
}

func TestARunawayExpressionFailsOnlyItsOwnStep(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.PutFlow("endless", `steps: [{id: spin, set: "{{ (() => { for (const big = Array(1e6).fill('x');;) JSON.stringify(big) })() }}"}]`)
	s.PutFlow("hungry", `steps: [{id: eat, set: "{{ Array.from({length: 1000}, () => 'x'.repeat(1e7).toUpperCase()).length }}"}]`)
	s.PutFlow("sound", `steps: [{id: add, set: "{{ $json + 1 }}"}]`)
	atOnce(min(runtime.GOMAXPROCS(0)+2, 16), func(int) { // one for every engine
		fails(t, s.AwaitRun(s.StartRun("endless", `1`).ID), `"spin"`, "time limit")
	})
	fails(t, s.AwaitRun(s.StartRun("hungry", `1`).ID), `"eat"`)
	completes(t, s.AwaitRun(s.StartRun("sound", `1`).ID), `2`)
}

func TestAWideRunIsPagedCancelledAndPurgedWhole(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("leaf", echoFlow)
		s.PutFlow("wide", `
labels: {a: b}
steps:
  - {id: fork, parallel: {branches: {
      deep: [{id: leaf, call: {flow: leaf}}],
      wide: [{id: items, each: {in: "{{ $json }}", concurrency: 1200, steps: [{id: copy, set: "{{ $item }}"}, {id: gate, wait: {}}]}}]}}}`)
		run := s.StartRun("wide", names(1200, "item %d"))
		awaitTimer(s, 1201)
		s.Advance(5 * time.Minute)
		steps, cursor := s.GetRun(run.ID).Steps, s.GetRun(run.ID).NextSteps
		testkit.Same(t, len(steps), 1000)
		for cursor != "" {
			page := testkit.Decode[tarry.StepPage](s.Call("GET", "/v1/runs/"+run.ID+"/steps?cursor="+cursor, "").Is(200))
			steps, cursor = append(steps, page.Items...), page.Next
		}
		testkit.Same(t, len(steps), 2403)

		s.Call("POST", "/v1/runs/"+run.ID+"/cancel", "").Is(200, `"status":"cancelled"`)
		awaitTimer(s, 0)
		db := s.SQL()
		testkit.Eventually(t, "nothing of the run is left", func() bool {
			s.Advance(time.Minute)
			var rows int
			err := db.QueryRow(`SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM run_rows) + (SELECT count(*) FROM run_labels) +
				(SELECT count(*) FROM wakes) + (SELECT count(*) FROM waits) + (SELECT count(*) FROM wait_details)`).Scan(&rows)
			return err == nil && rows == 0
		})
		testkit.Same(t, s.Metric("tarry_runs_live"), 0)
	}, func(c *server.Config) { c.Retention = "1m" })
}

func TestAWaitOfALiveRunOutlivesRetention(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("two", `steps: [{id: one, wait: {}}, {id: two, wait: {}}, {id: out, set: "{{ one.request.body }}"}]`)
		run, control := s.StartRun("two", `null`), s.Create(`{"until": "2020-01-01"}`)
		s.Answer(run.Steps[0].CallbackURL, `"kept"`).Is(200)
		second := s.AwaitStep(run.ID, "two")
		s.Advance(time.Hour)
		testkit.Eventually(t, "the other wait is purged", func() bool { return s.Call("GET", "/v1/waits/"+control.ID, "").Status == 404 })
		s.Answer(second.CallbackURL, ``).Is(200)
		completes(t, s.AwaitRun(run.ID), `"kept"`)
	}, func(c *server.Config) { c.Retention = "1m" })
}

func TestADamagedRunHoldsUpNoOther(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("echo", echoFlow)
		damaged := s.StartRun("echo", `1`)
		_, err := s.SQL().Exec(`UPDATE runs SET header = $1`, []byte("garbage"))
		testkit.Same(t, err, nil)
		s.Restart()
		sound := s.StartRun("echo", `1`)
		s.Answer(damaged.Steps[0].CallbackURL, ``).Is(200)
		s.Answer(sound.Steps[0].CallbackURL, ``).Is(200)
		testkit.Same(t, s.AwaitRun(sound.ID).Status, tarry.RunComplete)
		s.Call("GET", "/v1/runs/"+damaged.ID, "").Is(500, "damaged")
		s.Call("GET", "/v1/runs", "").Is(200, damaged.ID, sound.ID)
		testkit.Eventually(t, "it is set aside", func() bool { return strings.Contains(s.Log(), `tried again","run":"`+damaged.ID) })
	})
}
