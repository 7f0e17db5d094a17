package server_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func TestOnlyThePublicPathsAreOpen(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, func(c *server.Config) { c.APIKeys = []string{"an-older-key-that-works, " + testkit.Key} })
	for _, path := range []string{"/healthz", "/readyz", "/openapi.json"} {
		s.Send("GET", s.URL+path, "").Is(200)
	}
	for _, path := range []string{"/v1/waits", "/metrics", "/v1/backup", "/v1/signing-secret", "/debug/pprof/heap", "/unknown"} {
		s.Send("GET", s.URL+path, "").Is(401, "Bearer")
		s.Send("GET", s.URL+path, "", "Authorization", "Bearer wrong").Is(401, "not one of")
		s.Send("GET", s.URL+path, "", "Authorization", "Bearer ").Is(401)
		s.Send("GET", s.URL+path, "", "Authorization", "Basic "+testkit.Key).Is(401)
	}
	s.Send("GET", s.URL+"/v1/waits", "", "Authorization", "bearer an-older-key-that-works").Is(200)
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	t.Parallel()
	running := testkit.NewServer(t)
	for want, config := range map[string]server.Config{
		"--public-url is required": {Listen: "0.0.0.0:0"},
		"HOST:PORT":                {Listen: "8277"},
		"--public-url must":        {PublicURL: "tarry.example.com"},
		"16 or more":               {APIKeys: []string{"hidden"}},
		"--retention":              {Retention: "30"},
		"--allow-host":             {AllowHosts: []string{"n8n:5678"}},
		"--mail-from":              {SMTP: "smtp://user:hidden@127.0.0.1"},
		"--smtp must":              {SMTP: "user:hidden@127.0.0.1", MailFrom: "a@example.com"},
		"--postgres":               {Postgres: "postgres://user:hidden@[bad"},
		"another Tarry server":     {DataDir: running.DataDir},
		"--listen":                 {Listen: strings.TrimPrefix(running.URL, "http://")},
	} {
		if config.Log = slog.New(slog.DiscardHandler); config.DataDir == "" {
			config.DataDir = t.TempDir()
		}
		if _, err := server.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestTheMadeKeyAndTheStoreArePrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a folder #1 with 100% odd names")
	s := testkit.NewServer(t, func(c *server.Config) { c.APIKeys, c.DataDir = nil, dir })
	var err error
	s.Key, err = server.ReadKey(dir)
	testkit.Same(t, err, nil)
	s.Restart()
	s.Create(`{}`)
	testkit.Same(t, strings.Contains(s.Log(), s.Key), false)
	for _, name := range []string{"", "api-key", "tarry.db", "tarry.db-wal"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || (runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0) {
			t.Errorf("%q: %v, %v", name, info, err)
		}
	}
}

func TestAStoreFromANewerReleaseIsRefused(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		s := testkit.NewServer(t, testkit.OnPostgres(postgresURL))
		s.Stop()
		_, err := s.SQL().Exec(`INSERT INTO tarry_migrations (version_id, is_applied) VALUES (9999, true)`)
		testkit.Same(t, err, nil)
		_, err = server.Start(t.Context(), server.Config{Listen: "127.0.0.1:0", DataDir: s.DataDir, Postgres: postgresURL})
		if err == nil || !strings.Contains(err.Error(), "newer Tarry") {
			t.Fatal(err)
		}
	})
}

func TestAProxyMayKeepOrStripThePrefixAndChangeTheHost(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"/tools/tarry", "/c", "/v1"} {
		s := testkit.NewServer(t, func(c *server.Config) { c.PublicURL = "https://public.example" + prefix + "/" })
		for _, arrivesAs := range []string{prefix, ""} {
			w := s.Call("POST", arrivesAs+"/v1/waits", `{}`).Is(201).Wait()
			testkit.Same(t, w.CallbackURL, "https://public.example"+prefix+"/c/"+token(w.CallbackURL))
			request, _ := http.NewRequest(http.MethodPost, s.URL+arrivesAs+"/c/"+token(w.CallbackURL)+"?a=1", nil)
			request.Host = "internal.example"
			s.Exchange(request).Is(200, "complete")
			testkit.Same(t, s.Get(w.ID).Calls["default"].Query, map[string]any{"a": "1"})
		}
	}
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	reply := s.Send("GET", s.URL+"/openapi.json", "").Is(200, `"openapi":"3.1.0"`, `"/v1/waits/{id}/cancel"`, `"/c/{token}"`, `"callbackUrls"`, `"format":"date-time"`)
	document := testkit.Decode[struct {
		Components struct{ Schemas map[string]any }
	}](reply)
	references := regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(reply.Body, -1)
	testkit.Same(t, len(references) > 20, true)
	for _, reference := range references {
		if document.Components.Schemas[reference[1]] == nil {
			t.Errorf("%s is not defined", reference[1])
		}
	}
}

func TestClockSkewIsMeasuredAndLogged(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		s.Advance(time.Hour)
		if skew := s.Metric("tarry_db_clock_skew_seconds"); skew < 3570 || skew > 3630 {
			t.Fatalf("the skew is %v", skew)
		}
		testkit.Same(t, strings.Contains(s.Log(), `"level":"WARN","msg":"the database's clock differs`), true)
	})
}

func TestABackupRestoresWithItsURLs(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		s := testkit.NewServer(t, testkit.OnPostgres(postgresURL))
		w := s.Create(`{"callbacks": ["a", "b"]}`)
		s.Answer(w.CallbackURLs["a"], `1`).Is(200)
		backup := s.Call("GET", "/v1/backup", "")
		if postgresURL != "" {
			backup.Is(409, "pg_dump")
			return
		}
		dir := t.TempDir()
		testkit.Same(t, os.WriteFile(filepath.Join(dir, "tarry.db"), []byte(backup.Is(200).Body), 0o600), nil)
		restored := testkit.NewServer(t, func(c *server.Config) { c.DataDir = dir })
		restored.Answer(restored.URL+"/c/"+token(w.CallbackURLs["b"]), `2`).Is(200, `"status":"complete"`)
		testkit.Same(t, len(restored.Get(w.ID).Calls), 2)
	})
}

func TestALostDatabaseIs503AndLosesNothing(t *testing.T) {
	t.Parallel()
	postgres, url := testkit.OwnPostgres(t)
	s := testkit.NewServer(t, testkit.OnPostgres(url))
	w := s.Create(`{}`)
	s.Create(`{"duration": "1m"}`)
	testkit.Same(t, postgres.Crash(), nil)

	for _, reply := range []testkit.Reply{s.Answer(w.CallbackURL, `1`), s.Call("POST", "/v1/waits", `{}`), s.Call("GET", "/v1/waits/"+w.ID, ""), s.Call("GET", "/readyz", "")} {
		testkit.Same(t, reply.Is(503, "database").Header.Get("Retry-After"), "1")
	}
	s.Call("GET", "/healthz", "").Is(200)
	s.Call("GET", "/metrics", "").Is(200)
	s.Advance(time.Minute)

	testkit.Same(t, postgres.Resume(), nil)
	testkit.Eventually(t, "the server is ready", func() bool { return s.Call("GET", "/readyz", "").Status == 200 })
	s.Answer(w.CallbackURL, `1`).Is(200, `"status":"complete"`)
	awaitTimer(s, 0)
}
