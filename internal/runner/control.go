package runner

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
)

const (
	cancelsAtOnce = 64
	cancelPage    = 500
)

// Cancel ends a run. It returns once the run's waits, requests and called runs are cancelled too.
func (r *Runner) Cancel(ctx context.Context, id ids.ID, reason string) (*tarry.Run, error) {
	if _, err := r.cancel(ctx, id, reason); err != nil {
		return nil, err
	}
	return r.Read(ctx, id, false)
}

func (r *Runner) cancel(ctx context.Context, id ids.ID, reason string) (wasLive bool, err error) {
	changes, err := r.change(ctx, id, news{}, func(run *loaded, stepper flow.Stepper) (*flow.Changes, []ids.ID, error) {
		wasLive = run.header.Ending == nil
		changes, err := stepper.Cancel(run.header, reason)
		return changes, nil, err
	})
	if err != nil {
		return false, err
	}
	return wasLive, r.finishCancel(ctx, id, changes.More, changes.Signals)
}

// finishCancel does at once what the workers would do soon.
func (r *Runner) finishCancel(ctx context.Context, id ids.ID, more bool, signals []flow.Signal) (err error) {
	for {
		var called errgroup.Group
		called.SetLimit(cancelsAtOnce)
		for _, signal := range signals {
			if signal.Wake.ID == 0 { // an order to a called run, not a report to the caller
				called.Go(func() error { return r.finishCancel(ctx, signal.Run, true, nil) })
			}
		}
		if err := called.Wait(); err != nil || !more {
			return err
		}
		if more, signals, err = r.advance(ctx, id, nil); err != nil {
			return err
		}
	}
}

// CancelMatching cancels the live runs that have all of these labels.
func (r *Runner) CancelMatching(ctx context.Context, labels map[string]string, reason string) (int, error) {
	var cancelled atomic.Int64
	// Statuses are not filtered on, because a run moves between running and waiting.
	for before := ids.ID(0); ; {
		found, err := r.Store.FindRuns(ctx, store.RunFilter{Labels: labels}, before, cancelPage)
		if err != nil || len(found) == 0 {
			return int(cancelled.Load()), err
		}
		live, err := r.Store.StillWaiting(ctx, found)
		if err != nil {
			return int(cancelled.Load()), err
		}
		var all errgroup.Group
		all.SetLimit(cancelsAtOnce)
		for _, id := range live {
			all.Go(func() error {
				wasLive, err := r.cancel(ctx, id, reason)
				if _, damaged := errors.AsType[*store.DamagedError](err); damaged || problem.Is(err, http.StatusConflict) || problem.Is(err, http.StatusNotFound) {
					r.Engine.Report(ctx, err)
					return nil
				}
				if wasLive {
					cancelled.Add(1)
				}
				return err
			})
		}
		if err := all.Wait(); err != nil {
			return int(cancelled.Load()), err
		}
		before = found[len(found)-1]
	}
}

// Retry takes a failed run up again at the step that failed.
func (r *Runner) Retry(ctx context.Context, id ids.ID) (*tarry.Run, error) {
	return r.retry(ctx, id, flow.Stepper.Retry)
}

// RetryOnce is Retry for a caller who saw the run after this many retries. If it
// has had more, it is left as it is, so the call is safe to repeat.
func (r *Runner) RetryOnce(ctx context.Context, id ids.ID, retries int) (*tarry.Run, error) {
	return r.retry(ctx, id, func(stepper flow.Stepper, header flow.Header) (*flow.Changes, error) {
		switch {
		case header.Retries > retries:
			return nil, nil
		case header.Retries < retries:
			return nil, problem.New(http.StatusConflict, "The run's count of retries is %d, not %d.", header.Retries, retries)
		}
		return stepper.Retry(header)
	})
}

func (r *Runner) retry(ctx context.Context, id ids.ID, step func(flow.Stepper, flow.Header) (*flow.Changes, error)) (*tarry.Run, error) {
	_, err := r.change(ctx, id, news{}, func(run *loaded, stepper flow.Stepper) (*flow.Changes, []ids.ID, error) {
		changes, err := step(stepper, run.header)
		return changes, nil, err
	})
	if err != nil {
		return nil, err
	}
	return r.Read(ctx, id, false)
}
