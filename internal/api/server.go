package api

import (
	"errors"
	"io"
	"net/http"
	"net/http/pprof"
	"os"
	"strconv"
	"sync"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/store"
)

// Health is the answer of the two probes.
type Health struct {
	Status string `json:"status"`
}

func (a *API) serverOperations() []operation {
	healthy := func(c *call) error { return c.json(Health{"ok"}) }
	document, metrics := sync.OnceValue(a.openAPI), a.Metrics.Handler()
	return []operation{{
		method: "GET", path: "/healthz", id: "health", summary: "Check that the process is up.", open: true,
		answers: map[int]any{200: Health{}}, handle: healthy,
	}, {
		method: "GET", path: "/readyz", id: "ready", summary: "Check that the database answers, and that its disk is not full.", open: true,
		answers: map[int]any{200: Health{}}, handle: func(c *call) error {
			if err := a.Store.Ready(c.Context()); err != nil {
				return err
			}
			return healthy(c)
		},
	}, {
		method: "GET", path: "/openapi.json", id: "openApi", summary: "Get this document.", open: true,
		answers: map[int]any{200: mediaType("application/json")}, handle: func(c *call) error { return c.json(document()) },
	}, {
		method: "GET", path: "/metrics", id: "metrics", summary: "Get the metrics for Prometheus.",
		answers: map[int]any{200: mediaType("text/plain")}, handle: func(c *call) error {
			metrics.ServeHTTP(c.ResponseWriter, c.Request)
			return nil
		},
	}, {
		method: "GET", path: "/v1/signing-secret", id: "getSigningSecret", summary: "Get the secret that signs deliveries.",
		answers: map[int]any{200: tarry.SigningSecret{}}, handle: func(c *call) error {
			c.ResponseWriter.Header().Set("Cache-Control", "no-store")
			return c.json(tarry.SigningSecret{Secret: a.Courier.SigningSecret()})
		},
	}, {
		method: "GET", path: "/v1/backup", id: "backup", summary: "Download a consistent copy of a SQLite store.",
		answers: map[int]any{200: backupType}, handle: a.backup,
	}}
}

const backupType mediaType = "application/vnd.sqlite3"

func (a *API) backup(c *call) error {
	stream := respond.Stream{ResponseWriter: c.ResponseWriter, Status: http.StatusOK}
	err := a.Store.Backup(c.Context(), func(copied *os.File) error {
		info, err := copied.Stat()
		if err != nil {
			return err
		}
		stream.Header().Set("Content-Type", string(backupType))
		stream.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
		_, err = io.Copy(&stream, copied)
		return err
	})
	if errors.Is(err, store.ErrNoBackup) {
		return problem.New(http.StatusConflict, "This server stores its waits in PostgreSQL. Back that up with its own tools, such as pg_dump.")
	}
	return stream.Finish(err)
}

// mountProfiles leaves out pprof's cmdline, which could hold a password.
func (a *API) mountProfiles(mux *http.ServeMux) {
	for path, handler := range map[string]http.HandlerFunc{"/debug/pprof/": pprof.Index, "/debug/pprof/profile": pprof.Profile, "/debug/pprof/trace": pprof.Trace} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if err := a.Authorize(w, r); err != nil {
				problem.Write(w, a.Engine.Explain(err))
				return
			}
			handler(w, r)
		})
	}
}
