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

const maxBlockedReads = 50_000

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
	last    atomic.Value // how it ended, when that is known without a read
}

func (ws *watchers) join(id ids.ID) (*watch, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count >= maxBlockedReads {
		return nil, problem.New(http.StatusServiceUnavailable, "This server already holds its most blocking reads, %d. Try again, or use a resume target.", maxBlockedReads)
	}
	w := ws.byID[id]
	if w == nil || w.woken { // a run that has ended can be retried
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
	if w.readers--; w.readers == 0 && ws.byID[id] == w {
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
	return Block(ctx, e, id, longest, func() (*Result, bool, error) {
		result, err := e.Read(ctx, id, withCalls)
		return result, err == nil && result.Status.Ended(), err
	})
}

// Block returns what read finds once a wait or a run has ended, or the time is up.
func Block[T any](ctx context.Context, e *Engine, id ids.ID, longest time.Duration, read func() (found *T, ended bool, err error)) (*T, error) {
	if longest == 0 {
		found, _, err := read()
		return found, err
	}
	watch, err := e.watchers.join(id) // before the read, so that no ending slips between
	if err != nil {
		return nil, err
	}
	defer e.watchers.leave(id, watch)
	if found, ended, err := read(); err != nil || ended {
		return found, err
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
	found, _ := watch.last.Load().(*T)
	if found == nil {
		found, _, err = read()
	}
	if last, _ := watch.last.Load().(*T); err != nil && last != nil { // it was erased meanwhile
		return last, nil
	}
	return found, err
}

// Announce answers the reads that are blocked on a run. They get last, unless it is nil.
func Announce[T any](e *Engine, id ids.ID, last *T) {
	e.watchers.mu.Lock()
	if w := e.watchers.byID[id]; w != nil && !w.woken {
		w.last.Store(last)
	}
	e.watchers.mu.Unlock()
	e.ended(id)
}
