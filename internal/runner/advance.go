package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
)

const (
	maxWakes     = 500
	maxWakeBytes = 4 << 20
	maxTries     = 20 // of a change that keeps losing to another node
)

// loaded is a run as it was read.
type loaded struct {
	*source
	header flow.Header
}

func (r *Runner) load(ctx context.Context, id ids.ID, withWakes bool) (*loaded, error) {
	run, err := r.Engine.ReadRun(ctx, id, withWakes)
	if errors.Is(err, store.ErrNotFound) {
		return nil, NotFound(id.Text(flow.IDPrefix))
	}
	if err != nil {
		return nil, err
	}
	header, err := decodeHeader(run)
	return &loaded{&source{Runner: r, ctx: ctx, run: run}, header}, err
}

func decodeHeader(run *store.Run) (flow.Header, error) {
	header, err := flow.DecodeHeader(run.Header)
	if err != nil {
		err = &store.DamagedError{ID: run.ID, Cause: err, IsRun: true}
	}
	return header, err
}

// NotFound is the answer for a run that is not in the store.
func NotFound(idText string) error {
	return problem.New(http.StatusNotFound, "There is no run %s. It may have been purged after its retention.", problem.Quote(idText))
}

// decision computes a run's next changes, or nil for none, and names the wake-ups that they use up.
type decision func(run *loaded, stepper flow.Stepper) (changes *flow.Changes, consumed []ids.ID, err error)

// change commits a decision, and makes it again if the run has moved on meanwhile.
// Any news loads the run with its wake-ups. If there is only one, the first try
// takes the run as it is remembered.
func (r *Runner) change(ctx context.Context, id ids.ID, heard news, decide decision) (changes *flow.Changes, err error) {
	defer r.turns.take(id)()
	defer func() {
		if cause := recover(); cause != nil { // one bad run must not take the server down
			err = fmt.Errorf("panic in %s: %v\n%s", id.Text(flow.IDPrefix), cause, debug.Stack())
		}
	}()
	for try := range maxTries {
		var run *loaded
		if try == 0 && heard.only != nil {
			run = r.recall(ctx, id)
		}
		if run != nil {
			run.run.Wakes = []store.Wake{*heard.only}
		} else if run, err = r.load(ctx, id, heard.any); err != nil {
			return nil, err
		}
		version, err := r.version(ctx, run.header.Flow, run.header.Version)
		if err != nil {
			return nil, err
		}
		changes, consumed, err := decide(run, run.stepper(version))
		switch {
		case err != nil && run.hasMoved(): // its rows may have been newer than its header
			continue
		case err != nil || changes == nil:
			return nil, err
		}
		if err = run.commit(changes, consumed); !errors.Is(err, errStale) {
			return changes, err
		}
	}
	return nil, store.ErrContended
}

func (run *loaded) hasMoved() bool {
	now, err := run.Engine.ReadRun(run.ctx, run.run.ID, false)
	return err == nil && now.Revision != run.run.Revision
}

// advance lets a run hear its wake-ups. It reports whether some are left, and
// which runs it has told of its own doings.
func (r *Runner) advance(ctx context.Context, id ids.ID, only *store.Wake) (more bool, signals []flow.Signal, err error) {
	changes, err := r.change(ctx, id, news{true, only}, func(run *loaded, stepper flow.Stepper) (*flow.Changes, []ids.ID, error) {
		wakes, wakeIDs, all, err := run.wakes()
		if err != nil || len(wakes) == 0 {
			return nil, nil, err
		}
		changes, err := stepper.Wake(run.header, wakes)
		if err != nil {
			return nil, nil, err
		}
		more = !all || changes.More
		consumed := wakeIDs[:changes.Consumed:changes.Consumed]
		for i := changes.Consumed; i < len(wakes); i++ {
			if wakes[i].ID == 0 && wakes[i].Call == nil { // only a nudge, which the commit renews
				consumed = append(consumed, wakeIDs[i])
			}
		}
		return changes, consumed, nil
	})
	if problem.Is(err, http.StatusNotFound) {
		return false, nil, r.dropWakes(ctx, id)
	}
	if changes == nil {
		return false, nil, err
	}
	return more, changes.Signals, err
}

func (run *loaded) wakes() (wakes []flow.Wake, wakeIDs []ids.ID, all bool, err error) {
	stored := run.run.Wakes
	if !run.run.Whole || len(stored) == 0 {
		if stored, err = run.Store.Wakes(run.ctx, run.run.ID, maxWakes); err != nil {
			return nil, nil, false, err
		}
	}
	bytes := 0
	for _, row := range stored {
		if bytes >= maxWakeBytes {
			return wakes, wakeIDs, false, nil
		}
		if len(row.Payload) == 0 {
			if row.Payload, err = run.Store.WakePayload(run.ctx, row.ID); err != nil {
				return nil, nil, false, err
			}
		}
		var wake flow.Wake
		if jsonio.Unmarshal(row.Payload, &wake) != nil {
			return nil, nil, false, &store.DamagedError{ID: run.run.ID, Cause: errors.New("one of its wake-ups is not readable"), IsRun: true}
		}
		wakes, wakeIDs, bytes = append(wakes, wake), append(wakeIDs, row.ID), bytes+len(row.Payload)
	}
	return wakes, wakeIDs, len(stored) < maxWakes, nil
}

// dropWakes discards what came for a run that has been purged.
func (r *Runner) dropWakes(ctx context.Context, id ids.ID) error {
	wakes, err := r.Store.Wakes(ctx, id, maxWakes)
	if err != nil || wakes == nil {
		return err
	}
	return r.Engine.Do(ctx, &engine.Command{Lock: func(*store.Locks) {}, Apply: func(tx *engine.Tx) error {
		for _, wake := range wakes {
			tx.ConsumeWakes(wake.ID)
		}
		return nil
	}})
}
