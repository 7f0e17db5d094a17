package store

import (
	"database/sql"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// A value's place in this list is its stored code, so only append to it.
var runStatuses = []tarry.RunStatus{tarry.RunRunning, tarry.RunWaiting, tarry.RunComplete, tarry.RunStopped, tarry.RunFailed, tarry.RunCancelled}

const (
	// "+ 0" keeps a planner from scanning the status index for a few ids.
	runIsLive  = `status + 0 BETWEEN 0 AND 1`
	runIsKept  = `status + 0 >= 0` // not being erased
	runColumns = "id revision bytes header:bytea"
	rowColumns = "run_id path:text seq live status:text state:bytea"
)

var (
	insertRun         = newWrite(insert, "runs", 1, runColumns+" status idle_since flow:text idempotency_key:text caller_id")
	updateRun         = newWrite(update, "runs", 1, runColumns+" status idle_since")
	updateRunProgress = newWrite(update, "runs", 1, runColumns)
	insertRunLabel    = newWrite(insert, "run_labels", 2, "label:bytea id")
	upsertRow         = newWrite(upsert, "run_rows", 2, rowColumns+" output:bytea")
	upsertRowState    = newWrite(upsert, "run_rows", 2, rowColumns)
	insertWake        = newWrite(insert, "wakes", 1, "id run_id payload:bytea")
	insertRequest     = newWrite(insert, "requests", 1, "id payload:bytea")
)

// txRuns are the runs that a transaction holds, and what it writes for them.
type txRuns struct {
	byID     map[ids.ID]*heldRun
	byKey    map[runKey]ids.ID
	versions map[string]int
	changes  writes
	consumed []ids.ID
}

type heldRun struct {
	revision, bytes, status int64
	idleSince               sql.NullInt64
}

type runKey struct{ flow, key string }

func (t *txRuns) load(locks *Locks) (statements []statement) {
	if len(locks.Runs)+len(locks.Flows) == 0 {
		return nil
	}
	t.byID, t.byKey, t.versions = map[ids.ID]*heldRun{}, map[runKey]ids.ID{}, map[string]int{}
	if len(locks.Runs) > 0 {
		statements = append(statements, statement{
			sql: `SELECT id, revision, bytes, status, idle_since FROM runs WHERE id IN($1) FOR UPDATE SKIP LOCKED`, args: []any{locks.Runs},
			scan: func(row scanner) error {
				var id int64
				held := new(heldRun)
				err := row.Scan(&id, &held.revision, &held.bytes, &held.status, &held.idleSince)
				t.byID[ids.ID(id)] = held
				return err
			},
		})
	}
	if len(locks.RunKeys) > 0 {
		statements = append(statements, statement{
			sql: `SELECT flow, idempotency_key, id FROM runs WHERE idempotency_key IN($1)`, args: []any{locks.RunKeys},
			scan: func(row scanner) error {
				var key runKey
				var id int64
				err := row.Scan(&key.flow, &key.key, &id)
				t.byKey[key] = ids.ID(id)
				return err
			},
		})
	}
	if len(locks.Flows) > 0 {
		statements = append(statements, statement{
			sql: `SELECT name, version FROM flows WHERE name IN($1) AND deleted = 0`, args: []any{locks.Flows},
			scan: func(row scanner) error {
				var name string
				var version int64
				err := row.Scan(&name, &version)
				t.versions[name] = int(version)
				return err
			},
		})
	}
	return statements
}

func (t *txRuns) finish() writes {
	t.changes.forIDs(t.consumed, `DELETE FROM wakes WHERE id IN($1)`)
	return t.changes
}

// Revision returns how often one of Locks.Runs has been saved, and zero if it is not there.
func (tx *Tx) Revision(run ids.ID) int {
	if held := tx.runs.byID[run]; held != nil && held.status >= 0 {
		return int(held.revision)
	}
	return 0
}

// RunWithKey looks up one of Locks.RunKeys, and returns zero if the flow has not seen it.
func (tx *Tx) RunWithKey(flowName, key string) ids.ID { return tx.runs.byKey[runKey{flowName, key}] }

// NewestVersion looks up one of Locks.Flows, and returns zero if there is no such flow.
func (tx *Tx) NewestVersion(flowName string) int { return tx.runs.versions[flowName] }

// SaveRun keeps the header and the rows of a new run, or of one of Locks.Runs.
func (tx *Tx) SaveRun(c *flow.Changes, header []byte) {
	const rowOverhead = 100
	h, changes := &c.Header, &tx.runs.changes
	id, held := int64(h.ID), tx.runs.byID[h.ID]
	isNew := held == nil
	if isNew {
		held = &heldRun{status: -1}
		tx.runs.byID[h.ID] = held
	}
	for _, prefix := range c.Delete {
		*changes = append(*changes, statement{sql: `DELETE FROM run_rows WHERE run_id = $1 AND path >= $2 AND path < $3`, args: []any{id, prefix, endOf(prefix)}})
	}
	for _, park := range c.Park {
		changes.add(insertLabel, flowLabel(h.Flow), int64(park.ID))
	}
	for _, row := range c.Put {
		w := upsertRow
		if held.bytes += int64(rowOverhead + len(row.Path) + len(row.State) + len(row.Output)); row.Output == nil {
			w = upsertRowState
		}
		changes.add(w, id, row.Path, int64(row.Seq), flag(row.Live()), string(row.Status), row.State, row.Output)
	}

	w, status := updateRunProgress, codeOf(runStatuses, h.Status)
	if status != held.status {
		w = updateRun
		tx.tallies[RunsLive] += flag(!h.Status.Ended()) - flag(!isNew && !valueOf(runStatuses, held.status).Ended())
	}
	// A retry that fails at once moves the end but not the status. A called run is kept as long as its caller.
	if idleSince := (sql.NullInt64{Int64: int64(h.EndedAt), Valid: h.Status.Ended()}); idleSince != held.idleSince && h.Caller.Run == 0 {
		w, held.idleSince = updateRun, idleSince
	}
	if isNew {
		w = insertRun
		for key, value := range h.Labels {
			changes.add(insertRunLabel, labelHash(key, value), id)
		}
		if h.Key != "" {
			tx.runs.byKey[runKey{h.Flow, h.Key}] = h.ID
		}
	}
	held.revision, held.status = held.revision+1, status
	changes.add(w, id, held.revision, held.bytes, header, status, orNull(orNever(held.idleSince)), h.Flow, textOrNull(h.Key), idOrNull(h.Caller.Run))
}

// endOf returns the first text past all paths with a prefix that ends in "/" or is empty.
func endOf(prefix string) string {
	if prefix == "" {
		return "\U0010FFFF"
	}
	return strings.TrimSuffix(prefix, "/") + string(rune('/'+1))
}

// AddWake leaves a run something to hear, without locking it.
func (tx *Tx) AddWake(run ids.ID, wake *flow.Wake) Wake {
	stored := Wake{tx.NewID(), jsonio.Marshal(wake)}
	tx.runs.changes.add(insertWake, int64(stored.ID), int64(run), stored.Payload)
	return stored
}

// ConsumeWakes deletes what a run has heard.
func (tx *Tx) ConsumeWakes(wakes ...ids.ID) { tx.runs.consumed = append(tx.runs.consumed, wakes...) }

// Send queues the request of an http step.
func (tx *Tx) Send(id, run ids.ID, lane wait.Lane, request []byte) {
	tx.runs.changes.add(insertRequest, int64(id), request)
	tx.Queue(id, run, wait.Message{Channel: wait.ByRequest, Lane: lane, Place: wait.Everyone})
}

// NoteSetback keeps why a locked request is being tried again.
func (tx *Tx) NoteSetback(request *Delivery, setback Setback) {
	tx.runs.changes.add(upsertRecord, int64(request.Owner), int64(request.ID), int64(0), int64(0), int64(tx.Now), jsonio.Marshal(setback))
}
