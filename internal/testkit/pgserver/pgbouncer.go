package pgserver

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNoPgBouncer is StartPooler's error on a machine without it.
var ErrNoPgBouncer = errors.New("pgbouncer was not found (on Debian: apt-get install pgbouncer)")

const poolerConfig = `[databases]
* = host=127.0.0.1 port=%s user=tarry
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
`

// StartPooler puts a PgBouncer in transaction mode before a database. It returns
// the URL to use instead, which answers after a moment.
func StartPooler(databaseURL string) (pooledURL string, stop func(), err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return "", nil, ErrNoPgBouncer
		}
	}
	database, err := url.Parse(databaseURL)
	if err != nil {
		return "", nil, err
	}
	port, err := freePort()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "tarry-pgbouncer-")
	if err != nil {
		return "", nil, err
	}
	config := filepath.Join(dir, "pgbouncer.ini")
	cmd := exec.Command(program, config)
	err = errors.Join(handOver(dir), os.WriteFile(config, fmt.Appendf(nil, poolerConfig, database.Port(), port), 0o644), dropRoot(cmd))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(dir))
	}
	database.Host = "127.0.0.1:" + port
	return database.String(), func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = os.RemoveAll(dir)
	}, nil
}
