package pgserver

import (
	"fmt"
	"net"
	"os"
)

const standbyName = "standby"

// Address is where the server listens.
func (s *Server) Address() string { return net.JoinHostPort("127.0.0.1", s.port) }

// NewStandby copies the server, and starts the copy as its synchronous standby.
// The standby reaches it at via, which is Address or a proxy for it. From then
// on the server's commits wait for a standby, and so do the copy's once promoted.
func (s *Server) NewStandby(via string) (*Server, error) {
	host, port, err := net.SplitHostPort(via)
	if err != nil {
		return nil, err
	}
	standby := &Server{bin: s.bin}
	if standby.Dir, err = os.MkdirTemp("", "tarry-postgres-"); err != nil {
		return nil, err
	}
	err = handOver(standby.Dir)
	if err == nil {
		// The kept WAL lets the standby catch up after the checkpoint that ends a crash recovery.
		err = s.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "postgres://tarry@"+s.Address()+"/postgres",
			"--command=ALTER SYSTEM SET synchronous_standby_names = '"+standbyName+"'",
			"--command=ALTER SYSTEM SET wal_keep_size = '256MB'",
			"--command=ALTER SYSTEM SET wal_retrieve_retry_interval = '100ms'",
			"--command=SELECT pg_reload_conf()")
	}
	if err == nil {
		source := fmt.Sprintf("host=%s port=%s user=tarry sslmode=disable gssencmode=disable application_name=%s", host, port, standbyName)
		err = standby.run("pg_basebackup", "--dbname="+source, "--pgdata="+standby.Dir, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	}
	if err == nil {
		standby.port, err = freePort()
	}
	if err == nil {
		err = standby.Resume()
	}
	if err != nil {
		standby.Stop()
		return nil, err
	}
	return standby, nil
}

// Promote makes a standby the primary, once it has replayed all that it received.
func (s *Server) Promote() error { return s.run("pg_ctl", "promote", "--pgdata="+s.Dir) }
