package store

import (
	"context"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

// Run is a run's header. A small run comes with all else too, so that stepping
// or showing it needs no further query.
type Run struct {
	ID       ids.ID
	Revision int
	Header   []byte

	Whole bool
	Rows  []flow.Row // by path
	Wakes []Wake
}

// Wake is a stored flow.Wake. An empty Payload was too large, and is read by WakePayload.
type Wake struct {
	ID      ids.ID
	Payload []byte
}

const (
	runIsSmall  = `r.bytes <= 32768`
	smallRuns   = `[SELECT id FROM runs r WHERE id IN($1) AND ` + runIsSmall + `]`
	wakeColumns = `w.id, CASE WHEN length(w.payload) > 8192 THEN $2 ELSE w.payload END`
	selectRow   = `SELECT path, seq, status, state, `
)

// Runs reads the runs that exist among these, and the rows and wakes of the
// small ones among withRows and withWakes. Those may be newer than the header.
func (s *Store) Runs(ctx context.Context, list, withRows, withWakes []ids.ID) (map[ids.ID]*Run, error) {
	runs := make(map[ids.ID]*Run, len(list))
	statements := []statement{{
		sql: `SELECT id, revision, header, CASE WHEN ` + runIsSmall + ` THEN 1 ELSE 0 END FROM runs r WHERE id IN($1) AND ` + runIsKept, args: []any{list},
		scan: func(row scanner) error {
			var revision, small int64
			run := new(Run)
			err := row.Scan((*int64)(&run.ID), &revision, &run.Header, &small)
			run.Revision, run.Whole = int(revision), small == 1
			runs[run.ID] = run
			return err
		},
	}}
	var owner int64
	if len(withRows) > 0 {
		statements = append(statements, statement{
			sql: selectRow + `output, run_id FROM run_rows WHERE run_id IN` + smallRuns + ` ORDER BY run_id, path`, args: []any{withRows},
			scan: scanRows(func(row flow.Row) {
				if run := runs[ids.ID(owner)]; run != nil {
					run.Rows = append(run.Rows, row)
				}
			}, &owner),
		})
	}
	if len(withWakes) > 0 {
		statements = append(statements, statement{
			sql: `SELECT ` + wakeColumns + `, run_id FROM wakes w WHERE run_id IN` + smallRuns, args: []any{withWakes, []byte{}},
			scan: func(row scanner) error {
				var wake Wake
				err := row.Scan((*int64)(&wake.ID), &wake.Payload, &owner)
				if run := runs[ids.ID(owner)]; run != nil {
					run.Wakes = append(run.Wakes, wake)
				}
				return err
			},
		})
	}
	err := s.db.read(ctx, statements...)
	for _, run := range runs {
		run.Whole = run.Whole && run.Rows != nil // it may have grown between the queries
	}
	return runs, err
}

func scanRows(each func(flow.Row), more ...any) func(scanner) error {
	var row flow.Row
	var seq int64
	var status string
	into := append([]any{&row.Path, &seq, &status, &row.State, &row.Output}, more...)
	return func(scanned scanner) error {
		if err := scanned.Scan(into...); err != nil {
			return err
		}
		row.Seq, row.Status = int(seq), tarry.StepStatus(status)
		each(row)
		return nil
	}
}

func (s *Store) runRows(ctx context.Context, query string, run ids.ID, args ...any) (rows []flow.Row, err error) {
	err = s.db.read(ctx, statement{sql: selectRow + query, args: append([]any{int64(run)}, args...), scan: scanRows(func(row flow.Row) { rows = append(rows, row) })})
	return rows, err
}

// RunRow returns one row, or nil, with or without its Output.
func (s *Store) RunRow(ctx context.Context, run ids.ID, path string, withOutput bool) (*flow.Row, error) {
	output := `NULL`
	if withOutput {
		output = `output`
	}
	rows, err := s.runRows(ctx, output+` FROM run_rows WHERE run_id = $1 AND path = $2`, run, path)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], err
}

// LiveRows implements flow.Source's Live.
func (s *Store) LiveRows(ctx context.Context, run ids.ID, prefix, after string, limit int) ([]flow.Row, error) {
	return s.runRows(ctx, `NULL FROM run_rows WHERE run_id = $1 AND live = 1 AND path > $2 AND path < $3 ORDER BY path LIMIT $4`, run, max(prefix, after), endOf(prefix), int64(limit))
}

// OutputRows implements flow.Source's Outputs.
func (s *Store) OutputRows(ctx context.Context, run ids.ID, prefix string) ([]flow.Row, error) {
	return s.runRows(ctx, `output FROM run_rows WHERE run_id = $1 AND path >= $2 AND path < $3`, run, prefix, endOf(prefix))
}

// StepRows returns the step instances that began after the one with this Seq, without outputs.
func (s *Store) StepRows(ctx context.Context, run ids.ID, afterSeq, limit int) ([]flow.Row, error) {
	return s.runRows(ctx, `NULL FROM run_rows WHERE run_id = $1 AND seq > 0 AND seq > $2 ORDER BY seq LIMIT $3`, run, int64(afterSeq), int64(limit))
}

