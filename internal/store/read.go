package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// Part is one of the large things that a wait may carry.
type Part string

// The parts.
const (
	SpecPart   Part = "spec"
	NotifyPart Part = "notify"
	ResumePart Part = "resume"
	DataPart   Part = "data"
)

// Row is a wait with whatever was small enough to read beside other waits. A
// part that is absent is nil. One that was too large is empty, and is read by Part.
type Row struct {
	State  wait.State
	Damage error
	Key    string

	Spec, Notify, Resume, Data []byte
	Calls                      []wait.StoredCall // whole only if there are State.Received() of them
}

const (
	selectRows = selectState + `, d.idempotency_key,
		CASE WHEN length(d.spec) > 8192 THEN $2 ELSE d.spec END, CASE WHEN length(d.notify) > 8192 THEN $2 ELSE d.notify END,
		CASE WHEN length(d.resume) > 8192 THEN $2 ELSE d.resume END, CASE WHEN length(d.data) > 8192 THEN $2 ELSE d.data END
		FROM waits w LEFT JOIN wait_details d ON d.id = w.id WHERE w.id IN($1)`
	selectCalls = `SELECT c.wait_id, c.place, c.version, c.received_at, c.payload FROM `
)

// Rows reads the waits that exist among these, with the calls of the small ones
// among withCalls.
func (s *Store) Rows(ctx context.Context, list, withCalls []ids.ID) (map[ids.ID]*Row, error) {
	rows := make(map[ids.ID]*Row, len(list))
	var next Row
	var key sql.NullString
	columns := newStateScanner(&key, &next.Spec, &next.Notify, &next.Resume, &next.Data)
	statements := []statement{{sql: selectRows, args: []any{list, []byte{}}, scan: func(scanned scanner) error {
		if err := scanned.Scan(columns.into...); err != nil {
			return err
		}
		row := next
		row.Key = key.String
		row.State, row.Damage = columns.state()
		rows[row.State.ID] = &row
		return nil
	}}}
	if len(withCalls) > 0 {
		statements = append(statements, statement{
			sql:  selectCalls + `calls c WHERE wait_id IN[SELECT id FROM waits WHERE id IN($1) AND bytes <= 65536] ORDER BY wait_id, place`,
			args: []any{withCalls},
			// Calls are only ever added, so those that the state knows of are its calls.
			scan: scanCalls(func(id ids.ID, call wait.StoredCall) {
				if row := rows[id]; row != nil && row.State.Answered(call.Place) {
					row.Calls = append(row.Calls, call)
				}
			}),
		})
	}
	return rows, s.db.read(ctx, statements...)
}

func scanCalls(each func(ids.ID, wait.StoredCall)) func(scanner) error {
	var id, place, version, at int64
	var payload []byte
	into := []any{&id, &place, &version, &at, &payload}
	return func(row scanner) error {
		if err := row.Scan(into...); err != nil {
			return err
		}
		each(ids.ID(id), wait.StoredCall{Place: int(place), Version: int(version), At: wait.Instant(at), JSON: payload})
		return nil
	}
}

// Part reads one part of a wait, of any size.
func (s *Store) Part(ctx context.Context, id ids.ID, part Part) (raw []byte, err error) {
	err = s.db.read(ctx, statement{sql: `SELECT ` + string(part) + ` FROM wait_details WHERE id = $1`, args: []any{int64(id)}, scan: scanInto(&raw)})
	if err == nil && raw == nil {
		err = ErrNotFound
	}
	return raw, err
}

// CallHeads returns the calls that a state knows of, by place, with each one's
// size in place of its payload.
func (s *Store) CallHeads(ctx context.Context, state *wait.State) (calls []wait.StoredCall, sizes []int, err error) {
	err = s.db.read(ctx, statement{
		sql: `SELECT place, version, received_at, length(payload) FROM calls WHERE wait_id = $1 ORDER BY place`, args: []any{int64(state.ID)},
		scan: func(row scanner) error {
			var place, version, at, size int64
			err := row.Scan(&place, &version, &at, &size)
			if err == nil && state.Answered(int(place)) {
				calls = append(calls, wait.StoredCall{Place: int(place), Version: int(version), At: wait.Instant(at)})
				sizes = append(sizes, int(size))
			}
			return err
		},
	})
	if err == nil && len(calls) != state.Received() {
		err = s.explainMissingCalls(ctx, state.ID)
	}
	return calls, sizes, err
}

