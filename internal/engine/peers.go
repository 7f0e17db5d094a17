package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
)

// What a node does only when it shares its store with others.
const (
	watchPollEvery = 250 * time.Millisecond
	watchPollSize  = 2000
	hintPause      = 10 * time.Millisecond
	maxHintsQueued = 8 * store.MaxHint
	relistenAfter  = time.Second
	evictEvery     = 2 * time.Second
)

func (e *Engine) joinPeers(ctx context.Context) {
	e.hints = make(chan ids.ID, maxHintsQueued)
	e.loops.Go(func() { e.sendHints(ctx) })
	e.loops.Go(func() {
		for e.store.Listen(ctx, e.watchers.wake) != nil && Pause(ctx, relistenAfter) {
			e.log.Debug("listening for other nodes again")
		}
	})
	e.loops.Go(func() {
		for Pause(ctx, watchPollEvery) {
			e.Report(ctx, e.pollWatched(ctx))
		}
	})
	e.loops.Go(func() {
		for Pause(ctx, evictEvery) {
			if evicted, _ := e.store.EvictStalled(ctx); evicted > 0 {
				e.log.Warn("ended the transaction of a stalled node, to free its locks")
			}
		}
	})
}

func (e *Engine) sendHints(ctx context.Context) {
	for {
		var ended []ids.ID
		select {
		case id := <-e.hints:
			ended = append(ended, id)
		case <-ctx.Done():
			return
		}
		for len(ended) < store.MaxHint && len(e.hints) > 0 {
			ended = append(ended, <-e.hints)
		}
		if e.store.Hint(ctx, ended) != nil || len(ended) < store.MaxHint {
			Pause(ctx, hintPause)
		}
	}
}

// pollWatched finds the endings that other nodes committed, hint or no hint.
func (e *Engine) pollWatched(ctx context.Context) error {
	for watched := range slices.Chunk(e.watchers.watched(), watchPollSize) {
		waiting, err := e.store.StillWaiting(ctx, watched)
		if err != nil {
			return err
		}
		slices.Sort(waiting)
		for _, id := range watched {
			if _, found := slices.BinarySearch(waiting, id); !found {
				e.watchers.wake(id)
			}
		}
	}
	return nil
}
