package engine

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Create parks a wait, or finds the one that its idempotency key already made.
func (e *Engine) Create(ctx context.Context, plan *wait.Plan) (result *Result, created bool, err error) {
	for range maxTries {
		var step wait.Step
		var earlier store.KeyUse
		var repeated bool
		err = e.Do(ctx, &Command{
			Bytes: PlanBytes(plan), Lock: lookUpKey(plan),
			Apply: func(tx *Tx) error {
				if earlier, repeated = tx.KeyUse(plan.Key); !repeated {
					step = tx.Park(tx.NewID(), plan)
				}
				return nil
			},
		})
		switch {
		case err != nil:
			return nil, false, err
		case !repeated:
			return e.parked(&step, plan), true, nil
		case !bytes.Equal(earlier.Fingerprint, plan.Fingerprint):
			return nil, false, keyTaken(plan, earlier)
		}
		// If the earlier wait has just been cleared, its key is free again.
		if result, err = e.Read(ctx, earlier.ID, true); !problem.Is(err, http.StatusNotFound) {
			return result, false, err
		}
	}
	return nil, false, errBusy
}

func (e *Engine) parked(step *wait.Step, plan *wait.Plan) *Result {
	return e.result(wait.Summary{State: step.State, Spec: plan.Spec, Key: plan.Key}, &store.Row{Notify: plan.NotifyJSON, Resume: plan.ResumeJSON, Data: plan.Data})
}

// PlanBytes is about what parking a wait writes.
func PlanBytes(plan *wait.Plan) int { return plan.Bytes() + noticeBytes(plan.Spec) }

func noticeBytes(spec *wait.Spec) int {
	const deliveryBytes = 400
	messages := len(spec.Emails)
	if spec.Notify != nil && spec.Notify.Each {
		messages += len(spec.Parties)
	}
	return messages * deliveryBytes
}

func lookUpKey(plan *wait.Plan) func(*store.Locks) {
	return func(locks *store.Locks) {
		if plan.Key != "" {
			locks.Keys = append(locks.Keys, plan.Key)
		}
	}
}

func keyTaken(plan *wait.Plan, earlier store.KeyUse) error {
	return problem.New(http.StatusConflict, "The idempotencyKey %s was used for %s, with a different request. Send the same request, use another key, or clear that wait.",
		problem.Quote(plan.Key), earlier.ID.Text(wait.IDPrefix))
}

// DryRun returns the wait that a plan would become, and stores nothing.
func (e *Engine) DryRun(ctx context.Context, plan *wait.Plan) (*Result, error) {
	err := e.Do(ctx, &Command{Lock: lookUpKey(plan), Apply: func(tx *Tx) error {
		if earlier, used := tx.KeyUse(plan.Key); used && !bytes.Equal(earlier.Fingerprint, plan.Fingerprint) {
			return keyTaken(plan, earlier)
		}
		return nil
	}})
	summary, calls := wait.DryRun(plan, e.Now())
	return e.result(summary, &store.Row{Data: plan.Data, Calls: calls}), err
}

func lockWait(id ids.ID) func(*store.Locks) {
	return func(locks *store.Locks) { locks.Waits = append(locks.Waits, id) }
}

func eventCommand(id ids.ID, event wait.Event, step *wait.Step) *Command {
	command := &Command{Lock: lockWait(id), Apply: func(tx *Tx) (err error) {
		*step, err = tx.Apply(id, event)
		return err
	}}
	switch event := event.(type) {
	case wait.Answer:
		command.Bytes = len(event.Call)
	case wait.Update:
		command.Bytes = len(event.Resume.JSON)
	}
	return command
}

// Apply makes an event happen to a wait, and returns once that is on disk.
func (e *Engine) Apply(ctx context.Context, id ids.ID, event wait.Event) (step wait.Step, err error) {
	err = e.Do(ctx, eventCommand(id, event, &step))
	return step, orNotFound(err, id)
}

// CancelMatching cancels the waits that have all of these labels. Those made
// after it began are left alone.
func (e *Engine) CancelMatching(ctx context.Context, labels map[string]string, cancel wait.Cancel) (cancelled int, err error) {
	filter := store.Filter{Status: tarry.StatusWaiting, Labels: labels}
	for before := ids.ID(0); ; {
		found, err := e.store.FindWaits(ctx, filter, before, maxBatchJobs)
		if err != nil || len(found) == 0 {
			return cancelled, err
		}
		steps, commands := make([]wait.Step, len(found)), make([]*Command, len(found))
		for i, id := range found {
			commands[i] = eventCommand(id, cancel, &steps[i])
		}
		for i, err := range e.DoAll(ctx, commands) {
			switch {
			case err == nil && steps[i].Ended:
				cancelled++
			case isDamage(err):
				e.Report(ctx, err)
			case err != nil && !errors.Is(err, store.ErrNotFound) && !problem.Is(err, http.StatusConflict):
				return cancelled, err
			}
		}
		before = found[len(found)-1]
	}
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*store.DamagedError](err)
	return damaged
}
