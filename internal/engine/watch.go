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
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	maxBlockedReads = 50_000
	maxHeldBytes    = 2 << 10 // of a wait that a blocked read keeps in memory
)

// watchers are the reads that are blocked on this node.
type watchers struct {
	mu       sync.Mutex
	byID     map[ids.ID]*watch
	blocked  atomic.Int64
	draining chan struct{}
}

type watch struct {
	ended   chan struct{}
	woken   bool
	readers int
	ending  any                    // what the commit knew, if it was this node's; set before ended is closed
	erased  atomic.Pointer[Result] // the last state of a wait that is being cleared
}

func (ws *watchers) join(id ids.ID) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byID[id]
	if w == nil || w.woken { // a run that has ended can be retried
		w = &watch{ended: make(chan struct{})}
		ws.byID[id] = w
	}
	w.readers++
	return w
}

func (ws *watchers) leave(id ids.ID, w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.readers--; w.readers == 0 && ws.byID[id] == w {
		delete(ws.byID, id)
	}
}

func (ws *watchers) wake(id ids.ID) { ws.tell(id, nil) }

func (ws *watchers) tell(id ids.ID, ending any) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.byID[id]; w != nil && !w.woken {
		w.woken, w.ending = true, ending
		close(w.ended)
	}
}

func (ws *watchers) watched() []ids.ID {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Keys(ws.byID))
}

// Announce answers the reads that are blocked on a wait or a run, here and on other nodes.
func (e *Engine) Announce(id ids.ID, ending any) {
	e.watchers.tell(id, ending)
	select {
	case e.hints <- id:
	default: // there are no other nodes, or their polling will find it
	}
}

// Drain answers every blocked read now, so that the server can stop.
func (e *Engine) Drain() { close(e.watchers.draining) }

// Await is Read, once the wait has ended or the time is up.
func (e *Engine) Await(ctx context.Context, id ids.ID, longest time.Duration, withCalls bool) (*Result, error) {
	var before *Result
	return Block(ctx, e, id, longest, func(ending any) (*Result, bool, error) {
		if step, ok := ending.(*wait.Step); ok && before != nil {
			if after := before.after(step); after != nil {
				return after, true, nil
			}
		}
		result, err := e.Read(ctx, id, withCalls)
		if err == nil && result.Bytes <= maxHeldBytes {
			before = result
		}
		return result, err == nil && result.Status.Ended(), err
	})
}

// after spares a read when one step is all that a result has missed, and else returns nil.
func (r *Result) after(step *wait.Step) *Result {
	row := store.Row{Notify: r.row.Notify, Resume: r.row.Resume, Data: r.row.Data, Calls: slices.Clip(r.row.Calls)}
	if step.Call != nil {
		row.Calls = append(row.Calls, *step.Call)
		slices.SortFunc(row.Calls, func(a, b wait.StoredCall) int { return a.Place - b.Place })
	}
	if len(row.Calls) != step.Received() || step.Bytes > callPageBytes {
		return nil
	}
	return r.engine.result(wait.Summary{State: step.State, Spec: r.Spec, Key: r.Key}, &row)
}

// Block returns what read finds once a wait or a run has ended, or the time is
// up. The second read gets what the ending was announced with, or nil.
func Block[T any](ctx context.Context, e *Engine, id ids.ID, longest time.Duration, read func(ending any) (found *T, ended bool, err error)) (*T, error) {
	if longest == 0 {
		found, _, err := read(nil)
		return found, err
	}
	defer e.watchers.blocked.Add(-1)
	if e.watchers.blocked.Add(1) > maxBlockedReads {
		return nil, problem.New(http.StatusServiceUnavailable, "This server already holds its most blocking reads, %d. Try again, or use a resume target.", maxBlockedReads)
	}
	watch := e.watchers.join(id) // before the read, so that no ending slips between
	defer e.watchers.leave(id, watch)
	if found, ended, err := read(nil); err != nil || ended {
		return found, err
	}
	e.metrics.BlockedReads.Inc()
	defer e.metrics.BlockedReads.Dec()
	var ending any
	select {
	case <-watch.ended:
		ending = watch.ending
	case <-time.After(longest):
	case <-e.watchers.draining:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	found, _, err := read(ending)
	if last, _ := any(watch.erased.Load()).(*T); err != nil && last != nil {
		return last, nil
	}
	return found, err
}
