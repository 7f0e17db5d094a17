// Package runner keeps flows and advances their runs.
//
// A run is stepped outside any transaction. Its changes are then committed
// whole if the run is still as it was read, and are otherwise computed again.
// All that a run has to do is a wake-up on disk, so any node can take it on.
package runner

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/tarry/tarry/internal/alarm"
	"github.com/tarry/tarry/internal/courier"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	workers   = 256  // they mostly wait for commits, which they share
	maxQueued = 8192 // a sweep finds the runs that did not fit

	sweepEvery = 500 * time.Millisecond
	// On a shared store, the node that committed a wake-up gets this long to act on it.
	headStart   = time.Second
	setAsideFor = time.Minute
)

// Parts are what a Runner works with.
type Parts struct {
	Store   *store.Store
	Engine  *engine.Engine
	Courier *courier.Courier
	Links   *links.Minter
	Metrics *metrics.Set
	Log     *slog.Logger
}

// Runner is the one way to the flows and runs of a store.
type Runner struct {
	Parts
	flows   *flowCache
	dryRuns chan struct{}
	turns   turns

	queue chan ids.ID
	sweep *alarm.Alarm

	mu       sync.Mutex
	awake    map[ids.ID]bool // queued or being advanced; true if it must be looked at again
	setAside map[ids.ID]wait.Instant
	overflow bool

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// New returns a runner that advances nothing until Run.
func New(parts Parts) *Runner {
	return &Runner{
		Parts: parts, flows: newFlowCache(), dryRuns: make(chan struct{}, maxDryRuns), turns: turns{byRun: map[ids.ID]*turn{}},
		queue: make(chan ids.ID, maxQueued), sweep: alarm.New(parts.Store.Now),
		awake: map[ids.ID]bool{}, setAside: map[ids.ID]wait.Instant{},
	}
}

// Run advances runs in the background until Stop.
func (r *Runner) Run() {
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.loops.Go(func() { r.runSweeps(ctx) })
	for range workers {
		r.loops.Go(func() { r.work(ctx) })
	}
}

// Stop leaves whatever is not committed for the next start.
func (r *Runner) Stop() {
	r.stop()
	r.loops.Wait()
}

// Wake makes the runner look at the clock again.
func (r *Runner) Wake() { r.sweep.Lower(0) }

// Woken implements engine.Runner.
func (r *Runner) Woken(runs []ids.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range runs {
		r.enqueue(id)
	}
}

func (r *Runner) enqueue(id ids.ID) {
	if _, known := r.awake[id]; known {
		r.awake[id] = true
		return
	}
	select {
	case r.queue <- id:
		r.awake[id] = true
	default:
		r.overflow = true
	}
}

// work gives a run one step at a time, so that a long one takes turns with the others.
func (r *Runner) work(ctx context.Context) {
	for {
		var id ids.ID
		select {
		case id = <-r.queue:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		r.awake[id] = false
		r.mu.Unlock()

		more, _, err := r.advance(ctx, id)
		damaged := err != nil && ctx.Err() == nil && r.Engine.Explain(err).Status != http.StatusServiceUnavailable

		r.mu.Lock()
		again := err == nil && (more || r.awake[id])
		if delete(r.awake, id); again {
			r.enqueue(id)
		} else if damaged && len(r.setAside) < maxQueued {
			r.Log.Error("a run is set aside, and will be tried again", "run", id.Text(flow.IDPrefix), "in", setAsideFor.String())
			r.setAside[id] = r.Store.Now().Add(setAsideFor)
		}
		if r.overflow && len(r.queue) == 0 {
			r.overflow = false
			r.Wake()
		}
		r.mu.Unlock()
	}
}

// runSweeps finds the wake-ups that no commit on this node has announced.
func (r *Runner) runSweeps(ctx context.Context) {
	for after := ids.ID(0); r.sweep.Sleep(ctx, wait.Never); {
		now := r.Store.Now()
		r.sweep.Reset(now.Add(sweepEvery))
		woken, err := r.Store.WokenRuns(ctx, after, maxQueued/2)
		r.Engine.Report(ctx, err)

		r.mu.Lock()
		maps.DeleteFunc(r.setAside, func(_ ids.ID, until wait.Instant) bool { return until <= now })
		for _, run := range woken {
			_, known := r.awake[run.ID]
			fresh := r.Store.Shared() && now.Time().Sub(run.Oldest.Time()).Abs() < headStart
			if !known && !fresh && r.setAside[run.ID] == 0 {
				r.enqueue(run.ID)
			}
		}
		if after = 0; len(woken) == maxQueued/2 {
			after, r.overflow = woken[len(woken)-1].ID, true
		}
		r.mu.Unlock()
	}
}

// turns lets one goroutine at a time step a run on this node. Otherwise a
// cancel could keep losing to a run that is busy.
type turns struct {
	mu    sync.Mutex
	byRun map[ids.ID]*turn
}

type turn struct {
	sync.Mutex
	takers int
}

func (ts *turns) take(id ids.ID) (done func()) {
	ts.mu.Lock()
	t := ts.byRun[id]
	if t == nil {
		t = new(turn)
		ts.byRun[id] = t
	}
	t.takers++
	ts.mu.Unlock()
	t.Lock()
	return func() {
		t.Unlock()
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t.takers--; t.takers == 0 {
			delete(ts.byRun, id)
		}
	}
}
