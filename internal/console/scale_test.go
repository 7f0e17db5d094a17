package console_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/wait"
)

// stocked is a server whose store has been filled, and things in it to look at.
type stocked struct {
	*operator
	places *strings.Replacer
}

// BenchmarkPages asks for each page from a store of a thousand waits and from
// one of a million, in turns, so that other load on the machine falls on both.
func BenchmarkPages(b *testing.B) {
	stores := []stocked{stock(b, 1000), stock(b, 1_000_000)}
	for _, page := range [][2]string{
		{"overview", ""}, {"waits", "waits"}, {"waits-deep", "waits?cursor=WAIT"}, {"waits-status", "waits?status=cancelled"},
		{"waits-label", "waits?label=team%3D3"}, {"waits-status-label", "waits?status=waiting&label=team%3D3"}, {"waits-flow", "waits?flow=review"},
		{"waits-given-up", "waits?resume=failed"}, {"waits-key", "waits?q=key-500"}, {"wait", "waits/WAIT"}, {"new-wait", "new-wait"},
		{"runs", "runs"}, {"run", "runs/RUN"}, {"flows", "flows"}, {"flow", "flows/review"}, {"editor", "flows/review/edit"},
	} {
		b.Run(page[0], func(b *testing.B) {
			var took [2][]time.Duration
			for b.Loop() {
				for i, s := range stores {
					began := time.Now()
					if reply := s.get(s.places.Replace(page[1])); reply.Status != 200 {
						b.Fatal(reply.Status, reply.Body)
					}
					took[i] = append(took[i], time.Since(began))
				}
			}
			small, large := medianMs(took[0]), medianMs(took[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small, "ms-thousand")
			b.ReportMetric(large, "ms-million")
			b.ReportMetric(large/small, "ratio")
		})
	}
}

func medianMs(took []time.Duration) float64 {
	slices.Sort(took)
	return took[len(took)/2].Seconds() * 1000
}

func stock(b *testing.B, size int) stocked {
	const runs = 60
	dataDir := b.TempDir()
	middle := fill(b, dataDir, size-runs)
	s := testkit.NewServer(b, func(c *server.Config) { c.DataDir = dataDir })
	s.PutFlow("review", review)
	var run string
	for range runs {
		run = s.StartRun("review", `{"title": "Spring"}`).ID
	}
	return stocked{signIn(s), strings.NewReplacer("WAIT", middle.Text(wait.IDPrefix), "RUN", run)}
}

// fill parks keyed, labelled waits, of which a third are due within a day and a third have ended.
func fill(b *testing.B, dataDir string, size int) (middle ids.ID) {
	db, err := store.Open(b.Context(), store.Options{DataDir: dataDir})
	testkit.Same(b, err, nil)
	log := slog.New(slog.DiscardHandler)
	e := engine.New(db, 24*time.Hour, metrics.New(db, log), log)
	e.Start(noOutbox{}, nil)
	defer db.Close()
	defer e.Stop()

	plans := make([]*wait.Plan, 30)
	for i := range plans {
		request := fmt.Sprintf(`{"callbacks": ["alice", "bob"], "timeout": %q, "labels": {"team": "%d"}}`, []string{"20h", "30d", "30d"}[i%3], i%10)
		plans[i], err = wait.Parse([]byte(request), time.Now())
		testkit.Same(b, err, nil)
	}
	for from := 0; from < size; from += 2000 {
		var commands []*engine.Command
		for i := from; i < min(from+2000, size); i++ {
			plan := *plans[i%len(plans)]
			plan.Key = fmt.Sprint("key-", i)
			commands = append(commands, &engine.Command{Lock: func(*store.Locks) {}, Apply: func(tx *engine.Tx) (err error) {
				id := tx.Park(tx.NewID(), &plan).ID
				if i == size/2 {
					middle = id
				}
				if i%3 == 2 {
					_, err = tx.Apply(id, wait.Cancel{})
				}
				return err
			}})
		}
		testkit.Same(b, errors.Join(e.DoAll(b.Context(), commands)...), nil)
	}
	return middle
}

// noOutbox serves waits that deliver nothing.
type noOutbox struct{}

func (noOutbox) Offer([]*store.Delivery)        {}
func (noOutbox) Queued([]*store.Delivery, bool) {}
