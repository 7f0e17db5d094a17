package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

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
	// PassOver applies the command even if another node holds some of its rows,
	// which it then does not see. Otherwise it waits its turn, outside the committer.
	PassOver bool

	job
	refusal error
}

func (c *Command) size() int { return c.Bytes }

// A stalled node loses its locks within this time.
const longestHold = 15 * time.Second

// Do returns once the command is on disk.
func (e *Engine) Do(ctx context.Context, command *Command) error {
	err := e.commands.submit(ctx, command)
	if err = cmp.Or(err, command.refusal); errors.Is(err, store.ErrHeld) {
		return e.DoAll(ctx, []*Command{command})[0]
	}
	return err
}

// DoAll is Do for commands that need not be applied together.
func (e *Engine) DoAll(ctx context.Context, commands []*Command) []error {
	return e.doAll(ctx, commands, time.Millisecond, time.Now().Add(longestHold))
}

func (e *Engine) doAll(ctx context.Context, commands []*Command, pause time.Duration, giveUpAt time.Time) []error {
	var held []*Command
	var places []int
	errs := e.commands.submitAll(ctx, commands)
	for i, command := range commands {
		if errs[i] = cmp.Or(errs[i], command.refusal); errors.Is(errs[i], store.ErrHeld) {
			held, places = append(held, command), append(places, i)
		}
	}
	if held != nil && time.Now().Before(giveUpAt) && Pause(ctx, pause/2+rand.N(pause)) {
		for i, err := range e.doAll(ctx, held, min(pause*5/4, 200*time.Millisecond), giveUpAt) {
			errs[places[i]] = err
		}
	}
	return errs
}

func (c *Command) apply(tx *Tx) error {
	if tx.Contended() && !c.PassOver {
		var own store.Locks
		if c.Lock(&own); !tx.Holds(&own) {
			return store.ErrHeld
		}
	}
	return c.Apply(tx)
}

// Tx is the transaction that a Command is applied in.
type Tx struct {
	*store.Tx
	changes  []change
	woken    []Woken
	earliest wait.Instant // of the timers that were set
}

// Park adds a wait.
func (tx *Tx) Park(id ids.ID, plan *wait.Plan) wait.Step {
	step := wait.Park(id, plan, tx.Now)
	tx.Tx.Park(&step, plan)
	tx.save(&step, plan)
	return step
}

// Apply applies an event to a locked wait.
func (tx *Tx) Apply(id ids.ID, event wait.Event) (wait.Step, error) {
	state, err := tx.Wait(id)
	if err != nil {
		return wait.Step{}, err
	}
	step, err := wait.Apply(state, event, tx.Now)
	tx.save(&step, nil)
	return step, err
}

// Erase removes a locked wait.
func (tx *Tx) Erase(id ids.ID) {
	tx.Tx.Erase(id)
	tx.changes = append(tx.changes, change{id: id})
}

func (tx *Tx) save(step *wait.Step, plan *wait.Plan) {
	tx.Save(step)
	tx.earliest = min(tx.earliest, step.WakeAt())
	if tx.changes = append(tx.changes, change{step.ID, step, plan}); step.Ended && step.Run != 0 {
		tx.Wake(step.Run, &flow.Wake{Path: step.RunPath, ID: step.ID, Status: step.Status})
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
			command.refusal = command.apply(&tx)
		}
		if queued = tx.Queued(); queued != nil {
			e.outbox.Offer(queued)
		}
		return nil
	})
	e.remember(tx.changes, err == nil) // first, or the outbox would find the old state, and drop what it is given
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
	for _, changed := range tx.changes {
		if changed.plan != nil {
			e.specs.add(changed.id, changed.plan.Spec, len(changed.plan.SpecJSON))
		}
		end := changed.step
		if end == nil || !end.Ended {
			continue
		}
		e.Announce(end.ID, end)
		e.metrics.WaitsEnded.WithLabelValues(string(end.Status)).Inc()
		if end.ParkedAt < end.DueAt && end.DueAt <= end.Now && end.Record == nil { // not asked for in the past
			e.metrics.TimerLateness.Observe(end.Now.Sub(end.DueAt).Seconds())
		}
		if debugging {
			e.log.Debug("a wait ended", "wait", end.ID.Text(wait.IDPrefix), "status", end.Status)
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
