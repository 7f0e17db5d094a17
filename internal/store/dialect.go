package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// dialect is all that differs between the databases. Statements go in groups,
// so that PostgreSQL can send a group in one round trip.
type dialect interface {
	read(ctx context.Context, statements ...statement) error
	// begin runs the statements that lock and load, and then reads the clock.
	begin(ctx context.Context, lockWait patience, statements []statement) (transaction, time.Time, error)
	readClock(ctx context.Context) (time.Time, error)
	estimateNow() time.Time
	close() error
}

// patience is how long a transaction waits for a lock that it cannot pass over.
type patience string

const (
	briefly   patience = "100ms" // a whole batch waits with it
	patiently patience = "15s"
)

type transaction interface {
	run(ctx context.Context, statements []statement) error
	// commit runs the statements, and returns once they are synced to disk.
	commit(ctx context.Context, statements []statement) error
	// release rolls back unless commit succeeded.
	release()
}

// statement is SQL with its arguments, or a write with its rows.
//
// The SQL is PostgreSQL's, but for "IN($n)", whose argument is an []ids.ID or a
// []string, and "IN[SELECT …]", which is never turned into a join. Other
// arguments are int64, string, []byte or nil.
type statement struct {
	sql         string
	postgresSQL string // the same, in a form that its planner cannot get wrong; mostly empty
	args        []any
	scan        func(scanner) error // called for each row of the result

	write *write
	rows  [][]any
}

type scanner interface{ Scan(into ...any) error }

var inList = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`IN\((\$\d+)\)`) })

func scanInto(into ...any) func(scanner) error {
	return func(row scanner) error { return row.Scan(into...) }
}

func scanIDs(into *[]ids.ID) func(scanner) error {
	return func(row scanner) error {
		var id int64
		err := row.Scan(&id)
		*into = append(*into, ids.ID(id))
		return err
	}
}

// write inserts or updates many rows of one table. PostgreSQL takes more than a few
// as one statement over arrays; SQLite has no round trips, and takes them one by one.
type write struct {
	table    string
	verb     verb
	keys     int // how many of the first columns identify a row
	columns  []string
	sqlTypes []string
}

type verb int

const (
	insert verb = iota
	update
	upsert
	accumulate // an upsert that adds to the stored values
)

// newWrite takes columns as "name" for a bigint, "name:text" or "name:bytea".
func newWrite(verb verb, table string, keys int, columns string) *write {
	w := &write{table: table, verb: verb, keys: keys}
	for column := range strings.FieldsSeq(columns) {
		name, sqlType, typed := strings.Cut(column, ":")
		if !typed {
			sqlType = "bigint"
		}
		w.columns, w.sqlTypes = append(w.columns, name), append(w.sqlTypes, sqlType)
	}
	return w
}

// mustFit refuses a value of the wrong type, which an array would carry as NULL.
// It checks lone rows too, so that such a fault shows without a load.
func (w *write) mustFit(row []any) {
	for i, value := range row {
		var sqlType string
		switch value.(type) {
		case nil:
			continue
		case int64:
			sqlType = "bigint"
		case string:
			sqlType = "text"
		case []byte:
			sqlType = "bytea"
		}
		if sqlType != w.sqlTypes[i] {
			panic(fmt.Sprintf("%s.%s takes %s, not %T", w.table, w.columns[i], w.sqlTypes[i], value))
		}
	}
}

// list formats the columns from first up to end. In format, %[1]s is a column's
// name, %[2]d its position from 1, and %[3]s its type.
func (w *write) list(first, end int, format, separator string) string {
	var parts []string
	for i := first; i < end; i++ {
		parts = append(parts, fmt.Sprintf(format, w.columns[i], i+1, w.sqlTypes[i]))
	}
	return strings.Join(parts, separator)
}

// rowSQL writes one row. The parameter is a format, as for list.
func (w *write) rowSQL(parameter string) string {
	if w.verb != update {
		return w.insertSQL("VALUES (" + w.list(0, len(w.columns), parameter, ", ") + ")")
	}
	equal := "%[1]s = " + parameter
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s", w.table, w.list(w.keys, len(w.columns), equal, ", "), w.list(0, w.keys, equal, " AND "))
}

// insertSQL takes a VALUES or a SELECT.
func (w *write) insertSQL(source string) string {
	text := fmt.Sprintf("INSERT INTO %s (%s) %s", w.table, strings.Join(w.columns, ", "), source)
	if w.verb == insert {
		return text
	}
	if w.keys == len(w.columns) {
		return text + " ON CONFLICT DO NOTHING"
	}
	set := "%[1]s = excluded.%[1]s"
	if w.verb == accumulate {
		set += " + " + w.table + ".%[1]s"
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE SET %s", text, strings.Join(w.columns[:w.keys], ", "), w.list(w.keys, len(w.columns), set, ", "))
}

func orNull(at wait.Instant) any {
	if at == wait.Never {
		return nil
	}
	return int64(at)
}

func orNever(at sql.NullInt64) wait.Instant {
	if !at.Valid {
		return wait.Never
	}
	return wait.Instant(at.Int64)
}

func idOrNull(id ids.ID) any {
	if id == 0 {
		return nil
	}
	return int64(id)
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func textOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

//go:embed migrations
var migrations embed.FS

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder string, options ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, append(options, goose.WithTableName("tarry_migrations"))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the store: %w", err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the store has format %d, from a newer Tarry; this one knows formats up to %d, so upgrade it", stored, known)
	}
	return err
}

// key identifies the statement's text, for a cache.
func (s *statement) key() any {
	if s.write != nil {
		return s.write
	}
	return s.sql
}
