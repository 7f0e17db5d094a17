package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const purgeEvery = time.Second

// runRetention erases ended waits and runs in batches that take turns with other work.
func (e *Engine) runRetention(ctx context.Context) {
	aside, pruneAt := setAside{}, e.Now().Add(time.Minute)
	for e.purgeAlarm.Sleep(ctx, wait.Never) {
		now := e.Now()
		e.purgeAlarm.Reset(now.Add(purgeEvery))
		aside.forgetOld(now)
		idleSince := now.Add(-e.retention)
		runs, err := e.purgeRuns(ctx, idleSince)
		if e.Report(ctx, err); e.purge(ctx, idleSince, aside)+runs > maxBatchJobs/2 {
			e.purgeAlarm.Lower(now)
		}
		if now >= pruneAt {
			pruneAt = now.Add(time.Hour)
			e.Report(ctx, e.store.PruneEndings(ctx))
		}
	}
}

func (e *Engine) purge(ctx context.Context, idleSince wait.Instant, aside setAside) (purged int) {
	idle, err := e.store.Idle(ctx, idleSince, maxBatchJobs+len(aside))
	if err != nil {
		e.Report(ctx, err)
		return 0
	}
	idle = slices.DeleteFunc(idle, func(w store.Sized) bool { return aside.has(w.ID) })
	commands := make([]*Command, len(idle))
	for i, candidate := range idle {
		commands[i] = &Command{
			Bytes: candidate.Bytes,
			Lock:  lockWait(candidate.ID), PassOver: true,
			Apply: func(tx *Tx) error {
				state, err := tx.Wait(candidate.ID)
				if err == nil && state.IdleSince() <= tx.Now.Add(-e.retention) {
					tx.Erase(candidate.ID)
					e.specs.remove(candidate.ID)
				}
				return err
			},
		}
	}
	for i, err := range e.DoAll(ctx, commands) {
		if err == nil {
			purged++
		} else if !errors.Is(err, store.ErrNotFound) {
			e.judge(ctx, aside, idle[i].ID, err)
		}
	}
	return purged
}
