package store

import (
	"context"
	"maps"
	"slices"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// Locks name what a transaction will decide on. It never waits for a row that
// another node holds, so nodes cannot deadlock or stall each other: see Tx.Holds.
type Locks struct {
	Runs       []ids.ID
	RunKeys    []string // idempotency keys to look up
	Flows      []string // whose newest version to look up
	Waits      []ids.ID
	Keys       []string // idempotency keys to look up
	Deliveries []ids.ID
	Lanes      []LaneLock
}

// Tx is a transaction's view. Its methods work in memory; what they changed is
// written set-wise at the end.
type Tx struct {
	Now wait.Instant // the database's clock, read once all locks were held

	store   *Store
	runs    txRuns
	waits   txWaits
	outbox  txOutbox
	tallies map[string]int64

	heldElsewhere map[ids.ID]bool
	heldKeys      []string
}

// Commit locks and loads, calls decide, and makes its changes durable.
func (s *Store) Commit(ctx context.Context, locks *Locks, decide func(*Tx) error) error {
	tx := &Tx{store: s, tallies: map[string]int64{}}
	open, now, err := s.db.begin(ctx, briefly, slices.Concat(tx.lockKeys(locks), tx.runs.load(locks), tx.waits.load(locks), tx.outbox.load(locks)))
	if err != nil {
		return err
	}
	defer open.release()
	if tx.Now = s.instant(now); s.Shared() {
		if err := open.run(ctx, tx.findHeld(locks)); err != nil {
			return err
		}
	}
	if err := decide(tx); err != nil {
		return err
	}
	if err := open.run(ctx, tx.withdrawals()); err != nil {
		return err
	}
	changes := tx.runs.finish()
	tx.saveWaits(&changes)
	tx.saveOutbox(&changes)
	for _, name := range slices.Sorted(maps.Keys(tx.tallies)) {
		if change := tx.tallies[name]; change != 0 {
			changes.add(addTally, name, s.shard, change)
		}
	}
	return open.commit(ctx, changes)
}

var addTally = newWrite(accumulate, "tallies", 2, "name:text shard total")

// NewID returns an id that sorts by the transaction's time.
func (tx *Tx) NewID() ids.ID { return tx.store.NewID(tx.Now) }

// writes gathers rows into one statement for each kind of write.
type writes []statement

func (ws *writes) add(w *write, row ...any) {
	i := slices.IndexFunc(*ws, func(s statement) bool { return s.write == w })
	if i < 0 {
		i, *ws = len(*ws), append(*ws, statement{write: w})
	}
	row = row[:len(w.columns)]
	w.mustFit(row)
	(*ws)[i].rows = append((*ws)[i].rows, row)
}

// forIDs adds statements whose one argument is the list, unless it is empty.
func (ws *writes) forIDs(list []ids.ID, sqls ...string) {
	for _, sql := range sqls {
		if len(list) > 0 {
			*ws = append(*ws, statement{sql: sql, args: []any{list}})
		}
	}
}

// change commits statements that need no decision, in a transaction of their own.
func (s *Store) change(ctx context.Context, statements ...statement) error {
	tx, _, err := s.db.begin(ctx, patiently, nil)
	if err != nil {
		return err
	}
	defer tx.release()
	return tx.commit(ctx, statements)
}
