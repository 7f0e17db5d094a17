package server_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
)

// startNodes starts them at once, so that they also migrate at once.
func startNodes(t testing.TB, url string, count int, options ...testkit.Option) []*testkit.Server {
	nodes := make([]*testkit.Server, count)
	atOnce(count, func(i int) { nodes[i] = testkit.NewServer(t, append(slices.Clip(options), testkit.OnPostgres(url))...) })
	if slices.Contains(nodes, nil) {
		t.FailNow()
	}
	return nodes
}

func eachCluster(t *testing.T, test func(t *testing.T, nodes []*testkit.Server)) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"direct": testkit.PostgresURL, "pgbouncer": testkit.PooledURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startNodes(t, url(t), 3))
		})
	}
}

func on(node *testkit.Server, callbackURL string) string {
	return node.URL + "/c/" + token(callbackURL)
}

func TestNodesEndEachWaitOnce(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes []*testkit.Server) {
		owner := testkit.NewReceiver(t)
		for round := range 10 {
			created := make([]tarry.Wait, len(nodes))
			atOnce(len(nodes), func(i int) {
				created[i] = nodes[i].Call("POST", "/v1/waits", fmt.Sprintf(`{"idempotencyKey": "%d", "callbacks": %s, "resume": {"url": %q}}`, round, names(10, "p%d"), owner.URL)).Wait()
			})
			testkit.Same(t, []string{created[1].ID, created[2].ID}, []string{created[0].ID, created[0].ID})
			counts := countReceipts(30, func(i int) testkit.Reply {
				return nodes[0].Answer(on(nodes[i%3], created[0].CallbackURLs[fmt.Sprint("p", i/3)]), `{}`)
			})
			testkit.Same(t, counts, map[tarry.ReceiptStatus]int{"accepted": 9, "complete": 1, "duplicate": 20})
		}
		awaitEmptyOutbox(nodes[0])
		testkit.Same(t, len(owner.All()), 10)
	})
}

func TestAnyNodeServesAnyRequest(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes []*testkit.Server) {
		a, b, c := nodes[0], nodes[1], nodes[2]
		w := a.Create(`{"labels": {"a": "b"}}`)
		replies := blockedRead(b, w.ID)
		c.Answer(on(c, w.CallbackURL), `1`).Is(200)
		testkit.Same(t, (<-replies).Is(200).Wait().Status, tarry.StatusComplete)
		testkit.Same(t, listedIDs(b, "label=a=b&status=complete"), []string{w.ID})
		b.Call("DELETE", "/v1/waits/"+w.ID, "").Is(200)
		a.Answer(w.CallbackURL, `1`).Is(404)

		const file = `steps: [{id: gate, wait: {}}, {id: out, set: %d}]`
		a.PutFlow("f", file, 1)
		old := b.StartRun("f", `null`)
		a.PutFlow("f", file, 2)
		testkit.Same(t, b.StartRun("f", `null`).Version, 2)
		c.Answer(on(c, old.Steps[0].CallbackURL), ``).Is(200)
		completes(t, a.AwaitRun(old.ID), `1`)
		c.Call("DELETE", "/v1/flows/f", "").Is(200)
		b.Call("POST", "/v1/flows/f/runs", "").Is(404)
	})
}

func TestOthersTakeOverTheWorkOfANodeThatIsGone(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes []*testkit.Server) {
		receiver := testkit.NewReceiver(t)
		nodes[0].PutFlow("f", `steps: [{id: pause, wait: {duration: 1m}}, {id: tell, http: {url: %q}}]`, receiver.URL)
		run, w := nodes[0].StartRun("f", `null`), nodes[0].Create(`{"duration": "1m", "resume": {"url": %q}}`, receiver.URL)
		nodes[0].Stop()
		nodes[1].Stop()
		nodes[2].Advance(time.Minute)
		awaitTimer(nodes[2], 0)
		awaitResume(nodes[2], w.ID, tarry.ResumeDelivered)
		testkit.Same(t, nodes[2].AwaitRun(run.ID).Status, tarry.RunComplete)
	})
}

