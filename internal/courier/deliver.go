package courier

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	settleTries  = 5
	putBackDelay = time.Second
	// Work that is leased ahead waits this long at most, unless its host stalls.
	quickDelivery = 500 * time.Millisecond
)

// errVoid says that a delivery's wait no longer owes it.
var errVoid = errors.New("the delivery is no longer owed")

// outcome is an attempt that was made.
type outcome struct {
	verdict
	to       string
	retryFor time.Duration

	spec    *wait.Spec // of a wait's delivery
	wake    *flow.Wake // of a step's request
	release func()     // frees the memory of its reply, if that is large
}

// deliver makes one attempt, and records it.
func (c *Courier) deliver(delivery *store.Delivery) {
	lane, started := c.lanes.of(delivery.Lane), time.Now()
	tried, err := c.attempt(delivery, lane)
	if tried.release != nil {
		defer tried.release()
	}
	// A step's request is never leased ahead: after a crash, it could not be told from one that was sent.
	c.lanes.finish(lane, err == nil && tried.failure == "" && tried.wake == nil && time.Since(started) < quickDelivery)

	switch {
	case errors.Is(err, errVoid), problem.Is(err, http.StatusNotFound):
		c.settle(delivery, func(tx *engine.Tx, held *store.Delivery) {
			if held != nil {
				tx.Remove(held.ID)
			}
		})
	case err != nil:
		c.putBack(delivery, err)
	default:
		c.record(delivery, tried)
	}
}

// attempt returns an error only if the fault is ours, and nothing was judged.
func (c *Courier) attempt(delivery *store.Delivery, lane *lane) (tried outcome, err error) {
	ctx := c.sending
	if err := lane.connections.Acquire(ctx, 1); err != nil {
		return tried, err
	}
	defer lane.connections.Release(1)
	if delivery.Channel == wait.ByRequest {
		return c.sendStep(ctx, delivery, lane)
	}
	result, err := c.Engine.Read(ctx, delivery.Owner, delivery.Channel == wait.ByResume)
	if err != nil {
		return tried, err
	}
	if !result.Owes(delivery.Message) || delivery.Place >= result.Expected {
		return tried, errVoid
	}
	release, err := c.makeRoom(ctx, lane, result.MessageBytes(delivery.Message))
	if err != nil {
		return tried, err
	}
	defer release()

	if delivery.Channel == wait.ByMail {
		tried = c.sendMail(ctx, delivery, result)
	} else if tried, err = c.sendWebhook(ctx, delivery, result); err != nil {
		return tried, err
	}
	if tried.spec = result.Spec; tried.failure != "" && ctx.Err() != nil {
		return tried, ctx.Err() // we broke it off
	}
	return tried, nil
}

// makeRoom bounds the bytes of large bodies in flight, for each host and in all.
func (c *Courier) makeRoom(ctx context.Context, lane *lane, bytes int) (release func(), err error) {
	weight := int64(min(bytes, laneMemoryBytes))
	if weight < largeBodyBytes {
		return func() {}, nil
	}
	if err := lane.memory.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	if err := c.memory.Acquire(ctx, weight); err != nil {
		lane.memory.Release(weight)
		return nil, err
	}
	return sync.OnceFunc(func() { c.memory.Release(weight); lane.memory.Release(weight) }), nil
}

// settle calls decide with the delivery's row, or with nil if the row has gone
// or its lease has passed to another. If that cannot be committed, the lease
// runs out and the delivery is sent again.
func (c *Courier) settle(delivery *store.Delivery, decide func(tx *engine.Tx, held *store.Delivery)) (committed bool) {
	dueAt := wait.Never
	command := &engine.Command{
		Lock: func(locks *store.Locks) {
			if locks.Deliveries = append(locks.Deliveries, delivery.ID); delivery.Channel != wait.ByRequest {
				locks.Waits = append(locks.Waits, delivery.Owner)
			}
		},
		Apply: func(tx *engine.Tx) error {
			held := tx.Delivery(delivery.ID)
			if held != nil && (!held.Leased || held.Attempts != delivery.Attempts) {
				held = nil
			}
			if decide(tx, held); held != nil && !held.Leased {
				dueAt = held.DueAt
			}
			return nil
		},
	}
	for try := 1; ; try++ {
		err := c.Engine.Do(context.Background(), command)
		if err == nil {
			c.lanes.expect(delivery.Lane, dueAt)
			return true
		}
		if c.Engine.Report(c.sending, err); try == settleTries || !engine.Pause(c.sending, time.Duration(try)*putBackDelay/2) {
			return false
		}
	}
}

// putBack returns a delivery to the queue, when the fault was ours.
func (c *Courier) putBack(delivery *store.Delivery, cause error) {
	delay := putBackDelay
	if c.sending.Err() != nil {
		delay = 0
	} else if c.Engine.Explain(cause).Status != http.StatusServiceUnavailable {
		delay = longestRetryDelay // a damaged row, which someone may yet mend
	}
	c.settle(delivery, func(tx *engine.Tx, held *store.Delivery) {
		if held == nil {
			return
		}
		held.Leased, held.DueAt = delivery.Orphaned, tx.Now.Add(delay) // an orphan must be known as one next time too
		if held.Attempts == 1 {                                        // the count must never go down, as it tells one lease from the next
			held.FirstAt = wait.Never
		}
	})
}

func (c *Courier) record(delivery *store.Delivery, tried outcome) {
	attempt := tarry.Attempt{Number: delivery.Attempts, To: tried.to, HTTPStatus: tried.httpStatus, Error: tried.failure}
	committed := c.settle(delivery, func(tx *engine.Tx, held *store.Delivery) {
		retryAt := nextAttempt(tx.Now, delivery, &tried)
		switch {
		case tried.failure == "":
			attempt.Result = wait.Delivered
		case retryAt == wait.Never && held != nil: // if the lease has passed to another, the tries go on
			attempt.Result = wait.Failed
		default:
			attempt.Result = wait.Retry
		}
		if tried.wake != nil && held != nil {
			if wake := stepWake(&tried, held, attempt.Result == wait.Retry); wake != nil {
				tx.Remove(held.ID)
				tx.Wake(held.Owner, wake)
				return
			}
			tx.NoteSetback(held, store.Setback{Path: tried.wake.Path, Attempt: held.Attempts, Cause: tried.failure})
		}
		if state, err := tx.Wait(delivery.Owner); err == nil {
			if attempt.Result != wait.Delivered && !state.Owes(delivery.Message) {
				attempt.Result = wait.Dropped
			}
			tx.Record(delivery.Owner, wait.AttemptRecord(&state, tx.Now, delivery.ID, delivery.Message, attempt))
		}
		switch {
		case held == nil:
		case attempt.Result == wait.Retry:
			held.Leased, held.DueAt = false, retryAt
		default:
			tx.Remove(held.ID)
			_, _ = tx.Apply(delivery.Owner, wait.Settle{Message: delivery.Message, Spec: tried.spec, Failure: tried.failure})
		}
	})
	if !committed || delivery.Withdrawn || attempt.Result == wait.Dropped {
		return
	}
	c.Metrics.Deliveries.WithLabelValues(attempt.Result).Inc()
	if attempt.Result == wait.Failed {
		owner := slog.String("wait", delivery.Owner.Text(wait.IDPrefix))
		if tried.wake != nil {
			owner = slog.String("run", delivery.Owner.Text(flow.IDPrefix))
		}
		c.Log.Warn("a delivery was given up", owner, "kind", delivery.Channel, "to", tried.to, "attempts", delivery.Attempts, "cause", tried.failure)
	}
}
