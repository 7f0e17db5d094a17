package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// Each random number is made once and then used twice, so a step that ran again would show.
const ordersFlow = `
steps:
  - {id: seed, set: "{{ Math.random() }}"}
  - id: items
    each:
      in: [1, 2]
      concurrency: 2
      steps:
        - id: job
          wait:
            ask: [{id: submit, http: {url: "%[1]s/jobs", body: "{{ $callbackUrl }}", idempotent: true}}]
        - {id: pause, wait: {duration: 5ms}}
        - {id: charge, call: {flow: charge, input: "{{ $run.id }} {{ $item }} {{ seed.payload }}"}}
  - {id: out, set: {seed: "{{ seed.payload }}", charges: "{{ items.payload }}"}}
`

const chargeFlow = `
steps:
  - id: pay
    http: {url: "%[1]s/pay", body: "{{ $json }}"}
    on: {error: {steps: [{id: why, set: "{{ pay.error }}"}], after: continue}}
`

func TestKillsNeverStrandARunOrRepeatAPayment(t *testing.T) {
	eachProcess(t, func(t *testing.T, p *testkit.Process) {
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		world := testkit.NewReceiver(t)
		world.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			var url string
			if got.URL.Path == "/pay" {
				_, _ = w.Write([]byte("paid"))
			} else if json.Unmarshal(got.Body, &url) == nil {
				if _, err := tarry.Answer(ctx, url, 1, tarry.WithRetryFor(0)); err != nil {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}
		})
		p.PutFlow("orders", ordersFlow, world.URL)
		p.PutFlow("charge", chargeFlow, world.URL)

		loading, stopLoad := context.WithCancel(ctx)
		var load sync.WaitGroup
		var runs sync.Map
		var started atomic.Int64
		for range 4 {
			load.Go(func() { startRuns(loading, p, &runs, &started) })
		}
		dice := rand.New(rand.NewPCG(3, 0))
		for range 15 {
			target := len(world.All()) + 20 + dice.IntN(60)
			testkit.Eventually(t, "the load gets going", func() bool { return len(world.All()) >= target || started.Load() >= maxCrashRuns })
			p.Kill()
			p.Start()
		}
		stopLoad()
		load.Wait()
		for id := range runs.Range {
			testkit.Same(t, p.AwaitRun(id.(string)).Status, tarry.RunComplete)
		}
		testkit.Eventually(t, "every run ends", func() bool { return p.Metric("tarry_runs_live") == 0 })

		paid := map[string]string{} // by run and item, the seed that came with the payment
		for _, got := range world.All() {
			if parts := strings.Fields(strings.Trim(string(got.Body), `"`)); got.URL.Path == "/pay" {
				if paid[parts[0]+parts[1]] != "" {
					t.Fatalf("paid twice: %s", got.Body)
				}
				paid[parts[0]+parts[1]] = parts[2]
			}
		}
		unknown := 0
		for id := range runs.Range {
			unknown += checkCharges(t, p.GetRun(id.(string)), paid)
		}
		t.Logf("%d runs, %d payments, %d with an unknown outcome", started.Load(), len(paid), unknown)
	})
}

const maxCrashRuns = 2000

func startRuns(ctx context.Context, p *testkit.Process, runs *sync.Map, started *atomic.Int64) {
	for ; ctx.Err() == nil && started.Load() < maxCrashRuns; <-time.After(10 * time.Millisecond) {
		request, _ := http.NewRequest(http.MethodPost, p.URL+"/v1/flows/orders/runs", nil)
		request.Header.Set("Authorization", "Bearer "+p.Key)
		response, err := testkit.Client.Do(request)
		if err != nil {
			continue
		}
		var run tarry.Run
		if json.NewDecoder(response.Body).Decode(&run) == nil && response.StatusCode == http.StatusCreated {
			runs.Store(run.ID, nil)
			started.Add(1)
		}
		_ = response.Body.Close()
	}
}

func checkCharges(t *testing.T, run tarry.Run, paid map[string]string) (unknown int) {
	var output struct {
		Seed    json.Number
		Charges []string
	}
	testkit.Same(t, json.Unmarshal(run.Output, &output), nil)
	testkit.Same(t, []int{len(run.Steps), len(output.Charges)}, []int{11, 2})
	for i, charge := range output.Charges {
		seed := paid[fmt.Sprint(run.ID, i+1)]
		if strings.HasPrefix(charge, "outcome unknown") {
			if unknown++; seed == "" {
				continue
			}
		} else {
			testkit.Same(t, charge, "paid")
		}
		testkit.Same(t, seed, output.Seed.String())
	}
	return unknown
}
