package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// Delivery is a row of the outbox.
type Delivery struct {
	ID    ids.ID
	Owner ids.ID
	wait.Message

	DueAt    wait.Instant // while Leased, the end of the lease
	Leased   bool
	Attempts int          // grows with each lease, so a stale holder is recognised
	FirstAt  wait.Instant // of the first attempt

	Withdrawn bool // its run no longer wants it, but an attempt was under way
	Orphaned  bool // not stored: the holder of the lease before this one never reported back
}

// LaneLock asks for the earliest deliveries of one lane that no other node holds.
type LaneLock struct {
	Lane  wait.Lane
	Limit int
}

const (
	leaseColumns   = "id due_at leased attempts first_at withdrawn"
	selectDelivery = `SELECT id, due_at, leased, attempts, first_at, withdrawn, owner_id, channel, lane, place, round FROM deliveries`
)

var (
	insertDelivery = newWrite(insert, "deliveries", 1, leaseColumns+" owner_id channel:text lane place round")
	updateDelivery = newWrite(update, "deliveries", 1, leaseColumns)
)

func (d *Delivery) row() []any {
	return []any{
		int64(d.ID), int64(d.DueAt), flag(d.Leased), int64(d.Attempts), orNull(d.FirstAt), flag(d.Withdrawn),
		int64(d.Owner), string(d.Channel), int64(d.Lane), int64(d.Place), int64(d.Round),
	}
}

// txOutbox is the deliveries that a transaction holds or adds.
type txOutbox struct {
	byID      map[ids.ID]*heldDelivery
	byLane    map[wait.Lane][]*heldDelivery
	queued    []*Delivery
	withdrawn map[ids.ID]int // for each owner, how many of queued came before
	reminded  []ids.ID       // owners whose earlier reminders are void
}

type heldDelivery struct {
	Delivery
	before  Delivery
	removed bool
}

func (t *txOutbox) load(locks *Locks) (statements []statement) {
	t.byID, t.byLane, t.withdrawn = map[ids.ID]*heldDelivery{}, map[wait.Lane][]*heldDelivery{}, map[ids.ID]int{}
	if len(locks.Deliveries) > 0 {
		statements = append(statements, statement{
			sql: selectDelivery + ` WHERE id IN($1) FOR UPDATE SKIP LOCKED`, args: []any{locks.Deliveries},
			scan: func(row scanner) error { _, err := t.hold(row); return err },
		})
	}
	for _, lock := range locks.Lanes {
		statements = append(statements, statement{
			sql: selectDelivery + ` WHERE lane = $1 ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED`, args: []any{int64(lock.Lane), int64(lock.Limit)},
			scan: func(row scanner) error {
				held, err := t.hold(row)
				t.byLane[lock.Lane] = append(t.byLane[lock.Lane], held)
				return err
			},
		})
	}
	return statements
}

func (t *txOutbox) hold(row scanner) (*heldDelivery, error) {
	var d Delivery
	var leased, withdrawn, attempts, place, round int64
	var firstAt sql.NullInt64
	err := row.Scan((*int64)(&d.ID), (*int64)(&d.DueAt), &leased, &attempts, &firstAt, &withdrawn, (*int64)(&d.Owner), (*string)(&d.Channel), (*int64)(&d.Lane), &place, &round)
	d.Leased, d.Withdrawn, d.Attempts, d.FirstAt, d.Place, d.Round = leased != 0, withdrawn != 0, int(attempts), orNever(firstAt), int(place), int(round)
	if t.byID[d.ID] == nil {
		t.byID[d.ID] = &heldDelivery{Delivery: d, before: d}
	}
	return t.byID[d.ID], err
}

func (t *txOutbox) live(held *heldDelivery) bool {
	_, withdrawn := t.withdrawn[held.Owner]
	return !held.removed && !withdrawn
}

// Delivery returns one of Locks.Deliveries, or nil. Changes to it are saved.
func (tx *Tx) Delivery(id ids.ID) *Delivery {
	if held := tx.outbox.byID[id]; held != nil && tx.outbox.live(held) {
		return &held.Delivery
	}
	return nil
}

// Lane returns the deliveries of one of Locks.Lanes, and whether the lane may
// have more. Changes to them are saved.
func (tx *Tx) Lane(lock LaneLock) (deliveries []*Delivery, more bool) {
	for _, held := range tx.outbox.byLane[lock.Lane] {
		if tx.outbox.live(held) {
			deliveries = append(deliveries, &held.Delivery)
		}
	}
	return deliveries, len(tx.outbox.byLane[lock.Lane]) >= lock.Limit
}

