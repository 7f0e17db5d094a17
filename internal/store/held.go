package store

import (
	"slices"

	"github.com/tarry/tarry/internal/ids"
)

// lockKeys stands in for SKIP LOCKED on idempotency keys, whose rows do not exist
// yet. Without it, the insert would wait for another node's open transaction.
func (tx *Tx) lockKeys(locks *Locks) []statement {
	if !tx.store.Shared() || len(locks.Keys)+len(locks.RunKeys) == 0 {
		return nil
	}
	return []statement{{
		sql:  `SELECT key FROM unnest(CAST($1 AS text ARRAY)) key WHERE NOT pg_try_advisory_xact_lock(hashtextextended(key, 0))`,
		args: []any{slices.Concat(locks.Keys, locks.RunKeys)},
		scan: func(row scanner) error {
			tx.heldKeys = append(tx.heldKeys, "")
			return row.Scan(&tx.heldKeys[len(tx.heldKeys)-1])
		},
	}}
}

// findHeld tells, of the rows that were asked for and not locked, those that
// another node holds from those that do not exist.
func (tx *Tx) findHeld(locks *Locks) (statements []statement) {
	ask := func(table string, wanted []ids.ID, locked func(ids.ID) bool) {
		if missing := slices.DeleteFunc(slices.Clone(wanted), locked); len(missing) > 0 {
			statements = append(statements, statement{sql: `SELECT id FROM ` + table + ` WHERE id IN($1)`, args: []any{missing}, scan: func(row scanner) error {
				var id int64
				err := row.Scan(&id)
				tx.heldElsewhere[ids.ID(id)] = true
				return err
			}})
		}
	}
	tx.heldElsewhere = map[ids.ID]bool{}
	ask("runs", locks.Runs, func(id ids.ID) bool { return tx.runs.byID[id] != nil })
	ask("waits", locks.Waits, func(id ids.ID) bool { return tx.waits.byID[id] != nil })
	ask("deliveries", locks.Deliveries, func(id ids.ID) bool { return tx.outbox.byID[id] != nil })
	return statements
}

// Contended reports whether another node holds any row that the transaction asked for.
func (tx *Tx) Contended() bool { return len(tx.heldElsewhere)+len(tx.heldKeys) > 0 }

// Holds reports whether the transaction has every one of these rows that exists.
func (tx *Tx) Holds(locks *Locks) bool {
	return !slices.ContainsFunc(slices.Concat(locks.Keys, locks.RunKeys), func(key string) bool { return slices.Contains(tx.heldKeys, key) }) &&
		!slices.ContainsFunc(slices.Concat(locks.Runs, locks.Waits, locks.Deliveries), func(id ids.ID) bool { return tx.heldElsewhere[id] })
}
