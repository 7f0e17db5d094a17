package runner

import (
	"errors"
	"slices"
	"strings"

	"github.com/tarry/tarry"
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
			tx.ConsumeWakes(consumed)
			e.apply(tx)
			return nil
		},
	})
	if err != nil {
		run.remember(id, nil)
		return err
	}
	run.announce(run.after(changes), &changes.Header, run.header.Status)
	return nil
}

// announce counts a run that has just ended, and answers those who are blocked on it.
func (r *Runner) announce(after *loaded, header *flow.Header, before tarry.RunStatus) {
	if r.remember(header.ID, after); header.Status.Ended() && header.Status != before {
		r.Metrics.RunsEnded.WithLabelValues(string(header.Status)).Inc()
		r.Engine.Announce(header.ID, after)
	}
}

// after returns the run as the changes leave it, and nil if not all of it is in memory.
func (s *source) after(changes *flow.Changes) *loaded {
	if !s.run.Whole {
		return nil
	}
	run := &store.Run{ID: changes.Header.ID, Revision: s.run.Revision + 1, Whole: true, Rows: mergeRows(s.run.Rows, changes)}
	return &loaded{&source{Runner: s.Runner, run: run}, changes.Header}
}

// mergeRows leaves deleted rows in, as they are data that nothing refers to.
func mergeRows(stored []flow.Row, changes *flow.Changes) []flow.Row {
	rows := slices.Concat(changes.Put, stored)
	slices.SortStableFunc(rows, func(a, b flow.Row) int { return strings.Compare(a.Path, b.Path) })
	for i := 1; i < len(rows); i++ {
		if newer := &rows[i-1]; newer.Path == rows[i].Path && newer.Output == nil {
			newer.Output = rows[i].Output
		}
	}
	return slices.CompactFunc(rows, func(a, b flow.Row) bool { return a.Path == b.Path })
}