// Wakes returns some wake-ups of a run. Its index makes them the oldest.
func (s *Store) Wakes(ctx context.Context, run ids.ID, limit int) (wakes []Wake, err error) {
	err = s.db.read(ctx, statement{
		sql: `SELECT ` + wakeColumns + ` FROM wakes w WHERE run_id = $1 LIMIT $3`, args: []any{int64(run), []byte{}, int64(limit)},
		scan: func(row scanner) error {
			var wake Wake
			err := row.Scan((*int64)(&wake.ID), &wake.Payload)
			wakes = append(wakes, wake)
			return err
		},
	})
	return wakes, err
}

// WakePayload returns a wake-up of any size, and nil if it has been consumed.
func (s *Store) WakePayload(ctx context.Context, id ids.ID) (payload []byte, err error) {
	err = s.db.read(ctx, statement{sql: `SELECT payload FROM wakes WHERE id = $1`, args: []any{int64(id)}, scan: scanInto(&payload)})
	return payload, err
}

// WokenRun is a run that has something to hear, and the oldest such thing.
type WokenRun struct{ ID, Oldest ids.ID }

// WokenRuns returns, in order, the next runs that have wake-ups.
func (s *Store) WokenRuns(ctx context.Context, after ids.ID, limit int) (woken []WokenRun, err error) {
	err = s.db.read(ctx, statement{
		sql:  walk("wakes", "run_id") + ` SELECT stop, (SELECT id FROM wakes WHERE run_id = stop LIMIT 1) FROM walk WHERE stop IS NOT NULL`,
		args: []any{int64(after), int64(limit)},
		scan: func(row scanner) error {
			var run WokenRun
			err := row.Scan((*int64)(&run.ID), (*int64)(&run.Oldest))
			woken = append(woken, run)
			return err
		},
	})
	return woken, err
}

// Request is what an http step sends.
type Request struct {
	Bytes     int
	Payload   []byte // nil if it is larger than was asked for
	Withdrawn bool
}

// Request returns the request of a delivery, with a payload of at most this size.
func (s *Store) Request(ctx context.Context, id ids.ID, most int) (request Request, err error) {
	var length, withdrawn int64
	err = s.db.read(ctx, statement{
		sql: `SELECT length(payload), CASE WHEN length(payload) <= CAST($2 AS BIGINT) THEN payload END,
			coalesce((SELECT withdrawn FROM deliveries WHERE id = $1), 1) FROM requests WHERE id = $1`,
		args: []any{int64(id), int64(most)}, scan: scanInto(&length, &request.Payload, &withdrawn),
	})
	if request.Bytes, request.Withdrawn = int(length), withdrawn != 0; err == nil && length == 0 {
		err = ErrNotFound
	}
	return request, err
}

// Setback is the latest failed attempt at a request that will be tried again.
type Setback struct {
	Path    string `json:"path"`
	Attempt int    `json:"attempt"`
	Cause   string `json:"cause"`
}

// Setbacks returns those of a run's first open requests.
func (s *Store) Setbacks(ctx context.Context, run ids.ID, limit int) (setbacks []Setback, err error) {
	err = s.db.read(ctx, statement{
		sql:  `SELECT (SELECT detail FROM records WHERE wait_id = $1 AND stream = d.id AND slot = 0) FROM deliveries d WHERE owner_id = $1 AND attempts > 0 LIMIT $2`,
		args: []any{int64(run), int64(limit)},
		scan: func(row scanner) error {
			var detail []byte
			var setback Setback
			err := row.Scan(&detail)
			if jsonio.Unmarshal(detail, &setback) == nil {
				setbacks = append(setbacks, setback)
			}
			return err
		},
	})
	return setbacks, err
}

// RunFilter chooses runs. All of its parts must hold.
type RunFilter struct {
	Status tarry.RunStatus
	Flow   string
	Labels map[string]string
	Key    string
}

// RunStatuses returns every status that a RunFilter can name.
func RunStatuses() []tarry.RunStatus { return slices.Clone(runStatuses) }

// FindRuns is FindWaits for runs.
func (s *Store) FindRuns(ctx context.Context, filter RunFilter, before ids.ID, limit int) ([]ids.ID, error) {
	var indexes []index
	if filter.Key != "" {
		indexes = append(indexes, keyed("runs", filter.Key))
	}
	if filter.Status != "" {
		indexes = append(indexes, index{"runs", "status", codeOf(runStatuses, filter.Status)})
	}
	if filter.Flow != "" {
		indexes = append(indexes, index{"runs", "flow", filter.Flow})
	}
	for key, value := range filter.Labels {
		indexes = append(indexes, index{"run_labels", "label", labelHash(key, value)})
	}
	if indexes == nil {
		indexes = []index{whole("runs")}
	}
	return s.intersect(ctx, indexes, before, limit)
}
