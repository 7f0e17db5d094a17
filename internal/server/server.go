// Package server checks the settings, wires the parts together, and starts and stops them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tarry/tarry/internal/api"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/callback"
	"github.com/tarry/tarry/internal/console"
	"github.com/tarry/tarry/internal/courier"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/guard"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/mailer"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/n8n"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/store"
)

// stopTimeout is how long requests in flight get to finish.
const stopTimeout = 5 * time.Second

// Server is a running Tarry.
type Server struct {
	url, publicURL string
	log            *slog.Logger
	store          *store.Store
	engine         *engine.Engine
	courier        *courier.Courier
	runner         *runner.Runner
	console        *console.Console
	http           *http.Server
	idle           freshConnections

	drain    time.Duration
	stopOnce sync.Once
	stopErr  error
}

// Start returns once the server takes requests.
func Start(ctx context.Context, cfg Config) (_ *Server, err error) {
	cfg.fillDefaults()
	base, baseErr := cfg.publicBase()
	keys, keysErr := cfg.givenKeys()
	outbound, guardErr := guard.New(cfg.AllowHosts, cfg.PublicURL == "", net.DefaultResolver.LookupNetIP)
	mail, mailErr := mailer.New(cfg.SMTP, cfg.MailFrom)
	retention, retentionErr := durationFlag("--retention", cfg.Retention)
	drain, drainErr := durationFlag("--drain", cfg.Drain)
	if err := errors.Join(baseErr, keysErr, guardErr, mailErr, retentionErr, drainErr); err != nil {
		return nil, err
	}

	s := &Server{drain: drain, log: cfg.Log}
	if s.store, err = store.Open(ctx, store.Options{DataDir: cfg.DataDir, PostgresURL: cfg.Postgres, Clock: cfg.Clock}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.store.Close())
		}
	}()
	if keys == nil {
		key, err := readOrMakeKey(cfg.DataDir)
		if err != nil {
			return nil, fmt.Errorf("keep an API key in --data-dir (or set TARRY_API_KEY): %w", err)
		}
		keys = []string{key}
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses that address, or choose another with --listen", err)
	}
	if s.url = "http://" + listener.Addr().String(); base == nil {
		base = &url.URL{Scheme: "http", Host: listener.Addr().String()}
	}
	s.publicURL = base.String()

	measures, minter, bodies := metrics.New(s.store, cfg.Log), links.NewMinter(s.publicURL, s.store.LinkKey), body.NewBudget()
	s.engine = engine.New(s.store, retention, measures, cfg.Log)
	s.courier = courier.New(courier.Parts{Store: s.store, Engine: s.engine, Links: minter, Guard: outbound, Mailer: mail, Metrics: measures, Log: cfg.Log, Version: cfg.Version, Secrets: cfg.Secrets})
	s.runner = runner.New(runner.Parts{Store: s.store, Engine: s.engine, Courier: s.courier, Links: minter, Metrics: measures, Log: cfg.Log})
	if err := s.courier.Recover(ctx); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.engine.Start(s.courier, s.runner)
	s.courier.Start()
	s.runner.Run()
	_, _ = measures.CheckSkew(ctx)

	mux := http.NewServeMux()
	public := &callback.Handler{Engine: s.engine, Runner: s.runner, Links: minter, Bodies: bodies, Metrics: measures}
	mux.HandleFunc("/c/", public.ServeCallback)
	mux.HandleFunc("/t/", public.ServeTrigger)
	management := &api.API{Engine: s.engine, Runner: s.runner, Store: s.store, Courier: s.courier, Links: minter, Bodies: bodies, Metrics: measures, Keys: keys, PublicURL: s.publicURL, Version: cfg.Version}
	s.console = &console.Console{Engine: s.engine, Runner: s.runner, Store: s.store, Courier: s.courier, Links: minter, Bodies: bodies, Keys: keys, Public: base, Version: cfg.Version, Authorize: management.Authorize}
	management.ConsoleLink, management.NoSuchPage = s.console.Link, s.console.NoSuchPage
	management.Mount(mux)
	s.console.Mount(mux)
	(&n8n.Protocol{Engine: s.engine, Store: s.store, Bodies: bodies, Authorize: management.Authorize}).Mount(mux)
	s.serve(listener, withOptionalPrefix(base.Path, mux))

	where := []any{"store", "sqlite", "data_dir", cfg.DataDir}
	if cfg.Postgres != "" {
		where = []any{"store", "postgres"}
	}
	cfg.Log.Info("Tarry is ready", append(where, "listen", s.url, "public_url", s.publicURL, "version", cfg.Version)...)
	return s, nil
}

func (s *Server) serve(listener net.Listener, handler http.Handler) {
	s.http = &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), ConnState: s.idle.track,
	}
	s.http.RegisterOnShutdown(s.engine.Drain)
	s.http.RegisterOnShutdown(s.idle.close)
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the listener failed", "error", err.Error())
		}
	}()
}

// withOptionalPrefix serves alike whether a proxy strips the prefix or keeps it.
func withOptionalPrefix(prefix string, mux *http.ServeMux) http.Handler {
	if prefix == "" {
		return mux
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, found := strings.CutPrefix(r.URL.Path, prefix+"/"); found {
			stripped := *r
			stripped.URL = &url.URL{Path: "/" + rest, RawQuery: r.URL.RawQuery}
			// The prefix may itself look like one of our paths, such as /c or /v1.
			_, asItIs := mux.Handler(r)
			if _, pattern := mux.Handler(&stripped); pattern != "/" && !strings.HasPrefix(asItIs, "/v1/") {
				r = &stripped
			}
		} else if r.URL.Path == prefix {
			if _, pattern := mux.Handler(r); pattern == "/" {
				console.AddSlash(w, r)
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
}

// freshConnections are those that have sent nothing yet. Shutdown would wait 5 s for each.
type freshConnections struct{ sync.Map }

func (f *freshConnections) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		f.Store(conn, nil)
	case http.StateActive, http.StateClosed:
		f.Delete(conn)
	}
}

func (f *freshConnections) close() {
	for conn := range f.Range {
		_ = conn.(net.Conn).Close()
	}
}

// URL is where the server listens.
func (s *Server) URL() string { return s.url }

// ConsoleLink signs a browser in at the listening address, as the holder of the first key.
func (s *Server) ConsoleLink() string { return s.console.Link(s.url, s.console.Keys[0]).URL }

// Wake makes the background work look at the clock again, after Config.Clock has jumped.
func (s *Server) Wake() {
	s.engine.Wake()
	s.courier.Wake()
	s.runner.Wake()
}

// Stop finishes the deliveries and then the requests that are in flight, and closes the store.
func (s *Server) Stop() error {
	s.stopOnce.Do(func() {
		// Deliveries go first, as a receiver may call back before it answers.
		finishes(s.drain+stopTimeout, func() { s.courier.Stop(s.drain) })
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			_ = s.http.Close()
		}
		closed := make(chan error, 1)
		if finishes(stopTimeout, func() { s.runner.Stop(); s.engine.Stop(); closed <- s.store.Close() }) {
			s.stopErr = <-closed
		} else {
			s.log.Warn("the database does not answer, so its work is left for the next start")
		}
		s.log.Info("Tarry has stopped")
	})
	return s.stopErr
}

// finishes leaves work behind once its time is up. Exiting is safe at any moment.
func finishes(limit time.Duration, work func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
