package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/testkit/pgserver"
)

const (
	tarrySQLite   = "tarry-sqlite"
	tarryPostgres = "tarry-postgres"
	restate       = "restate"
	dbos          = "dbos"
)

var systemNames = []string{tarrySQLite, tarryPostgres, restate, dbos}

func isTarry(system string) bool { return system == tarrySQLite || system == tarryPostgres }

// Ports can be fixed, because the network namespace is the benchmark's own.
const (
	serverAddress       = "127.0.0.1:8277"
	restateAdminAddress = "127.0.0.1:8278"
	restateNodeAddress  = "127.0.0.1:8279"
	restateAppAddress   = "127.0.0.1:8280"

	serverURL = "http://" + serverAddress
)

const startTimeout = 2 * time.Minute

// api is how one system is asked for waits and timers.
type api interface {
	createWait(c *client, callbacks int, data []byte) (ticket, error)
	createTimer(c *client, due time.Time, resumeURL string, data []byte) error
}

// ticket is how to answer a wait, and where its result can be awaited.
type ticket struct {
	callbackURLs []string
	resultURL    string
	resultHeader http.Header
	resultMarker []byte // what the result must hold beside the payloads
	payloadField []byte // if set, the field whose value the one payload must be
}

func (t ticket) answer(c *client, party int, payload []byte) error {
	_, err := c.post(t.callbackURLs[party], plainHeader, payload)
	return err
}

func (t ticket) requireResult(c *client, payloads ...[]byte) error {
	result, err := c.get(t.resultURL, t.resultHeader)
	if err != nil {
		return err
	}
	if t.payloadField != nil {
		payloads = [][]byte{slices.Concat(t.payloadField, payloads[0])}
	}
	return errors.Join(requirePayloads(result, t.resultMarker), requirePayloads(result, payloads...))
}

// tuning picks between settings where a system has no one fastest.
type tuning int

const (
	forShortWaits tuning = iota
	forManyWaits
)

// system is one of the compared systems, running on fresh storage.
type system struct {
	api
	dir      string
	server   *process // the one that the parked workload kills
	app      *process // Restate's service
	postgres *pgserver.Server
	readyURL string

	storeDir string
	isLog    func(path string) bool
}

func (s *system) newProcess(programs programDir, program string, args ...string) *process {
	return &process{
		command: append([]string{programs.path(program)}, args...),
		logPath: filepath.Join(s.dir, program+".log"),
	}
}

// startPostgres returns the URL of an empty database.
func (s *system) startPostgres() (string, error) {
	var err error
	if s.postgres, err = pgserver.Start(); err != nil {
		return "", err
	}
	s.storeDir = s.postgres.Dir
	s.isLog = func(path string) bool { return strings.HasPrefix(path, "/pg_wal/") }
	return s.postgres.NewDatabase()
}

func (s *system) startServer(c *client) error {
	return s.startServerUntil(c, func() error {
		_, err := c.get(s.readyURL, plainHeader)
		return err
	})
}

func (s *system) startServerUntil(c *client, attempt func() error) error {
	c.transport.CloseIdleConnections()
	if err := s.server.start(); err != nil {
		return err
	}
	return s.retry(c, attempt)
}

// retry repeats a request that fails while the server starts. Its pause grows
// with the time spent, so that it neither slows a long start nor blurs a short one.
func (s *system) retry(c *client, attempt func() error) error {
	began := time.Now()
	for {
		err := attempt()
		if err == nil || c.ctx.Err() != nil || time.Since(began) > startTimeout {
			return err
		}
		select {
		case <-s.server.exited:
			return fmt.Errorf("the server exited: %w", err)
		case <-time.After(max(time.Millisecond, time.Since(began)/50)):
		}
	}
}

func (s *system) processes() []*process {
	var all []*process
	for _, p := range []*process{s.server, s.app} {
		if p != nil && p.running != nil {
			all = append(all, p)
		}
	}
	return all
}

func (s *system) usage() (own, postgres usage) {
	var pids []int
	for _, p := range s.processes() {
		pids = append(pids, p.running.Pid)
	}
	if s.postgres != nil {
		postgres = usageOf(s.postgres.PID)
	}
	return usageOf(pids...), postgres
}

func (s *system) cpuTime() time.Duration {
	own, postgres := s.usage()
	return own.cpu + postgres.cpu
}

func (s *system) withLogs(err error) error {
	for _, p := range s.processes() {
		if tail := p.logTail(); len(tail) > 0 {
			err = fmt.Errorf("%w\n\nThe end of %s:\n%s", err, filepath.Base(p.logPath), tail)
		}
	}
	return err
}

func (s *system) remove() {
	for _, p := range s.processes() {
		p.kill()
	}
	if s.postgres != nil {
		s.postgres.Stop()
	}
	_ = os.RemoveAll(s.dir)
}
