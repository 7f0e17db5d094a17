// Package testkit runs real servers, databases and receivers for tests.
package testkit

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarry/tarry/internal/testkit/pgserver"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// Missing skips a test that needs something this machine lacks. With
// TARRY_TEST_ALL=1 that is a failure.
func Missing(t testing.TB, reason any) {
	t.Helper()
	if os.Getenv("TARRY_TEST_ALL") == "1" {
		t.Fatalf("TARRY_TEST_ALL is set, but: %v", reason)
	}
	t.Skip(reason)
}

// Eventually waits for background work to make a condition true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var postgres struct {
	once   sync.Once
	server *pgserver.Server
	err    error
}

// Main is the TestMain of a package whose tests use PostgresURL or Binary.
func Main(m *testing.M) {
	m.Run()
	if postgres.server != nil {
		postgres.server.Stop()
	}
	if binary.dir != "" {
		_ = os.RemoveAll(binary.dir)
	}
}

// PostgresURL returns an empty database in the package's own PostgreSQL.
func PostgresURL(t testing.TB) string {
	t.Helper()
	postgres.once.Do(func() { postgres.server, postgres.err = pgserver.Start() })
	checkPostgres(t, postgres.err)
	url, err := postgres.server.NewDatabase()
	checkPostgres(t, err)
	return url
}

// OwnPostgres starts a PostgreSQL that the test may crash, and returns it with a database's URL.
func OwnPostgres(t testing.TB) (*pgserver.Server, string) {
	t.Helper()
	server, err := pgserver.Start()
	checkPostgres(t, err)
	t.Cleanup(server.Stop)
	url, err := server.NewDatabase()
	checkPostgres(t, err)
	return server, url
}

// PooledURL is PostgresURL through a PgBouncer in transaction mode.
func PooledURL(t testing.TB) string {
	t.Helper()
	pooled, stop, err := pgserver.StartPooler(PostgresURL(t))
	checkPostgres(t, err)
	t.Cleanup(stop)
	Eventually(t, "PgBouncer answers", func() bool {
		conn, err := pgconn.Connect(t.Context(), pooled)
		return err == nil && conn.Close(t.Context()) == nil
	})
	return pooled
}

func checkPostgres(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, pgserver.ErrNotInstalled) || errors.Is(err, pgserver.ErrNoPgBouncer) {
		Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// EachStore runs a test on SQLite and on PostgreSQL. The URL is empty for SQLite.
func EachStore(t *testing.T, test func(t *testing.T, postgresURL string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		if os.Getenv("TARRY_TEST_POOLED") == "1" {
			test(t, PooledURL(t))
		} else {
			test(t, PostgresURL(t))
		}
	})
}
