package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

// FileName is the SQLite database in the data folder.
const FileName = "tarry.db"

const busyTimeout = "busy_timeout(5000)"

var (
	writerPragmas = []string{
		"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", busyTimeout, "temp_store(MEMORY)",
		"wal_autocheckpoint(4000)", fmt.Sprintf("journal_size_limit(%d)", longLogBytes),
	}
	readerPragmas = []string{busyTimeout, "temp_store(MEMORY)", "cache_size(-1024)"}
)

// sqlite has one connection that writes, and a pool that reads.
type sqlite struct {
	dir     string
	lock    *flock.Flock
	readers sqlitePool
	writer  sqlitePool
	writing sync.Mutex // held from begin to release

	triedLogBytes int64 // the log's size at the last try to restart it
	diskRefused   atomic.Bool
}

// sqlitePool keeps each statement prepared.
type sqlitePool struct {
	*sql.DB
	prepared sync.Map // SQL text or *write → *sql.Stmt
}

func openSQLite(ctx context.Context, dir string) (_ dialect, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	path := filepath.Join(dir, FileName)
	s := &sqlite{dir: dir, lock: flock.New(filepath.Join(dir, "tarry.lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another Tarry server is using %s; stop it, choose another --data-dir, or share a --postgres database", path)
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open %s: %w", path, err), s.close())
		}
	}()
	if err := makePrivate(path); err != nil {
		return nil, err
	}
	removeStaleBackups(dir)
	_, _ = driver.Fdatasync(true) // as durable as fsync, and quicker where it exists
	if err := s.writer.open(path, writerPragmas, 1); err != nil {
		return nil, err
	}
	if err := migrate(ctx, s.writer.DB, goose.DialectSQLite3, "sqlite"); err != nil {
		return nil, err
	}
	return s, s.readers.open(path, readerPragmas, min(8, runtime.GOMAXPROCS(0)+2))
}

// makePrivate covers a restored backup too. SQLite gives its other files the same mode.
func makePrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	_ = file.Chmod(0o600) // some mounted volumes have no modes
	return file.Close()
}

func (p *sqlitePool) open(path string, pragmas []string, connections int) (err error) {
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	if p.DB, err = sql.Open("sqlite", dsn.String()); err != nil {
		return err
	}
	p.SetMaxOpenConns(connections)
	p.SetMaxIdleConns(connections)
	return nil
}

func (s *sqlite) close() (err error) {
	for _, db := range []*sql.DB{s.readers.DB, s.writer.DB} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return errors.Join(err, s.lock.Unlock())
}

func (s *sqlite) estimateNow() time.Time { return time.Now() }

// SQLite runs in this process, so its clock is ours.
func (s *sqlite) readClock(ctx context.Context) (time.Time, error) {
	err := s.read(ctx, statement{sql: `SELECT count(*) FROM settings`, scan: scanInto(new(int64))})
	return time.Now(), err
}

func (s *sqlite) read(_ context.Context, statements ...statement) error {
	return s.readers.run(statements...)
}

func (s *sqlite) begin(_ context.Context, _ patience, statements []statement) (transaction, time.Time, error) {
	s.writing.Lock()
	s.restartLongLog()
	tx := &sqliteTx{sqlite: s}
	err := s.writer.run(statement{sql: "BEGIN IMMEDIATE"})
	if err == nil {
		err = s.writer.run(statements...)
	}
	if err != nil {
		tx.release()
		return nil, time.Time{}, err
	}
	return tx, time.Now(), nil
}

type sqliteTx struct {
	*sqlite
	committed bool
}

func (tx *sqliteTx) run(_ context.Context, statements []statement) error {
	return tx.writer.run(statements...)
}

func (tx *sqliteTx) commit(_ context.Context, statements []statement) (err error) {
	defer func() { tx.noteFailure(err) }()
	if err := tx.writer.run(statements...); err != nil {
		return err
	}
	err = tx.writer.run(statement{sql: "COMMIT"})
	if err != nil && !errors.Is(err, ErrUnavailable) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	tx.committed = err == nil
	return err
}

func (tx *sqliteTx) release() {
	if !tx.committed {
		_ = tx.writer.run(statement{sql: "ROLLBACK"}) // fails when SQLite has rolled back by itself
	}
	tx.writing.Unlock()
}

// run takes no context: with one, the driver starts a goroutine per statement.
func (p *sqlitePool) run(statements ...statement) error {
	for i := range statements {
		if err := p.runOne(&statements[i]); err != nil {
			return classifySQLite(err)
		}
	}
	return nil
}

func (p *sqlitePool) runOne(s *statement) error {
	prepared, err := p.prepare(s)
	if err != nil {
		return err
	}
	if s.write != nil {
		for _, row := range s.rows {
			if _, err := prepared.Exec(row...); err != nil {
				return err
			}
		}
		return nil
	}
	args := make([]any, len(s.args))
	for i, arg := range s.args {
		switch args[i] = arg; arg.(type) {
		case []ids.ID, []string:
			args[i] = string(jsonio.Marshal(arg))
		}
	}
	if s.scan == nil {
		_, err := prepared.Exec(args...)
		return err
	}
	rows, err := prepared.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := s.scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (p *sqlitePool) prepare(s *statement) (*sql.Stmt, error) {
	key := s.key()
	if prepared, ok := p.prepared.Load(key); ok {
		return prepared.(*sql.Stmt), nil
	}
	prepared, err := p.Prepare(sqliteText(s))
	if err == nil {
		p.prepared.Store(key, prepared)
	}
	return prepared, err
}

func sqliteText(s *statement) string {
	if s.write != nil {
		return s.write.rowSQL("?%[2]d")
	}
	text := strings.NewReplacer(" FOR UPDATE", "", " SKIP LOCKED", "", "IN[", "IN (", "]", ")").Replace(s.sql) // the one writer holds every lock
	return inList().ReplaceAllString(text, "IN (SELECT value FROM json_each($1))")
}

func classifySQLite(err error) error {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		switch failure.Code() & 0xff {
		case codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_BUSY, codes.SQLITE_NOMEM, codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY:
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return err
}