// Queue adds a delivery that is due at once.
func (tx *Tx) Queue(id, owner ids.ID, message wait.Message) {
	tx.outbox.queued = append(tx.outbox.queued, &Delivery{ID: id, Owner: owner, Message: message, DueAt: tx.Now, FirstAt: wait.Never})
}

// Queued returns the deliveries that the transaction adds. Changes to them are saved.
func (tx *Tx) Queued() []*Delivery {
	var queued []*Delivery
	for i, delivery := range tx.outbox.queued {
		if i >= tx.outbox.withdrawn[delivery.Owner] {
			queued = append(queued, delivery)
		}
	}
	return queued
}

// Remove deletes a locked delivery.
func (tx *Tx) Remove(id ids.ID) { tx.outbox.byID[id].removed = true }

// Withdraw deletes all that an owner has queued so far.
func (tx *Tx) Withdraw(owner ids.ID) { tx.outbox.withdrawn[owner] = len(tx.outbox.queued) }

// withdrawals run ahead of the other writes, because the tally needs their count.
// What they leave, for being held or too many, is found void when its turn comes.
func (tx *Tx) withdrawals() (statements []statement) {
	withdraw := func(owners []ids.ID, condition string) {
		if len(owners) == 0 {
			return
		}
		statements = append(statements, statement{
			sql:  `DELETE FROM deliveries WHERE id IN[SELECT id FROM deliveries WHERE owner_id IN($1)` + condition + ` LIMIT 20000 FOR UPDATE SKIP LOCKED] RETURNING id`,
			args: []any{owners},
			scan: func(row scanner) error {
				var id int64
				err := row.Scan(&id)
				delete(tx.outbox.byID, ids.ID(id))
				tx.tallies[DeliveriesPending]--
				return err
			},
		})
	}
	withdraw(slices.Collect(maps.Keys(tx.outbox.withdrawn)), "")
	withdraw(tx.outbox.reminded, " AND round > 0")
	return statements
}

func (tx *Tx) saveOutbox(changes *writes) {
	var removed, requests []ids.ID
	for id, held := range tx.outbox.byID {
		switch {
		case held.removed:
			if removed = append(removed, id); held.Channel == wait.ByRequest {
				requests = append(requests, id)
			}
		case held.Delivery != held.before:
			changes.add(updateDelivery, held.row()...)
		}
	}
	slices.Sort(removed)
	changes.forIDs(removed, `DELETE FROM deliveries WHERE id IN($1)`)
	changes.forIDs(requests, `DELETE FROM requests WHERE id IN($1)`)
	queued := tx.Queued()
	for _, delivery := range queued {
		changes.add(insertDelivery, delivery.row()...)
	}
	tx.tallies[DeliveriesPending] += int64(len(queued) - len(removed))
}

// walk hops from one value of an index's first column to the next, however many
// rows each has. It starts after $1 and yields at most $2 values, and then a NULL.
func walk(table, column string) string {
	return fmt.Sprintf(`WITH RECURSIVE walk(stop, hops) AS (
		SELECT (SELECT min(%[2]s) FROM %[1]s WHERE %[2]s > $1), 1
		UNION ALL
		SELECT (SELECT min(%[2]s) FROM %[1]s WHERE %[2]s > walk.stop), hops + 1 FROM walk WHERE stop IS NOT NULL AND hops < $2)`, table, column)
}

// LaneHead is when a lane's earliest delivery is due.
type LaneHead struct {
	Lane  wait.Lane
	DueAt wait.Instant
}

// Lanes returns, in order, the next lanes that have deliveries.
func (s *Store) Lanes(ctx context.Context, after wait.Lane, limit int) (heads []LaneHead, err error) {
	err = s.db.read(ctx, statement{
		sql:  walk("deliveries", "lane") + ` SELECT stop, (SELECT min(due_at) FROM deliveries WHERE lane = stop) FROM walk WHERE stop IS NOT NULL`,
		args: []any{int64(after), int64(limit)},
		scan: func(row scanner) error {
			var head LaneHead
			err := row.Scan((*int64)(&head.Lane), (*int64)(&head.DueAt))
			heads = append(heads, head)
			return err
		},
	})
	return heads, err
}

// ExpireLeases ends every lease. It is for the only server of a store, which
// knows at its start that their holder is dead.
func (s *Store) ExpireLeases(ctx context.Context) error {
	return s.change(ctx, statement{sql: `UPDATE deliveries SET due_at = $1 WHERE leased = 1`, args: []any{int64(s.Now())}})
}
