package engine

import (
	"context"
	"errors"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Runner is what steps runs, as the committer sees it.
type Runner interface {
	// Woken says that these runs have new wake-ups on disk. It must not block.
	Woken([]Woken)
}

// Woken is a run and one of its wake-ups.
type Woken struct {
	Run ids.ID
	store.Wake
}

// Wake leaves a run something to hear.
func (tx *Tx) Wake(run ids.ID, wake *flow.Wake) {
	tx.woken = append(tx.woken, Woken{run, tx.AddWake(run, wake)})
}

type runRead struct {
	job
	id        ids.ID
	withWakes bool
	run       *store.Run
}

func (*runRead) size() int { return 0 } // a store.Run is small

func (e *Engine) readRuns(batch []*runRead) error {
	list, withWakes := make([]ids.ID, len(batch)), make([]ids.ID, 0, len(batch))
	for i, r := range batch {
		if list[i] = r.id; r.withWakes {
			withWakes = append(withWakes, r.id)
		}
	}
	runs, err := e.store.Runs(context.Background(), list, list, withWakes)
	for _, r := range batch {
		r.run = runs[r.id]
	}
	return err
}

// ReadRun returns a run, which others may share, or store.ErrNotFound.
func (e *Engine) ReadRun(ctx context.Context, id ids.ID, withWakes bool) (*store.Run, error) {
	r := &runRead{id: id, withWakes: withWakes}
	if err := e.runReads.submit(ctx, r); err != nil {
		return nil, err
	}
	if r.run == nil {
		return nil, store.ErrNotFound
	}
	return r.run, nil
}

func (e *Engine) purgeRuns(ctx context.Context, idleSince wait.Instant) (purged int, err error) {
	runs, err := e.store.HideIdleRuns(ctx, idleSince, maxBatchJobs)
	if err != nil || runs == nil {
		return 0, err
	}
	for {
		waits, err := e.store.WaitsOfRuns(ctx, runs, maxBatchJobs)
		if err != nil {
			return 0, err
		}
		if waits == nil {
			return len(runs), e.store.EraseRuns(ctx, runs)
		}
		commands := make([]*Command, len(waits))
		for i, owned := range waits {
			commands[i] = &Command{Bytes: owned.Bytes, Lock: lockWait(owned.ID), Apply: func(tx *Tx) error {
				if _, err := tx.Wait(owned.ID); !errors.Is(err, store.ErrNotFound) {
					tx.Erase(owned.ID)
					e.specs.remove(owned.ID)
				}
				return nil
			}}
		}
		if err := errors.Join(e.DoAll(ctx, commands)...); err != nil {
			return 0, err
		}
	}
}
