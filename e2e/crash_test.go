package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func TestTheCLIWaitsThroughAKill(t *testing.T) {
	eachProcess(t, func(t *testing.T, p *testkit.Process) {
		cli := startScript(t, p.ClientEnv(), "exec tarry wait --for alice,bob --timeout 1h --show-urls")
		alice, bob := cli.says(callbackURL), cli.says(callbackURL)
		p.Answer(alice, `{"from": "alice"}`).Is(200, "accepted")
		p.Kill()
		p.Start()
		p.Answer(bob, `{"from": "bob"}`).Is(200, "complete")
		result := testkit.Reply{T: t, Body: cli.exits(0)}.Wait()
		for _, party := range []string{"alice", "bob"} {
			testkit.Same(t, testkit.Decode[map[string]string](testkit.Reply{T: t, Body: string(result.Calls[party].Body)}), map[string]string{"from": party})
		}
	})
}

// The binary has no clock to move, so these waits are short and real.
func TestDeadlinesOutliveAKillAndAChangeOfZone(t *testing.T) {
	eachProcess(t, func(t *testing.T, p *testkit.Process) {
		receiver := testkit.NewReceiver(t)
		local := p.Create(`{"until": %q}`, time.Now().AddDate(1, 0, 0).Format("2006-01-02")+" 09:00")
		testkit.Same(t, local.DueAt.Hour(), 9)
		later := p.Create(`{"duration": "3s", "resume": {"url": %q}}`, receiver.URL)
		missed := p.Create(`{"duration": "500ms", "resume": {"url": %q}}`, receiver.URL)
		p.Kill()
		<-time.After(time.Until(missed.DueAt.Time))
		p.Env = append(p.Env, "TZ=Asia/Tokyo")
		p.Start()

		testkit.Eventually(t, "both timers fire", func() bool { return p.Metric("tarry_waits_waiting") == 1 })
		for _, before := range []tarry.Wait{missed, later} {
			after := p.Get(before.ID)
			testkit.Same(t, []any{after.Status, after.DueAt, after.ResumedAt.Before(before.DueAt.Time)}, []any{tarry.StatusComplete, before.DueAt, false})
		}
		testkit.Same(t, p.Get(local.ID).DueAt, local.DueAt)
	}, "TZ=America/Sao_Paulo")
}

func TestASignalStopsTheServerCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	eachProcess(t, func(t *testing.T, p *testkit.Process) {
		w := p.Create(`{}`)
		replies := make(chan testkit.Reply)
		go func() { replies <- p.Call("GET", "/v1/waits/"+w.ID+"?block=5m", "") }()
		testkit.Eventually(t, "the read blocks", func() bool { return p.Metric("tarry_reads_blocked") == 1 })
		testkit.Same(t, p.Stop(syscall.SIGTERM), 0)
		(<-replies).Is(200, `"status":"waiting"`)
		_, err := os.Stat(p.DataDir + "/tarry.db-wal")
		testkit.Same(t, os.IsNotExist(err), true)
	})
}

// acknowledged is what the server has promised about one wait.
type acknowledged struct {
	id        string
	bodies    map[string]string
	completes int
}

// answerWaits makes waits whose two callbacks race their timeout. It never
// retries, so all that it records was acknowledged at the first try.
func answerWaits(ctx context.Context, p *testkit.Process, resumeURL string, dice *rand.Rand, done *atomic.Int64) (promised []acknowledged) {
	once := []tarry.Option{tarry.WithRetryFor(0)}
	client := tarry.NewClient(p.URL, p.Key, once...)
	for try := 0; try < 100_000 && ctx.Err() == nil; try++ {
		w, err := client.CreateWait(ctx, tarry.WaitRequest{Callbacks: tarry.Names("a", "b"), Timeout: fmt.Sprint(1+dice.IntN(60), "ms"), Resume: &tarry.Target{URL: resumeURL}})
		if err != nil {
			<-time.After(5 * time.Millisecond)
			continue
		}
		record := acknowledged{id: w.ID, bodies: map[string]string{}}
		for _, party := range []string{"a", "a", "b", "b"} {
			body := fmt.Sprint(dice.Int64())
			receipt, err := tarry.Answer(ctx, w.CallbackURLs[party], json.RawMessage(body), once...)
			if err != nil || receipt.Status == tarry.ReceiptDuplicate {
				continue
			}
			if record.bodies[party] += body; receipt.Status == tarry.ReceiptComplete { // a second count would garble the body
				record.completes++
			}
		}
		promised = append(promised, record)
		done.Add(1)
	}
	return promised
}

func TestTwentyKillsUnderLoadLoseNothing(t *testing.T) {
	eachProcess(t, func(t *testing.T, p *testkit.Process) {
		receiver := testkit.NewReceiver(t)
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		var done atomic.Int64
		var load sync.WaitGroup
		promised := make([][]acknowledged, 16)
		for i := range promised {
			load.Go(func() { promised[i] = answerWaits(ctx, p, receiver.URL, rand.New(rand.NewPCG(1, uint64(i))), &done) })
		}
		dice := rand.New(rand.NewPCG(2, 0))
		for range 20 {
			target := done.Load() + 20 + dice.Int64N(60)
			testkit.Eventually(t, "the load gets going", func() bool { return done.Load() >= target })
			p.Kill()
			p.Start()
		}
		stop()
		load.Wait()
		testkit.Eventually(t, "every wait ends", func() bool { return p.Metric("tarry_waits_waiting") == 0 })
		testkit.Eventually(t, "every result arrives", func() bool { return p.Metric("tarry_deliveries_pending") == 0 })

		results := map[string]testkit.Received{}
		for _, got := range receiver.All() {
			id := testkit.Reply{T: t, Body: string(got.Body)}.Wait().ID
			if first, repeated := results[id]; repeated {
				testkit.Same(t, []string{string(got.Body), got.Header.Get("Webhook-Id")}, []string{string(first.Body), first.Header.Get("Webhook-Id")})
			}
			results[id] = got
		}
		endings := map[tarry.Status]int{}
		for _, records := range promised {
			for _, record := range records {
				endings[checkPromise(t, p, record, results[record.id])]++
			}
		}
		t.Logf("%d acknowledged waits %v, %d deliveries", done.Load(), endings, len(receiver.All()))
	})
}

func checkPromise(t *testing.T, p *testkit.Process, record acknowledged, result testkit.Received) tarry.Status {
	stored := p.Get(record.id)
	if result.Method != http.MethodPost {
		t.Fatalf("the result of %s never arrived", record.id)
	}
	delivered := testkit.Reply{T: t, Body: string(result.Body)}.Wait()
	delivered.Resume = stored.Resume
	testkit.Same(t, delivered, stored)
	for party, body := range record.bodies {
		testkit.Same(t, string(stored.Calls[party].Body), body)
	}
	complete := stored.Status == tarry.StatusComplete
	if record.completes > 1 || (record.completes == 1 && !complete) || complete != (stored.Received == 2) || (!complete && stored.ResumedAt.Before(stored.DueAt.Time)) {
		t.Fatalf("%d callers heard complete of %+v", record.completes, stored)
	}
	return stored.Status
}
