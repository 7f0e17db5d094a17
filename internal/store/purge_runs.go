package store

import (
	"context"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// A run can have a million rows, so it is erased in stages, each of a bounded
// size. The first hides it, and a crash leaves it to be found again.

// HideIdleRuns begins to erase the runs that have been idle since a time, and
// that nothing is still on its way to or from. It returns them.
func (s *Store) HideIdleRuns(ctx context.Context, since wait.Instant, limit int) (hidden []ids.ID, err error) {
	var idle []ids.ID
	err = s.db.read(ctx, statement{
		sql: `SELECT id FROM runs r WHERE idle_since <= $1
			AND (SELECT 1 FROM deliveries WHERE owner_id = r.id LIMIT 1) IS NULL
			AND (SELECT 1 FROM runs WHERE caller_id = r.id AND ` + runIsLive + ` LIMIT 1) IS NULL
			ORDER BY idle_since LIMIT $2`,
		args: []any{int64(since), int64(limit)}, scan: scanIDs(&idle),
	})
	if err != nil || idle == nil {
		return nil, err
	}
	err = s.change(ctx, statement{
		sql: `SELECT id FROM runs WHERE id IN($1) ORDER BY id FOR UPDATE`, args: []any{idle}, scan: scanInto(new(int64)),
	}, statement{
		sql:  `UPDATE runs SET status = -1, idempotency_key = NULL WHERE id IN($1) AND coalesce(idle_since, $2 + CAST(1 AS BIGINT)) <= $2 RETURNING id`,
		args: []any{idle, int64(since)}, scan: scanIDs(&hidden),
	})
	return hidden, err
}

// WaitsOfRuns returns some of the waits that these runs own.
func (s *Store) WaitsOfRuns(ctx context.Context, runs []ids.ID, limit int) (waits []Sized, err error) {
	err = s.db.read(ctx, statement{sql: `SELECT id, bytes FROM waits WHERE run_id IN($1) LIMIT $2`, args: []any{runs, int64(limit)}, scan: scanSized(&waits)})
	return waits, err
}

// EraseRuns ends what HideIdleRuns began. The runs that they called become idle in their turn.
func (s *Store) EraseRuns(ctx context.Context, runs []ids.ID) error {
	const rowsAtOnce = 2000
	for erased := rowsAtOnce; erased == rowsAtOnce; {
		erased = 0
		err := s.change(ctx, statement{
			sql:  `DELETE FROM run_rows WHERE (run_id, path) IN (SELECT run_id, path FROM run_rows WHERE run_id IN($1) LIMIT $2) RETURNING seq`,
			args: []any{runs, int64(rowsAtOnce)}, scan: func(scanner) error { erased++; return ctx.Err() },
		})
		if err != nil {
			return err
		}
	}
	var last writes
	last.forIDs(runs, `UPDATE runs SET idle_since = 0 WHERE caller_id IN($1)`,
		`DELETE FROM wakes WHERE run_id IN($1)`, `DELETE FROM records WHERE wait_id IN($1)`,
		`DELETE FROM run_labels WHERE id IN($1)`, `DELETE FROM runs WHERE id IN($1)`)
	return s.change(ctx, last...)
}
