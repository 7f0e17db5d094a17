package runner

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/courier"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) *store.Store {
	db := must(store.Open(t.Context(), store.Options{DataDir: t.TempDir()}))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

type onWoken func([]engine.Woken)

func (hear onWoken) Woken(runs []engine.Woken) { hear(runs) }

// newRunner has no workers, so that a test can put their work where it likes.
func newRunner(t *testing.T, db *store.Store, hear onWoken) *Runner {
	log := slog.New(slog.DiscardHandler)
	measures := metrics.New(db, log)
	e := engine.New(db, time.Hour, measures, log)
	sender := courier.New(courier.Parts{Store: db, Engine: e, Metrics: measures, Log: log})
	e.Start(sender, hear)
	t.Cleanup(e.Stop)
	return New(Parts{Store: db, Engine: e, Courier: sender, Metrics: measures, Log: log})
}

func TestARunThatEndsBeforeItsStartIsAnsweredBlocksNoRead(t *testing.T) {
	db := newStore(t)
	// The worker needs a committer of its own, as it is heard from inside the start's.
	worker := newRunner(t, db, func([]engine.Woken) {})
	r := newRunner(t, db, func(runs []engine.Woken) {
		if _, _, err := worker.advance(t.Context(), runs[0].Run, &runs[0].Wake); err != nil {
			t.Error(err)
		}
	})
	worker.recent = r.recent
	must(r.PutFlow(t.Context(), "past", []byte(`steps: [{id: hold, wait: {until: 2020-01-01}}]`)))
	id := must(r.Trigger(t.Context(), "past", flow.Start{}))

	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	if run, err := r.Await(ctx, id, time.Hour, false); err != nil || run.Status != tarry.RunComplete {
		t.Fatalf("got %+v, %v", run, err)
	}
}
