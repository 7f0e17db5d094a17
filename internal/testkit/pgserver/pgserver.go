// Package pgserver runs a private PostgreSQL in a temporary folder, for tests
// and benchmarks. It keeps PostgreSQL's durable defaults.
package pgserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// ErrNotInstalled is Start's error on a machine without the server programs.
var ErrNotInstalled = errors.New("PostgreSQL's initdb was not found (on Debian: apt-get install postgresql)")

// Server is a running PostgreSQL.
type Server struct {
	Dir string // the data folder
	PID int

	bin       string
	port      string
	databases atomic.Int64
}

// Start makes a new cluster and serves it on a free loopback port.
func Start() (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin}
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "tarry-postgres-"); err != nil {
		return nil, err
	}
	err = handOver(s.Dir)
	if err == nil {
		err = s.run("initdb", "--username=tarry", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync", s.Dir)
	}
	if err == nil {
		err = s.Resume()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("tarry", s.databases.Add(1))
	err := s.run("createdb", "--host=127.0.0.1", "--port="+s.port, "--username=tarry", name)
	return "postgres://tarry@127.0.0.1:" + s.port + "/" + name + "?sslmode=disable", err
}

// Crash stops the server without a checkpoint, and keeps its data for Resume.
func (s *Server) Crash() error {
	return s.run("pg_ctl", "stop", "--pgdata="+s.Dir, "--mode=immediate")
}

// Resume starts the server again, on the same port.
func (s *Server) Resume() error {
	options := "-p " + s.port + " -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300"
	if err := s.run("pg_ctl", "start", "--pgdata="+s.Dir, "--log="+filepath.Join(s.Dir, "server.log"), "-o", options); err != nil {
		return err
	}
	pidFile, err := os.ReadFile(filepath.Join(s.Dir, "postmaster.pid"))
	if err != nil {
		return err
	}
	s.PID, err = strconv.Atoi(strings.Fields(string(pidFile))[0])
	return err
}

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	_ = s.Crash()
	_ = os.RemoveAll(s.Dir)
}

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.Dir
	if err := dropRoot(cmd); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Debian keeps the server programs off PATH.
func findPrograms() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(slices.Max(found)), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrNotInstalled
	}
	return filepath.Dir(initdb), nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
