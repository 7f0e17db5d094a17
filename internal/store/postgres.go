package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Settings last for one transaction, so that they hold behind a pooler.
const (
	// Every query here is a lookup by index. This keeps a plan that was made on
	// empty tables right for full ones, and spares planning each call anew.
	planSettings = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`
	// A stalled node loses its locks, and no server setting can make a commit unsynced.
	writeSettings = planSettings + `, set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', '5s', true),
		set_config('application_name', '` + writerName + `', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`
	writerName = "tarry commit"
	// PostgreSQL's usual compression takes longer than all the rest of storing a large payload.
	quickCompression = `, set_config('default_toast_compression', 'lz4', true)`
	// now() would be stale after a wait for a lock.
	clockQuery = `SELECT clock_timestamp()`

	postgresTimeout = 30 * time.Second
)

type postgres struct {
	pool *pgxpool.Pool
	traits
	texts sync.Map // textKey → the text to send
	clock atomic.Pointer[clockReading]
}

type clockReading struct{ database, local time.Time }

func openPostgres(ctx context.Context, url string) (dialect, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its text could hold the password
		return nil, errors.New("--postgres is not a URL of the form postgres://USER:PASSWORD@HOST:5432/DATABASE; percent-encode special characters in the password")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	found, err := findTraits(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	if found.pooled || config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // names no statement, so any pooler will do
	}
	if err := migratePostgres(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	config.AfterConnect = forbidCancel
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &postgres{pool: pool, traits: found}, err
}

// traits are what differs from one PostgreSQL server to another.
type traits struct {
	pooled bool // a pooler such as PgBouncer stands between, and makes up a process id
	hasLZ4 bool
}

func findTraits(ctx context.Context, config *pgx.ConnConfig) (found traits, err error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return found, fmt.Errorf("reach PostgreSQL: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	var pid uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid(), EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals))`,
		pgx.QueryExecModeSimpleProtocol).Scan(&pid, &found.hasLZ4)
	found.pooled = pid != conn.PgConn().PID()
	return found, err
}

// forbidCancel voids the cancel request that pgx sends when a connection breaks or
// times out. PostgreSQL would stop waiting for its synchronous standby, and show
// everyone a commit that a failover can still undo.
func forbidCancel(_ context.Context, conn *pgx.Conn) error {
	clear(conn.PgConn().SecretKey())
	return nil
}

func migratePostgres(ctx context.Context, config *pgx.ConnConfig) error {
	db := stdlib.OpenDB(*config)
	defer db.Close()
	locker, err := lock.NewPostgresTableLocker(lock.WithTableName("tarry_migration_lock"), lock.WithTableLockTimeout(200*time.Millisecond, 3000))
	if err != nil {
		return err
	}
	return migrate(ctx, db, goose.DialectPostgres, "postgres", goose.WithLocker(locker))
}

func (p *postgres) close() error {
	p.pool.Close()
	return nil
}

func (p *postgres) estimateNow() time.Time {
	reading := p.clock.Load()
	return reading.database.Add(time.Since(reading.local))
}

func (p *postgres) clockStatement(now *time.Time) statement {
	return statement{sql: clockQuery, scan: func(row scanner) error {
		err := row.Scan(now)
		p.clock.Store(&clockReading{*now, time.Now()})
		return err
	}}
}

func (p *postgres) readClock(ctx context.Context) (now time.Time, err error) {
	err = p.read(ctx, p.clockStatement(&now))
	return now, err
}

func (p *postgres) read(ctx context.Context, statements ...statement) error {
	conn, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.release()
	return conn.run(ctx, append([]statement{{sql: planSettings}}, statements...))
}

func (p *postgres) begin(ctx context.Context, lockWait patience, statements []statement) (transaction, time.Time, error) {
	var now time.Time
	conn, err := p.acquire(ctx)
	if err != nil {
		return nil, now, err
	}
	opening := []statement{{sql: "BEGIN ISOLATION LEVEL READ COMMITTED"}, {sql: writeSettings, args: []any{string(lockWait)}}}
	if p.hasLZ4 {
		opening[1].sql += quickCompression
	}
	if err := conn.run(ctx, append(append(opening, statements...), p.clockStatement(&now))); err != nil {
		conn.release()
		return nil, now, err
	}
	return conn, now, nil
}

type postgresConn struct {
	*postgres
	conn *pgxpool.Conn
}

func (p *postgres) acquire(ctx context.Context) (*postgresConn, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgresTimeout)
	defer cancel()
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return &postgresConn{p, conn}, nil
}

func (c *postgresConn) commit(ctx context.Context, statements []statement) error {
	return c.run(ctx, append(statements, statement{sql: "COMMIT"}))
}

func (c *postgresConn) release() {
	if link := c.conn.Conn().PgConn(); !link.IsClosed() && link.TxStatus() != 'I' {
		_ = c.run(context.Background(), []statement{{sql: "ROLLBACK"}}) // on failure the pool drops the connection
	}
	c.conn.Release()
}

// run outlives a caller that has gone, since pgx would close the connection.
func (c *postgresConn) run(ctx context.Context, statements []statement) error {
	if len(statements) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgresTimeout)
	defer cancel()
	var batch pgx.Batch
	for i := range statements {
		c.queue(&batch, &statements[i])
	}
	return c.classify(c.conn.SendBatch(ctx, &batch).Close())
}

func (c *postgresConn) classify(err error) error {
	const uniqueViolation, lockTimeout, readOnly = "23505", "55P03", "25006"
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case c.conn.Conn().IsClosed(), refused && refusal.Code == readOnly:
		c.pool.Reset() // after a restart or a failover, the other connections are no better
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case !refused:
		return err
	case refusal.Code == lockTimeout:
		return fmt.Errorf("%w: %w", ErrHeld, err)
	case refusal.Code == uniqueViolation, strings.HasPrefix(refusal.Code, "40"):
		return fmt.Errorf("%w: %w", ErrContended, err)
	}
	switch refusal.Code[:2] {
	case "08", "53", "57", "58": // connection, resources, operator, system
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}
