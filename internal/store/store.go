// Package store loads and saves waits, deliveries and runs. It holds no rules. Its SQL
// is written once; SQLite and PostgreSQL differ only in a thin dialect.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

var (
	// ErrUnavailable marks a failure of the database as a whole. If it came
	// during a commit, the outcome is unknown, so the work must not be replayed.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrContended marks a transaction that lost to another and was rolled back.
	ErrContended = errors.New("another transaction was in the way")
	// ErrHeld marks a change that was not made, because another node holds one of its rows.
	ErrHeld = errors.New("another node holds the row")
	// ErrNotFound is the answer for a row that is not there.
	ErrNotFound = errors.New("not found")
)

// DamagedError reports a stored row that no release could have written.
type DamagedError struct {
	ID    ids.ID
	Cause error
	IsRun bool
}

func (e *DamagedError) Error() string {
	return "a stored record is damaged: " + e.Cause.Error()
}

// Options choose the database.
type Options struct {
	DataDir     string           // for SQLite
	PostgresURL string           // used instead, when set
	Clock       func() time.Time // replaces the database's clock, in tests
}

// Store is one database.
type Store struct {
	db    dialect
	clock func() time.Time
	ids   *ids.Source
	name  string // among the nodes
	shard int64  // of the tallies, so that nodes seldom write the same row

	// Both are made once and kept, so that links and signatures outlive any server.
	LinkKey, SigningKey []byte
}

const tallyShards = 128

// Open connects, migrates, and takes a node number.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{clock: options.Clock}
	var err error
	if options.PostgresURL != "" {
		s.db, err = openPostgres(ctx, options.PostgresURL)
	} else {
		s.db, err = openSQLite(ctx, options.DataDir)
	}
	if err != nil {
		return nil, err
	}
	if err := s.join(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) join(ctx context.Context) error {
	var node int64
	statements := []statement{{
		sql:  `INSERT INTO tallies VALUES ('starts', 0, 1) ON CONFLICT (name, shard) DO UPDATE SET total = tallies.total + 1 RETURNING total`,
		scan: scanInto(&node),
	}}
	for name, key := range map[string]*[]byte{"link key": &s.LinkKey, "signing key": &s.SigningKey} {
		fresh := make([]byte, 32)
		rand.Read(fresh)
		statements = append(statements,
			statement{sql: `INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING`, args: []any{name, fresh}},
			statement{sql: `SELECT value FROM settings WHERE name = $1`, args: []any{name}, scan: scanInto(key)})
	}
	tx, _, err := s.db.begin(ctx, patiently, statements)
	if err != nil {
		return err
	}
	defer tx.release()
	if s.ids, s.name = ids.NewSource(node), strconv.FormatInt(node, 10); s.Shared() {
		s.shard = node % tallyShards
	}
	return tx.commit(ctx, nil)
}

// Close ends all connections.
func (s *Store) Close() error { return s.db.close() }

// Shared reports whether other servers may be using the same database.
func (s *Store) Shared() bool {
	_, shared := s.db.(*postgres)
	return shared
}

// Now estimates the database's clock without asking it. It serves for planning;
// decisions use a transaction's Now.
func (s *Store) Now() wait.Instant { return s.instant(s.db.estimateNow()) }

func (s *Store) instant(databaseTime time.Time) wait.Instant {
	if s.clock != nil {
		databaseTime = s.clock()
	}
	return wait.At(databaseTime)
}

// NewID returns an id that no other server of this store makes.
func (s *Store) NewID(now wait.Instant) ids.ID { return s.ids.Next(now.Time()) }

// Skew asks the database for the time, and returns how far it is ahead of this machine.
func (s *Store) Skew(ctx context.Context) (time.Duration, error) {
	before := time.Now()
	now, err := s.db.readClock(ctx)
	return s.instant(now).Time().Sub(before.Add(time.Since(before) / 2)), err
}

// The running totals.
const (
	WaitsWaiting      = "waits waiting"
	DeliveriesPending = "deliveries pending"
	ResultsGivenUp    = "results given up"
	RunsLive          = "runs live"
)

// Tallies returns the running totals by name.
func (s *Store) Tallies(ctx context.Context) (map[string]int64, error) {
	totals := map[string]int64{}
	return totals, s.db.read(ctx, statement{sql: `SELECT name, total FROM tallies WHERE name > $1`, args: []any{endingsTally(endOfHours, "")}, scan: func(row scanner) error {
		var name string
		var total int64
		err := row.Scan(&name, &total)
		totals[name] += total
		return err
	}})
}
