package testkit

import (
	"bytes"
	"database/sql"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/store"
)

// Key is the API key of every test server.
const Key = "a-key-for-tests-only"

// Option changes the settings of a test server.
type Option func(*server.Config)

// OnPostgres uses that database, or SQLite for an empty URL.
func OnPostgres(url string) Option { return func(c *server.Config) { c.Postgres = url } }

// StillClock makes the server's clock move only with Advance.
func StillClock(c *server.Config) {
	start := time.Now().Truncate(time.Millisecond)
	c.Clock = func() time.Time { return start }
}

// Server is a real server in the test's process, with a clock that the test can move.
type Server struct {
	Caller
	DataDir string

	config  server.Config
	running *server.Server
	clock   func() time.Time
	ahead   atomic.Int64
	log     lockedBuffer
}

// NewServer starts a server on loopback, and stops it when the test ends.
func NewServer(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := &Server{Caller: Caller{T: t, Key: Key}}
	s.config = server.Config{
		Listen: FreeAddress(t), DataDir: t.TempDir(), APIKeys: []string{Key}, Clock: time.Now,
		Log: slog.New(slog.NewJSONHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	for _, option := range options {
		option(&s.config)
	}
	if s.DataDir, s.clock = s.config.DataDir, time.Now; s.config.Clock != nil {
		s.clock, s.config.Clock = s.config.Clock, s.Now
	}
	s.Start()
	t.Cleanup(func() {
		s.Stop()
		logOnFailure(t, s.Log())
	})
	return s
}

// EachServer runs a test with a server on each database.
func EachServer(t *testing.T, test func(t *testing.T, s *Server), options ...Option) {
	EachStore(t, func(t *testing.T, postgresURL string) {
		test(t, NewServer(t, append([]Option{OnPostgres(postgresURL)}, options...)...))
	})
}

// Start starts a stopped server again, on the same address and store.
func (s *Server) Start() {
	s.T.Helper()
	running, err := server.Start(s.T.Context(), s.config)
	if err != nil {
		s.T.Fatal(err)
	}
	if s.running = running; s.URL == "" {
		s.URL = running.URL()
	}
}

// Stop stops the server gracefully.
func (s *Server) Stop() {
	if err := s.running.Stop(); err != nil {
		s.T.Error(err)
	}
	Client.CloseIdleConnections()
}

// Restart is Stop and Start.
func (s *Server) Restart() {
	s.Stop()
	s.Start()
}

// Now is the server's clock.
func (s *Server) Now() time.Time { return s.clock().Add(time.Duration(s.ahead.Load())) }

// Advance moves the server's clock forward.
func (s *Server) Advance(by time.Duration) {
	s.ahead.Add(int64(by))
	s.running.Wake()
}

// Log returns all that the server has logged.
func (s *Server) Log() string { return s.log.String() }

// SQL opens the server's database behind its back.
func (s *Server) SQL() *sql.DB {
	s.T.Helper()
	driver, source := "pgx", s.config.Postgres
	if source == "" {
		path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(s.DataDir, store.FileName)), "/")
		driver, source = "sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)"}).String()
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { _ = db.Close() })
	return db
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
