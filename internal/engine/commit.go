package engine

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Command is a change that shares a transaction with whatever else is queued.
type Command struct {
	Bytes int // that it writes, to bound the batch
	// Lock names what Apply needs.
	Lock func(*store.Locks)
	// Apply decides in memory, and must be quick. It runs again if the batch is
	// rolled back. Its error goes to its caller, and undoes nothing.
	Apply func(*Tx) error

	job
	refusal error
}

func (c *Command) size() int { return c.Bytes }

// Do returns once the command is on disk.
func (e *Engine) Do(ctx context.Context, command *Command) error {
	err := e.commands.submit(ctx, command)
	return cmp.Or(err, command.refusal)
}

// DoAll is Do for commands that need not be applied together.
func (e *Engine) DoAll(ctx context.Context, commands []*Command) []error {
	errs := e.commands.submitAll(ctx, commands)
	for i, command := range commands {
		errs[i] = cmp.Or(errs[i], command.refusal)
	}
	return errs
}

// Tx is the transaction that a Command is applied in.
type Tx struct {
	*store.Tx
	ended    []ending
	woken    []ids.ID     // runs
	earliest wait.Instant // of the timers that were set
}

type ending struct {
	id     ids.ID
	status tarry.Status
	late   time.Duration // negative unless the deadline ended it
}

// Park adds a wait.
func (tx *Tx) Park(id ids.ID, plan *wait.Plan) wait.Step {
	step := wait.Park(id, plan, tx.Now)
	tx.Tx.Park(&step, plan)
	tx.save(&step)
	return step
}

// Apply applies an event to a locked wait.
func (tx *Tx) Apply(id ids.ID, event wait.Event) (wait.Step, error) {
	state, err := tx.Wait(id)
	if err != nil {
		return wait.Step{}, err
	}
	step, err := wait.Apply(state, event, tx.Now)
	tx.save(&step)
	return step, err
}

func (tx *Tx) save(step *wait.Step) {
	tx.Save(step)
	tx.earliest = min(tx.earliest, step.WakeAt())
	if step.Ended {
		end := ending{step.ID, step.Status, -1}
		if step.ParkedAt < step.DueAt && step.DueAt <= step.Now && step.Record == nil {
			end.late = step.Now.Sub(step.DueAt)
		}
		if tx.ended = append(tx.ended, end); step.Run != 0 {
			tx.Wake(step.Run, &flow.Wake{Path: step.RunPath, ID: step.ID, Status: step.Status})
		}
	}
}

func (e *Engine) commit(batch []*Command) (err error) {
	var locks store.Locks
	for _, command := range batch {
		command.Lock(&locks)
	}
	started := time.Now()
	tx := Tx{earliest: wait.Never}
	var queued []*store.Delivery
	err = e.store.Commit(context.Background(), &locks, func(stored *store.Tx) error {
		tx.Tx = stored
		for _, command := range batch {
			command.refusal = command.Apply(&tx)
		}
		if queued = tx.Queued(); queued != nil {
			e.outbox.Offer(queued)
		}
		return nil
	})
	if queued != nil {
		e.outbox.Queued(queued, err == nil)
	}
	if err != nil {
		return err
	}
	e.metrics.CommitSeconds.Observe(time.Since(started).Seconds())
	e.metrics.CommitSize.Observe(float64(len(batch)))
	e.announce(&tx)
	return nil
}

// announce only speeds up what polling the store would find anyway.
func (e *Engine) announce(tx *Tx) {
	e.timerAlarm.Lower(tx.earliest)
	if tx.woken != nil {
		e.runner.Woken(tx.woken)
	}
	debugging := e.log.Enabled(context.Background(), slog.LevelDebug)
	for _, end := range tx.ended {
		e.watchers.wake(end.id)
		e.metrics.WaitsEnded.WithLabelValues(string(end.status)).Inc()
		if end.late >= 0 {
			e.metrics.TimerLateness.Observe(end.late.Seconds())
		}
		if debugging {
			e.log.Debug("a wait ended", "wait", end.id.Text(wait.IDPrefix), "status", end.status)
		}
	}
}

// Outbox is the sender of deliveries, as the committer sees it. Neither method may block.
type Outbox interface {
	// Offer comes before the commit. The outbox may lease any of the
	// deliveries, which spares it a transaction of its own.
	Offer([]*store.Delivery)
	// Queued follows each Offer.
	Queued(deliveries []*store.Delivery, committed bool)
}
