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
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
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

func TestAWakeUpThatFoundTheQueueFullIsNotOvertaken(t *testing.T) {
	var r *Runner
	r = newRunner(t, newStore(t), func(runs []engine.Woken) { r.Woken(runs) })
	must(r.PutFlow(t.Context(), "race", []byte(`steps: [{id: race, parallel: {join: first, branches: {
  veto: [{id: first, wait: {}}], window: [{id: second, wait: {}, on: {cancelled: continue}}]}}}]`)))
	run := must(r.Read(t.Context(), must(r.Trigger(t.Context(), "race", flow.Start{})), false))
	cancel := func(step tarry.RunStep) {
		id, _ := ids.Parse(wait.IDPrefix, step.WaitID)
		err := r.Engine.Do(t.Context(), &engine.Command{
			Lock: func(locks *store.Locks) { locks.Waits = append(locks.Waits, id) },
			Apply: func(tx *engine.Tx) error {
				_, err := tx.Apply(id, wait.Cancel{})
				return err
			},
		})
		if err != nil {
			t.Fatal(err)
		}
	}

	for range maxQueued {
		r.queue <- 0
	}
	cancel(run.Steps[1])
	for range maxQueued {
		<-r.queue
	}
	cancel(run.Steps[2])
	id := <-r.queue
	if _, _, err := r.advance(t.Context(), id, r.awake[id].only); err != nil {
		t.Fatal(err)
	}
	if run = must(r.Read(t.Context(), id, false)); run.FailedBy == nil || run.FailedBy.Step != "first" {
		t.Errorf("the run is %s, though the wait that ended first fails it", run.Status)
	}
}
