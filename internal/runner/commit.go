package runner

import (
	"errors"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// errStale says that changes were computed from something that has since changed.
var errStale = errors.New("the run or its flow has changed")

// encoded is a run's changes, made ready outside the committer.
type encoded struct {
	*flow.Changes
	header   []byte
	requests [][]byte
	lanes    map[ids.ID]wait.Lane
	calls    []*encoded
	bytes    int
}

func encode(c *flow.Changes, lanes map[ids.ID]wait.Lane) *encoded {
	const rowBytes = 256
	e := &encoded{Changes: c, header: c.Header.Encode(), lanes: lanes}
	for _, row := range c.Put {
		e.bytes += rowBytes + len(row.Output)
	}
	for _, park := range c.Park {
		park.Plan.RunPath = park.Path
		e.bytes += rowBytes + engine.PlanBytes(park.Plan)
	}
	for i := range c.Send {
		e.requests = append(e.requests, jsonio.Marshal(&c.Send[i]))
		e.bytes += len(e.requests[i])
	}
	for i, call := range c.Calls {
		e.calls = append(e.calls, encode(call, lanes))
		e.bytes += e.calls[i].bytes
	}
	return e
}

func (e *encoded) apply(tx *engine.Tx) {
	run := e.Header.ID
	tx.SaveRun(e.Changes, e.header)
	for _, park := range e.Park {
		tx.Park(park.ID, park.Plan)
	}
	for _, id := range e.CancelWaits {
		_, _ = tx.Apply(id, wait.Cancel{Reason: "Its run no longer needs it."}) // it may have ended since
	}
	for i, request := range e.Send {
		tx.Send(request.ID, run, e.lanes[request.ID], e.requests[i])
	}
	for _, id := range e.Withdraw {
		if delivery := tx.Delivery(id); delivery != nil { // or it has ended, and its wake-up is on its way
			if delivery.Withdrawn = true; !delivery.Leased {
				delivery.DueAt = tx.Now // the courier tells the run, and sends nothing
			}
		}
	}
	for _, call := range e.calls {
		call.apply(tx)
	}
	for _, signal := range e.Signals {
		tx.Wake(signal.Run, &signal.Wake)
	}
	if e.Header.Busy() {
		tx.Wake(run, &flow.Wake{}) // a nudge: work of its own must be found after a crash too
	}
}

func (run *loaded) commit(changes *flow.Changes, consumed []ids.ID) error {
	id, e := run.run.ID, encode(changes, run.lanes)
	err := run.Engine.Do(run.ctx, &engine.Command{
		Bytes: e.bytes,
		Lock: func(locks *store.Locks) {
			locks.Runs, locks.Waits = append(locks.Runs, id), append(locks.Waits, e.CancelWaits...)
			locks.Deliveries = append(locks.Deliveries, e.Withdraw...)
		},
		Apply: func(tx *engine.Tx) error {
			if tx.Revision(id) != run.run.Revision {
				return errStale
			}
			tx.ConsumeWakes(consumed...)
			e.apply(tx)
			return nil
		},
	})
	if err != nil {
		run.recent.Remove(id)
		return err
	}
	after, before, header := run.after(changes), &run.header, &changes.Header
	run.remember(id, after)
	if header.Status.Ended() && (!before.Status.Ended() || header.Retries > before.Retries) {
		run.announceEnd(header, after)
	}
	return nil
}

// announceEnd counts a run that has just ended, and answers those who are blocked on it.
func (r *Runner) announceEnd(header *flow.Header, whole *loaded) {
	r.Metrics.RunsEnded.WithLabelValues(string(header.Status)).Inc()
	r.Engine.Announce(header.ID, whole)
}