func (s *Store) explainMissingCalls(ctx context.Context, id ids.ID) error {
	if _, err := s.Part(ctx, id, SpecPart); err != nil {
		return err // it was erased meanwhile
	}
	return &DamagedError{ID: id, Cause: errors.New("some of its calls are missing")}
}

// Calls returns the calls that a state knows of, from one place to another.
func (s *Store) Calls(ctx context.Context, state *wait.State, first, last int) (calls []wait.StoredCall, err error) {
	err = s.db.read(ctx, statement{
		sql:  selectCalls + `calls c WHERE wait_id = $1 AND place BETWEEN $2 AND $3 ORDER BY place`,
		args: []any{int64(state.ID), int64(first), int64(last)},
		scan: scanCalls(func(_ ids.ID, call wait.StoredCall) {
			if state.Answered(call.Place) {
				calls = append(calls, call)
			}
		}),
	})
	return calls, err
}

// Records returns a wait's latest lines of history, in no order.
func (s *Store) Records(ctx context.Context, id ids.ID, limit int) (records []wait.Record, err error) {
	err = s.db.read(ctx, statement{
		sql:  `SELECT stream, version, recorded_at, detail FROM records WHERE wait_id = $1 ORDER BY recorded_at DESC LIMIT $2`,
		args: []any{int64(id), int64(limit)},
		scan: func(row scanner) error {
			var record wait.Record
			var version int64
			err := row.Scan((*int64)(&record.Stream), &version, (*int64)(&record.At), &record.Detail)
			record.Version = int(version)
			records = append(records, record)
			return err
		},
	})
	return records, err
}

// Timer is when a wait next needs attention.
type Timer struct {
	ID     ids.ID
	WakeAt wait.Instant
	DueAt  wait.Instant // later than WakeAt when that is a reminder
}

// Timers returns the earliest timers up to a time.
func (s *Store) Timers(ctx context.Context, until wait.Instant, limit int) (timers []Timer, err error) {
	err = s.db.read(ctx, statement{
		sql: `SELECT id, wake_at, due_at FROM waits WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2`, args: []any{int64(until), int64(limit)},
		scan: func(row scanner) error {
			var timer Timer
			var dueAt sql.NullInt64
			err := row.Scan((*int64)(&timer.ID), (*int64)(&timer.WakeAt), &dueAt)
			timer.DueAt = orNever(dueAt)
			timers = append(timers, timer)
			return err
		},
	})
	return timers, err
}

// Sized is a wait and the bytes that are stored with it.
type Sized struct {
	ID    ids.ID
	Bytes int
}

func scanSized(into *[]Sized) func(scanner) error {
	return func(row scanner) error {
		var id, bytes int64
		err := row.Scan(&id, &bytes)
		*into = append(*into, Sized{ids.ID(id), int(bytes)})
		return err
	}
}

// Idle returns the waits that have been idle the longest, since a time or before.
func (s *Store) Idle(ctx context.Context, since wait.Instant, limit int) (idle []Sized, err error) {
	err = s.db.read(ctx, statement{
		sql: `SELECT id, bytes FROM waits WHERE idle_since <= $1 ORDER BY idle_since LIMIT $2`, args: []any{int64(since), int64(limit)},
		scan: scanSized(&idle),
	})
	return idle, err
}

// StillWaiting returns those of the waits and runs that exist and have not ended.
func (s *Store) StillWaiting(ctx context.Context, list []ids.ID) (waiting []ids.ID, err error) {
	err = s.db.read(ctx,
		statement{sql: `SELECT id FROM waits WHERE id IN($1) AND ended_at IS NULL`, args: []any{list}, scan: scanIDs(&waiting)},
		statement{sql: `SELECT id FROM runs WHERE id IN($1) AND ` + runIsLive, args: []any{list}, scan: scanIDs(&waiting)})
	return waiting, err
}
