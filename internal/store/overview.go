package store

import (
	"context"
	"database/sql"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// OldestWaiting returns the waits that have been waiting the longest.
func (s *Store) OldestWaiting(ctx context.Context, limit int) (oldest []ids.ID, err error) {
	err = s.db.read(ctx, statement{
		// Waiting has the lowest code. With "=", PostgreSQL may walk the ended waits by id instead.
		sql:  `SELECT id FROM waits WHERE status <= $1 ORDER BY status, id LIMIT $2`,
		args: []any{codeOf(statuses, tarry.StatusWaiting), int64(limit)}, scan: scanIDs(&oldest),
	})
	return oldest, err
}

// FlowsOfWaits returns the flow of each of these waits that a run owns.
func (s *Store) FlowsOfWaits(ctx context.Context, list []ids.ID) (map[ids.ID]string, error) {
	flows := map[ids.ID]string{}
	if len(list) == 0 {
		return flows, nil
	}
	return flows, s.db.read(ctx, statement{
		sql: `SELECT id, (SELECT flow FROM runs WHERE runs.id = waits.run_id) FROM waits WHERE id IN($1) AND run_id + 0 > 0`, args: []any{list},
		scan: func(row scanner) error {
			var id int64
			var flow sql.NullString
			err := row.Scan(&id, &flow)
			flows[ids.ID(id)] = flow.String
			return err
		},
	})
}

// A wait has this label only while hasUnreached holds, so ended waits never slow
// the search. No flow has an empty name.
var (
	unreachedLabel = labelHash("", "")
	unreachedIndex = index{"wait_labels", "label", unreachedLabel}
)

func hasUnreached(s *wait.State) bool { return s.Unreached.Len() > 0 && !s.Status.Ended() }

// UnreachedAmong returns those of these waits that Filter.Unreached would find.
func (s *Store) UnreachedAmong(ctx context.Context, list []ids.ID) (found []ids.ID, err error) {
	if len(list) > 0 {
		err = s.db.read(ctx, unreachedIndex.among(list, &found))
	}
	return found, err
}

// OpenSteps returns, for each of these runs, the path of one of its innermost open steps.
func (s *Store) OpenSteps(ctx context.Context, runs []ids.ID) (map[ids.ID]string, error) {
	paths := map[ids.ID]string{}
	if len(runs) == 0 {
		return paths, nil
	}
	// A step's path sorts before those of the steps inside it.
	return paths, s.db.read(ctx, statement{
		sql: `SELECT id, (SELECT path FROM run_rows WHERE run_id = runs.id AND live = 1 ORDER BY path DESC LIMIT 1) FROM runs WHERE id IN($1)`, args: []any{runs},
		scan: func(row scanner) error {
			var id int64
			var path sql.NullString
			err := row.Scan(&id, &path)
			paths[ids.ID(id)] = path.String
			return err
		},
	})
}

// FailingDeliveries returns, for each of the first lanes, the most tried of the
// deliveries that have failed and will be tried again. It looks only at the far
// end of each lane, which is where backing off puts them.
func (s *Store) FailingDeliveries(ctx context.Context, maxLanes int) (failing []Delivery, err error) {
	const lookedAt = 20
	lanes, err := s.Lanes(ctx, 0, maxLanes)
	if err != nil || len(lanes) == 0 {
		return nil, err
	}
	worst, statements := make([]Delivery, len(lanes)), make([]statement, len(lanes))
	seen := txOutbox{byID: map[ids.ID]*heldDelivery{}}
	for i, head := range lanes {
		statements[i] = statement{
			sql: selectDelivery + ` WHERE lane = $1 ORDER BY due_at DESC LIMIT $2`, args: []any{int64(head.Lane), int64(lookedAt)},
			scan: func(row scanner) error {
				held, err := seen.hold(row)
				if held.Failures() > worst[i].Failures() {
					worst[i] = held.Delivery
				}
				return err
			},
		}
	}
	err = s.db.read(ctx, statements...)
	for _, delivery := range worst {
		if delivery.ID != 0 {
			failing = append(failing, delivery)
		}
	}
	return failing, err
}

// Failures counts the attempts that are over.
func (d *Delivery) Failures() int {
	if d.Leased {
		return d.Attempts - 1
	}
	return d.Attempts
}

// LatestRecord returns the newest line of one stream of a wait's history, if it has any.
func (s *Store) LatestRecord(ctx context.Context, id, stream ids.ID) (records []wait.Record, err error) {
	err = s.db.read(ctx, statement{
		sql:  `SELECT recorded_at, detail FROM records WHERE wait_id = $1 AND stream = $2 ORDER BY recorded_at DESC LIMIT 1`,
		args: []any{int64(id), int64(stream)},
		scan: func(row scanner) error {
			records = []wait.Record{{Stream: stream}}
			return row.Scan((*int64)(&records[0].At), &records[0].Detail)
		},
	})
	return records, err
}

// SizedCall is a call whose JSON may have been left out for its size.
type SizedCall struct {
	wait.StoredCall
	Bytes int
}

// SmallCalls reads the calls at these places, with the payloads of up to maxBytes.
func (s *Store) SmallCalls(ctx context.Context, id ids.ID, places []int, maxBytes int) (map[int]SizedCall, error) {
	calls, list := map[int]SizedCall{}, make([]ids.ID, len(places))
	if len(places) == 0 {
		return calls, nil
	}
	for i, place := range places {
		list[i] = ids.ID(place) // the one type of integer that IN takes
	}
	return calls, s.db.read(ctx, statement{
		sql: `SELECT place, received_at, length(payload), CASE WHEN length(payload) <= $3 THEN payload END
			FROM calls WHERE wait_id = $1 AND place IN($2)`,
		args: []any{int64(id), list, int64(maxBytes)},
		scan: func(row scanner) error {
			var call SizedCall
			var place, bytes int64
			err := row.Scan(&place, (*int64)(&call.At), &bytes, &call.JSON)
			call.Place, call.Bytes = int(place), int(bytes)
			calls[call.Place] = call
			return err
		},
	})
}
