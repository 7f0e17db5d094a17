package server_test

import (
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func TestARepeatedKeyFindsItsRunWhateverTheFilesLabelsYield(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const file = "trigger: webhook\nidempotencyKey: \"{{ $json.n }}\"\nlabels: {team: \"{{ $json.team }}\"}\n" + echoFlow
		hook := s.PutFlow("keyed", file).TriggerURL
		s.PutFlow("other", file)
		first := s.StartRun("keyed", `{"n": 1, "team": "a"}`)
		for _, input := range []string{`{"n": 1}`, `{"n": 1, "team": null}`, `{"n": 1, "team": "a\nb"}`} {
			again := s.Call("POST", "/v1/flows/keyed/runs", `{"input": `+input+`}`).Is(200).Run()
			testkit.Same(t, again, first)
			s.Answer(hook, input).Is(202, first.ID)
			s.Call("POST", "/v1/flows/other/runs", `{"input": `+input+`}`).Is(422, "labels.team")
		}
		s.Call("POST", "/v1/flows/keyed/runs", `{"input": {"n": 2}}`).Is(422, "labels.team")
		s.Call("POST", "/v1/flows/keyed/runs", `{"input": {"n": 1}, "labels": {"a=b": "c"}}`).Is(422, "a=b")
	})
}

func TestARetryThatNamesItsCountIsMadeOnce(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("doomed", `steps: [{id: stop, fail: always}]`)
		retry := "/v1/runs/" + s.StartRun("doomed", `null`).ID + "/retry"
		atOnce(10, func(int) { testkit.Same(t, s.Call("POST", retry+"?retries=0", "").Is(200).Run().Retries, 1) })
		testkit.Same(t, s.Call("POST", retry+"?retries=1", "").Is(200).Run().Retries, 2)
		testkit.Same(t, s.Call("POST", retry, "").Is(200).Run().Retries, 3)
		s.Call("POST", retry+"?retries=4", "").Is(409, "is 3")
		s.Call("POST", retry+"?retries=-1", "").Is(422, "retries")
	})
}

func TestARetryThatFailsAtOnceIsANewEnd(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.PutFlow("doomed", `steps: [{id: stop, fail: always}]`)
		retried, control := s.StartRun("doomed", `null`), s.StartRun("doomed", `null`)
		s.Advance(59 * time.Minute)
		fails(t, s.Call("POST", "/v1/runs/"+retried.ID+"/retry", "").Is(200).Run(), "always")
		s.Advance(2 * time.Minute)
		testkit.Eventually(t, "the other run is purged", func() bool { return s.Call("GET", "/v1/runs/"+control.ID, "").Status == 404 })
		testkit.Same(t, s.GetRun(retried.ID).Retries, 1)
		testkit.Same(t, s.Metric(`tarry_runs_ended_total{status="failed"}`), 3)
	}, testkit.StillClock, func(c *server.Config) { c.Retention = "1h" })
}

func TestEveryListOfStepsSaysWhyARequestIsStillOut(t *testing.T) {
	t.Parallel()
	s, bank := testkit.NewServer(t, testkit.StillClock), testkit.NewReceiver(t)
	bank.Reply(503, "")
	s.PutFlow("pay", `steps: [{id: pay, http: {url: %q, body: 1}}]`, bank.URL)
	id := s.StartRun("pay", `null`).ID
	testkit.Eventually(t, "it is to be retried", func() bool { return s.GetRun(id).Steps[0].Error != "" })
	for _, query := range []string{"", "?live=true"} {
		page := testkit.Decode[tarry.StepPage](s.Call("GET", "/v1/runs/"+id+"/steps"+query, "").Is(200, "Attempt 1 failed"))
		testkit.Same(t, page.Items, s.GetRun(id).Steps)
	}
}