func TestAnEndingIsHintedToOtherNodes(t *testing.T) {
	t.Parallel()
	url := testkit.PostgresURL(t)
	s := testkit.NewServer(t, testkit.OnPostgres(url))
	other, err := store.Open(t.Context(), store.Options{PostgresURL: url})
	testkit.Same(t, err, nil)
	defer other.Close()
	var heard sync.Map
	go func() { _ = other.Listen(t.Context(), func(id ids.ID) { heard.Store(id.Text("wait_"), nil) }) }()
	var ended []string
	testkit.Eventually(t, "a hint is heard", func() bool { // the first may come before it listens
		ended = append(ended, s.Create(`{"until": "2020-01-01"}`).ID)
		return slices.ContainsFunc(ended, func(id string) bool { _, ok := heard.Load(id); return ok })
	})
}

func TestAFrozenNodeHoldsUpOnlyItsOwnRowsAndNotForLong(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.OnPostgres(testkit.PostgresURL(t)))
	held := s.Create(`{}`)
	frozen, err := s.SQL().Begin()
	testkit.Same(t, err, nil)
	_, err = frozen.Exec(`SET LOCAL application_name = 'tarry commit'; UPDATE waits SET status = 4, ended_at = 1;
		SELECT pg_advisory_xact_lock(hashtextextended('k', 0))`)
	testkit.Same(t, err, nil)

	receipts := make(chan testkit.Reply, 1)
	go func() { receipts <- s.Answer(held.CallbackURL, `1`) }()
	created := make(chan testkit.Reply, 1)
	go func() { created <- s.Call("POST", "/v1/waits", `{"idempotencyKey": "k"}`) }()
	for range 20 {
		s.Answer(s.Create(`{}`).CallbackURL, `1`).Is(200)
	}
	testkit.Same(t, len(receipts)+len(created), 0)
	(<-created).Is(201)
	(<-receipts).Is(200, `"status":"complete"`)
	testkit.Same(t, frozen.Commit() != nil, true)
}

func TestNodesDoNotDeadlockOverAFailingReceiver(t *testing.T) {
	t.Parallel()
	nodes, receiver := startNodes(t, testkit.PostgresURL(t), 2), testkit.NewReceiver(t)
	receiver.Reply(503, "")
	inTurns(300, 32, func(i int) {
		w := nodes[i%2].Create(`{"callbacks": ["a", "b", "c"], "quorum": 1, "notify": {"url": %q, "each": true}}`, receiver.URL)
		nodes[0].Answer(on(nodes[i/2%2], w.CallbackURLs["a"]), ``).Is(200)
	})
	awaitEmptyOutbox(nodes[0])
	nodes[0].Stop()
	nodes[1].Stop()
	var deadlocks int
	testkit.Same(t, nodes[0].SQL().QueryRow(`SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()`).Scan(&deadlocks), nil)
	testkit.Same(t, deadlocks, 0)
}

// BenchmarkAcrossNodes reports the worst delays that a second node adds.
func BenchmarkAcrossNodes(b *testing.B) {
	ownClock := func(c *server.Config) { c.Clock = nil }
	for name, url := range map[string]func(testing.TB) string{"direct": testkit.PostgresURL, "pgbouncer": testkit.PooledURL} {
		b.Run(name, func(b *testing.B) {
			nodes := startNodes(b, url(b), 2, ownClock)
			var toRead, timerLate time.Duration
			for b.Loop() {
				w := nodes[0].Create(`{}`)
				replies, started := blockedRead(nodes[1], w.ID), time.Now()
				nodes[0].Answer(w.CallbackURL, `1`).Is(200)
				<-replies
				toRead = max(toRead, time.Since(started))

				timer := nodes[0].Create(`{"duration": "50ms"}`)
				nodes[0].Stop()
				awaitTimer(nodes[1], 0)
				timerLate = max(timerLate, nodes[1].Get(timer.ID).ResumedAt.Sub(timer.DueAt.Time))
				nodes[0].Start()
			}
			b.ReportMetric(toRead.Seconds()*1000, "worst-ms-to-blocked-read")
			b.ReportMetric(timerLate.Seconds()*1000, "worst-ms-late-of-orphaned-timer")
		})
	}
}
