package store

import (
	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

var (
	insertDetails = newWrite(insert, "wait_details", 1, "id idempotency_key:text fingerprint:bytea spec:bytea notify:bytea resume:bytea data:bytea")
	updateResume  = newWrite(update, "wait_details", 1, "id resume:bytea")
	insertLabel   = newWrite(insert, "wait_labels", 2, "label:bytea id")
	upsertLabel   = newWrite(upsert, "wait_labels", 2, "label:bytea id")
	insertCall    = newWrite(insert, "calls", 2, "wait_id place version received_at payload:bytea")
	upsertRecord  = newWrite(upsert, "records", 3, "wait_id stream slot version recorded_at detail:bytea")
)

// txWaits are the waits that a transaction holds.
type txWaits struct {
	byID    map[ids.ID]*heldWait
	byKey   map[string]KeyUse
	inOrder []*heldWait
}

type heldWait struct {
	before, after wait.State
	damage        error
	plan          *wait.Plan // set when it is new
	resume        []byte     // set when its target changed
	calls         []wait.StoredCall
	records       map[recordSlot]wait.Record
	erased        bool
}

type recordSlot struct {
	stream ids.ID
	slot   int
}

// KeyUse is the request that first used an idempotency key.
type KeyUse struct {
	ID          ids.ID
	Fingerprint []byte
}

func (t *txWaits) load(locks *Locks) (statements []statement) {
	t.byID, t.byKey = make(map[ids.ID]*heldWait, len(locks.Waits)), map[string]KeyUse{}
	columns := newStateScanner()
	hold := func(row scanner) error {
		if err := row.Scan(columns.into...); err != nil {
			return err
		}
		state, damage := columns.state()
		t.hold(&heldWait{before: state, after: state, damage: damage})
		return nil
	}
	if len(locks.Waits) > 0 {
		statements = append(statements, statement{sql: selectState + ` FROM waits w WHERE id IN($1) FOR UPDATE SKIP LOCKED`, args: []any{locks.Waits}, scan: hold})
	}
	if len(locks.Keys) > 0 {
		statements = append(statements, statement{
			sql: `SELECT idempotency_key, id, fingerprint FROM wait_details WHERE idempotency_key IN($1)`, args: []any{locks.Keys},
			scan: func(row scanner) error {
				var key string
				var use KeyUse
				err := row.Scan(&key, (*int64)(&use.ID), &use.Fingerprint)
				t.byKey[key] = use
				return err
			},
		})
	}
	return statements
}

func (t *txWaits) hold(held *heldWait) {
	t.byID[held.after.ID] = held
	t.inOrder = append(t.inOrder, held)
}

// Wait returns a locked wait as it now stands, ErrNotFound or a *DamagedError.
func (tx *Tx) Wait(id ids.ID) (wait.State, error) {
	held := tx.waits.byID[id]
	if held == nil || held.erased {
		return wait.State{}, ErrNotFound
	}
	return held.after, held.damage
}

// KeyUse looks up one of Locks.Keys.
func (tx *Tx) KeyUse(key string) (KeyUse, bool) {
	use, used := tx.waits.byKey[key]
	return use, used
}

// Park adds a wait. Save must follow, with the same step.
func (tx *Tx) Park(step *wait.Step, plan *wait.Plan) {
	tx.waits.hold(&heldWait{after: step.State, plan: plan})
	if plan.Key != "" {
		tx.waits.byKey[plan.Key] = KeyUse{step.ID, plan.Fingerprint}
	}
}

// Save keeps a step's state, and all that must be written with it.
func (tx *Tx) Save(step *wait.Step) {
	held := tx.waits.byID[step.ID]
	if held.after = step.State; step.Ended {
		tx.tallies[endingsTally(hourOf(tx.Now), step.Status)]++
	}
	if step.Call != nil {
		held.calls = append(held.calls, *step.Call)
	}
	if step.Record != nil {
		tx.Record(step.ID, *step.Record)
	}
	if step.Retarget != nil {
		held.resume = step.Retarget
	}
	if step.Withdraw {
		tx.Withdraw(step.ID)
	}
	if step.Reminds {
		tx.outbox.reminded = append(tx.outbox.reminded, step.ID)
	}
	for _, message := range step.Messages {
		tx.Queue(tx.NewID(), step.ID, message)
	}
}

// Record adds a line to a locked wait's history.
func (tx *Tx) Record(id ids.ID, record wait.Record) {
	held := tx.waits.byID[id]
	if held.records == nil {
		held.records = map[recordSlot]wait.Record{}
	}
	held.records[recordSlot{record.Stream, record.Slot}] = record
}

// Erase removes a locked wait, damaged or not, and all that belongs to it.
func (tx *Tx) Erase(id ids.ID) {
	held := tx.waits.byID[id]
	held.erased = true
	if held.damage != nil || held.before.Notifies || held.before.Resume != "" || held.after.Resume != "" {
		tx.Withdraw(id)
	}
}

func (tx *Tx) saveWaits(changes *writes) {
	var erased []ids.ID
	for _, held := range tx.waits.inOrder {
		if held.plan == nil {
			tx.count(&held.before, -1)
		}
		if held.erased {
			erased = append(erased, held.after.ID)
			continue
		}
		tx.count(&held.after, +1)
		held.save(changes)
	}
	changes.forIDs(erased, `DELETE FROM waits WHERE id IN($1)`, `DELETE FROM wait_details WHERE id IN($1)`,
		`DELETE FROM wait_labels WHERE id IN($1)`, `DELETE FROM calls WHERE wait_id IN($1)`, `DELETE FROM records WHERE wait_id IN($1)`)
}

func (tx *Tx) count(state *wait.State, change int64) {
	if state.EndedAt == wait.Never {
		tx.tallies[WaitsWaiting] += change
	}
	if state.Resume == tarry.ResumeFailed {
		tx.tallies[ResultsGivenUp] += change
	}
}

func (h *heldWait) save(changes *writes) {
	id := int64(h.after.ID)
	switch plan := h.plan; {
	case plan != nil:
		changes.add(insertWait, stateRow(&h.after)...)
		changes.add(insertDetails, id, textOrNull(plan.Key), plan.Fingerprint, plan.SpecJSON, plan.NotifyJSON, plan.ResumeJSON, plan.Data)
		for key, value := range plan.Spec.Labels {
			changes.add(insertLabel, labelHash(key, value), id)
		}
	case h.after.Version != h.before.Version:
		changes.add(narrowestUpdate(&h.before, &h.after), stateRow(&h.after)...)
	}
	switch was, is := hasUnreached(&h.before), hasUnreached(&h.after); {
	case is && !was:
		changes.add(upsertLabel, unreachedLabel, id)
	case was && !is:
		*changes = append(*changes, statement{sql: `DELETE FROM wait_labels WHERE label = $1 AND id = $2`, args: []any{unreachedLabel, id}})
	}
	if h.resume != nil {
		changes.add(updateResume, id, h.resume)
	}
	for _, call := range h.calls {
		changes.add(insertCall, id, int64(call.Place), int64(call.Version), int64(call.At), call.JSON)
	}
	for _, record := range h.records {
		changes.add(upsertRecord, id, int64(record.Stream), int64(record.Slot), int64(record.Version), int64(record.At), record.Detail)
	}
}
