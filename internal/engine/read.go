package engine

import (
	"context"
	"errors"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// maxHistoryRecords bounds the lines of a history beside its calls.
const maxHistoryRecords = 50_000

// read is one wait to fetch. Reads share queries as commands share commits.
type read struct {
	job
	id        ids.ID
	withCalls bool
	row       *store.Row
}

func (*read) size() int { return 0 } // a Row leaves out what is large

func (e *Engine) readRows(batch []*read) error {
	list, withCalls := make([]ids.ID, len(batch)), make([]ids.ID, 0, len(batch))
	for i, r := range batch {
		if list[i] = r.id; r.withCalls {
			withCalls = append(withCalls, r.id)
		}
	}
	rows, err := e.store.Rows(context.Background(), list, withCalls)
	for _, r := range batch {
		r.row = rows[r.id]
	}
	return err
}

// Read returns a wait as it stands. Asking for its calls up front saves a query later.
func (e *Engine) Read(ctx context.Context, id ids.ID, withCalls bool) (*Result, error) {
	if result := e.recent.ended(id); result != nil {
		return result, nil
	}
	r := &read{id: id, withCalls: withCalls}
	err := e.reads.submit(ctx, r)
	if err == nil && r.row != nil && r.row.Damage == nil && r.row.State.Overdue(e.Now()) {
		// The timers are behind, as after a long stop. If ending it fails, it is shown as it is.
		if _, tickErr := e.Apply(ctx, id, wait.Tick{}); tickErr == nil {
			err = e.reads.submit(ctx, r)
		}
	}
	if err != nil {
		return nil, err
	}
	result, err := e.resultOf(ctx, r.row)
	return result, orNotFound(err, id)
}

func (e *Engine) resultOf(ctx context.Context, row *store.Row) (*Result, error) {
	if row == nil {
		return nil, store.ErrNotFound
	}
	if row.Damage != nil {
		return nil, row.Damage
	}
	id := row.State.ID
	spec, err := e.specs.load(id, row.Spec, &row.State, func() ([]byte, error) { return e.store.Part(ctx, id, store.SpecPart) })
	if err != nil {
		return nil, err
	}
	return e.result(wait.Summary{State: row.State, Spec: spec, Key: row.Key}, row), nil
}

// Spec returns the settings of a wait, mostly without a query. A wait that
// another node has cleared may still have them.
func (e *Engine) Spec(ctx context.Context, id ids.ID) (*wait.Spec, error) {
	if spec := e.specs.get(id); spec != nil {
		return spec, nil
	}
	result, err := e.Read(ctx, id, false)
	if err != nil {
		return nil, err
	}
	return result.Spec, nil
}

// List returns a page of waits without payloads, newest first.
func (e *Engine) List(ctx context.Context, filter store.Filter, before ids.ID, limit int) (page tarry.WaitPage, err error) {
	found, err := e.store.FindWaits(ctx, filter, before, limit+1)
	if err != nil {
		return page, err
	}
	if len(found) > limit {
		found = found[:limit]
		page.Next = found[limit-1].Text(wait.IDPrefix)
	}
	rows, err := e.store.Rows(ctx, found, nil)
	if err != nil {
		return page, err
	}
	for _, id := range found {
		result, err := e.resultOf(ctx, rows[id])
		damage, damaged := errors.AsType[*store.DamagedError](err)
		switch {
		case damaged:
			e.Report(ctx, err)
			result = e.damagedResult(&rows[id].State, damage)
		case errors.Is(err, store.ErrNotFound), err == nil && filter.Status != "" && result.Status != filter.Status:
			continue // it changed between the two queries
		case err != nil:
			return page, err
		}
		page.Items = append(page.Items, result.Wire(wait.BriefPending))
	}
	return page, nil
}

// damagedResult stands in for a wait that cannot be read, so that it can be found and cleared.
func (e *Engine) damagedResult(state *wait.State, damage *store.DamagedError) *Result {
	standIn := wait.State{
		ID: state.ID, Mode: tarry.ModeWebhook, Status: tarry.StatusFailed, ParkedAt: state.ParkedAt, DueAt: wait.Never, EndedAt: state.ParkedAt,
		Extra: wait.Extra{Note: "Its stored record is damaged: " + damage.Cause.Error() + "."},
	}
	return e.result(wait.Summary{State: standIn, Spec: new(wait.Spec)}, new(store.Row))
}

// History returns what has happened to a wait.
func (e *Engine) History(ctx context.Context, id ids.ID) (history tarry.History, err error) {
	result, err := e.Read(ctx, id, false)
	if err != nil {
		return history, err
	}
	calls, _, err := e.store.CallHeads(ctx, &result.State)
	if err != nil {
		return history, orNotFound(err, id)
	}
	records, err := e.store.Records(ctx, id, maxHistoryRecords)
	return wait.History(&result.Summary, calls, records), err
}
