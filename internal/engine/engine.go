// Package engine runs the rules of a wait against the store: commands with
// group commit, reads, timers, blocking reads and retention. Every interface
// of the server calls these operations, and has no rules of its own.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/alarm"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Engine is the one way to the waits of a store.
type Engine struct {
	store     *store.Store
	metrics   *metrics.Set
	log       *slog.Logger
	retention time.Duration
	outbox    Outbox
	runner    Runner

	commands *batcher[*Command]
	reads    *batcher[*read]
	runReads *batcher[*runRead]
	specs    *specCache
	recent   recentWaits
	payloads *semaphore.Weighted
	pages    *semaphore.Weighted
	watchers watchers
	hints    chan ids.ID // nil on a store that is not shared

	timerAlarm, purgeAlarm *alarm.Alarm
	lastOutageLog          atomic.Int64

	stopLoops context.CancelFunc
	loops     sync.WaitGroup
}

// New returns an engine that takes commands. Start sets its timers going.
func New(db *store.Store, retention time.Duration, measures *metrics.Set, log *slog.Logger) *Engine {
	e := &Engine{
		store: db, metrics: measures, log: log, retention: retention,
		specs: newSpecCache(), recent: newRecentWaits(db), payloads: semaphore.NewWeighted(payloadBudgetBytes), pages: semaphore.NewWeighted(pageBudgetBytes),
		watchers:   watchers{byID: map[ids.ID]*watch{}, draining: make(chan struct{})},
		timerAlarm: alarm.New(db.Now), purgeAlarm: alarm.New(db.Now),
	}
	e.commands, e.reads, e.runReads = newBatcher(e.commit), newBatcher(e.readRows), newBatcher(e.readRuns)
	return e
}

// Start runs the background work until Stop.
func (e *Engine) Start(outbox Outbox, runner Runner) {
	ctx, stop := context.WithCancel(context.Background())
	e.outbox, e.runner, e.stopLoops = outbox, runner, stop
	if e.store.Shared() {
		e.joinPeers(ctx)
	}
	e.loops.Go(func() { e.runTimers(ctx) })
	e.loops.Go(func() { e.runRetention(ctx) })
}

// Stop ends the background work, and finishes the batches that have begun.
func (e *Engine) Stop() {
	e.stopLoops()
	e.loops.Wait()
	e.commands.stop()
	e.reads.stop()
	e.runReads.stop()
}

// Wake makes the background work look at the clock again.
func (e *Engine) Wake() {
	e.timerAlarm.Lower(0)
	e.purgeAlarm.Lower(0)
}

// Now estimates the database's clock.
func (e *Engine) Now() wait.Instant { return e.store.Now() }

// Explain turns any error into what a caller may see, and logs what it hides.
func (e *Engine) Explain(err error) *tarry.Problem {
	if p, ok := errors.AsType[*tarry.Problem](err); ok {
		return p
	}
	if damage, ok := errors.AsType[*store.DamagedError](err); ok {
		e.metrics.Damaged.Inc()
		if damage.IsRun {
			e.log.Error("a stored run is damaged", "run", damage.ID.Text(wait.RunPrefix), "cause", damage.Cause.Error())
			return problem.New(http.StatusInternalServerError, "The stored record of this run is damaged: %v. Restore it from a backup.", damage.Cause)
		}
		e.log.Error("a stored wait is damaged", "wait", damage.ID.Text(wait.IDPrefix), "cause", damage.Cause.Error())
		return problem.New(http.StatusInternalServerError, "The stored record of this wait is damaged: %v. Restore it from a backup, or clear it with force=true.", damage.Cause)
	}
	switch {
	case errors.Is(err, store.ErrUnavailable):
		if now := time.Now().Unix(); e.lastOutageLog.Swap(now) != now { // once a second is enough
			e.log.Error("the database is unavailable", "error", err.Error())
		}
		return problem.New(http.StatusServiceUnavailable, "The database is unavailable or full. The request may not have taken effect; try it again.")
	case errors.Is(err, store.ErrContended), errors.Is(err, store.ErrHeld), errors.Is(err, expr.ErrBusy), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return errBusy
	}
	e.log.Error("an operation failed", "error", err.Error())
	return problem.New(http.StatusInternalServerError, "The server failed. Its log has the cause.")
}

// Neither says that nothing changed: a request may fail in the read that follows its commit.
var (
	errBusy     = problem.New(http.StatusServiceUnavailable, "The server is too busy just now. The request may not have taken effect; try it again.")
	errStopping = problem.New(http.StatusServiceUnavailable, "The server is stopping. The request may not have taken effect; try it again.")
)

// Report logs a failure of background work, unless that work was told to stop.
func (e *Engine) Report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		_ = e.Explain(err)
	}
}

func orNotFound(err error, id ids.ID) error {
	if errors.Is(err, store.ErrNotFound) {
		return wait.NotFound(id.Text(wait.IDPrefix))
	}
	return err
}

// Pause sleeps, and returns false if ctx ends first.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
