package engine

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
)

const (
	maxBlockedReads = 50_000
	watchPollEvery  = 250 * time.Millisecond
	watchPollSize   = 2000
)

// watchers are the reads that are blocked on this node.
type watchers struct {
	mu       sync.Mutex
	byID     map[ids.ID]*watch
	count    int
	draining chan struct{}
}

type watch struct {
	ended   chan struct{}
	woken   bool
	readers int
	last    atomic.Pointer[Result] // set by Clear
}

func (ws *watchers) join(id ids.ID) (*watch, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count >= maxBlockedReads {
		return nil, problem.New(http.StatusServiceUnavailable, "This server already holds its most blocking reads, %d. Try again, or use a resume target.", maxBlockedReads)
	}
	w := ws.byID[id]
	if w == nil {
		w = &watch{ended: make(chan struct{})}
		ws.byID[id] = w
	}
	w.readers++
	ws.count++
	return w, nil
}

func (ws *watchers) leave(id ids.ID, w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count--
	if w.readers--; w.readers == 0 {
		delete(ws.byID, id)
	}
}

func (ws *watchers) wake(id ids.ID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byID[id]; w != nil && !w.woken {
		w.woken = true
		close(w.ended)
	}
}

func (ws *watchers) watched() []ids.ID {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Keys(ws.byID))
}

// Drain answers every blocked read now, so that the server can stop.
func (e *Engine) Drain() { close(e.watchers.draining) }

// Await is Read, once the wait has ended or the time is up.
func (e *Engine) Await(ctx context.Context, id ids.ID, longest time.Duration, withCalls bool) (*Result, error) {
	if longest == 0 {
		return e.Read(ctx, id, withCalls)
	}
	watch, err := e.watchers.join(id) // before the read, so that no ending slips between
	if err != nil {
		return nil, err
	}
	defer e.watchers.leave(id, watch)
	if result, err := e.Read(ctx, id, withCalls); err != nil || result.Status.Ended() {
		return result, err
	}
	e.metrics.BlockedReads.Inc()
	defer e.metrics.BlockedReads.Dec()
	select {
	case <-watch.ended:
	case <-time.After(longest):
	case <-e.watchers.draining:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result, err := e.Read(ctx, id, withCalls)
	if last := watch.last.Load(); last != nil {
		return last, nil
	}
	return result, err
}

// pollWatched finds the endings that other nodes committed.
func (e *Engine) pollWatched(ctx context.Context) {
	for {
		select {
		case <-time.After(watchPollEvery):
		case <-ctx.Done():
			return
		}
		for watched := range slices.Chunk(e.watchers.watched(), watchPollSize) {
			waiting, err := e.store.StillWaiting(ctx, watched)
			if err != nil {
				e.Report(ctx, err)
				break
			}
			slices.Sort(waiting)
			for _, id := range watched {
				if _, found := slices.BinarySearch(waiting, id); !found {
					e.watchers.wake(id)
				}
			}
		}
	}
}
