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
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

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
	recent  *lru.Cache[ids.ID, *loaded]
	dryRuns chan struct{}
	turns   turns

	queue chan ids.ID
	sweep *alarm.Alarm

	mu       sync.Mutex
	awake    map[ids.ID]news // queued or being advanced
	setAside map[ids.ID]wait.Instant
	overflow bool

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// news is what has come for a run since it was last looked at.
type news struct {
	any  bool
	only *store.Wake // if it is one small wake-up
}

// New returns a runner that advances nothing until Run.
func New(parts Parts) *Runner {
	recent, _ := lru.New[ids.ID, *loaded](recentRunsKept)
	return &Runner{
		Parts: parts, recent: recent, flows: newFlowCache(), dryRuns: make(chan struct{}, maxDryRuns), turns: turns{byRun: map[ids.ID]*turn{}},
		queue: make(chan ids.ID, maxQueued), sweep: alarm.New(parts.Store.Now),
		awake: map[ids.ID]news{}, setAside: map[ids.ID]wait.Instant{},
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
func (r *Runner) Woken(runs []engine.Woken) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, woken := range runs {
		if len(woken.Payload) <= recentRunBytes && r.recent.Contains(woken.Run) {
			r.enqueue(woken.Run, news{true, &woken.Wake})
		} else {
			r.enqueue(woken.Run, news{any: true})
		}
	}
}

func (r *Runner) enqueue(id ids.ID, latest news) {
	if earlier, known := r.awake[id]; known {
		if earlier.any {
			latest.only = nil
		}
		r.awake[id] = latest
		return
	}
	select {
	case r.queue <- id:
		r.awake[id] = latest
	default:
		r.overflow = true
		r.recent.Remove(id) // or its next wake-up would be heard alone, ahead of this one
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
		only := r.awake[id].only
		r.awake[id] = news{}
		r.mu.Unlock()

		more, _, err := r.advance(ctx, id, only)
		if err != nil {
			r.recent.Remove(id) // as in enqueue: its wake-ups are left on disk
		}
		damaged := err != nil && ctx.Err() == nil && r.Engine.Explain(err).Status != http.StatusServiceUnavailable

		r.mu.Lock()
		next := r.awake[id]
		if more {
			next = news{any: true}
		}
		if delete(r.awake, id); err == nil && next.any {
			r.enqueue(id, next)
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
		for _, i := range rand.Perm(len(woken)) { // so that nodes which share a backlog take different runs
			run := woken[i]
			_, known := r.awake[run.ID]
			fresh := r.Store.Shared() && now.Time().Sub(run.Oldest.Time()).Abs() < headStart
			if !known && !fresh && r.setAside[run.ID] == 0 {
				r.enqueue(run.ID, news{any: true})
			}
		}
		if after = 0; len(woken) == maxQueued/2 {
			after, r.overflow = woken[len(woken)-1].ID, true
		}
		r.mu.Unlock()
	}
}
