//go:build unix

package faults

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"net/url"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/pgserver"
)

const (
	nodeCount   = 3
	skewSeconds = 60
)

// node is a server, and its own way to the database.
type node struct {
	*testkit.Process
	name   string
	proxy  *proxy
	paying ambush[struct{}] // its payment has arrived, and is not yet answered
	skew   int              // seconds that its clock is ahead
	plant  string
}

func (n *node) environment() []string {
	return []string{fmt.Sprint(skewVariable, "=", n.skew), plantVariable + "=" + n.plant, "TARRY_SECRET_NODE=" + n.name}
}

// confirmSkew asks the node itself, so that a rewrite that did nothing is noticed.
func (n *node) confirmSkew(t *testing.T) {
	t.Helper()
	await(t, n.name+" reports the skew of its clock", func() bool {
		return math.Abs(n.Metric("tarry_db_clock_skew_seconds")+float64(n.skew)) < 5
	})
}

type cluster struct {
	t     *testing.T
	nodes []*node

	primary, standby *pgserver.Server
	replication      *proxy
	database         url.URL
	sql              *sql.DB // to the primary, past every proxy
}

func startDatabase(t *testing.T) *cluster {
	primary, database := testkit.OwnPostgres(t)
	parsed, err := url.Parse(database)
	must(t, err)
	c := &cluster{t: t, database: *parsed}
	c.usePrimary(primary)
	// Tarry must make its commits durable whatever the default is.
	_, err = c.sql.Exec("ALTER DATABASE " + parsed.Path[1:] + " SET synchronous_commit = off")
	must(t, err)
	return c
}

func startCluster(t *testing.T, program, plant string) *cluster {
	c := startDatabase(t)
	for i := range nodeCount {
		n := &node{name: fmt.Sprint("node-", i), proxy: newProxy(t, c.primary.Address()), skew: (i - 1) * skewSeconds, plant: plant}
		n.Process = testkit.StartProcess(t, testkit.ProcessOptions{Command: []string{program}, Args: []string{"--postgres", c.urlAt(n.proxy.address)}, Env: n.environment()})
		n.confirmSkew(t)
		c.nodes = append(c.nodes, n)
	}
	return c
}

func (c *cluster) urlAt(address string) string {
	database := c.database
	database.Host = address
	return database.String()
}

func (c *cluster) usePrimary(primary *pgserver.Server) {
	db, err := sql.Open("pgx", c.urlAt(primary.Address()))
	must(c.t, err)
	c.t.Cleanup(func() { _ = db.Close() })
	c.primary, c.sql = primary, db
}

func (c *cluster) addStandby() {
	c.replication = newProxy(c.t, c.primary.Address())
	standby, err := c.primary.NewStandby(c.replication.address)
	must(c.t, err)
	c.t.Cleanup(standby.Stop)
	c.standby = standby
	c.awaitStandby()
}

// awaitStandby returns once any standby has all that the primary has now.
func (c *cluster) awaitStandby() {
	if c.standby == nil {
		return
	}
	position := c.number(`SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`)
	await(c.t, "the standby is in step", func() bool {
		return c.number(`SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND (flush_lsn - '0/0')::bigint >= $1`, position) > 0
	})
}

// number asks the primary, again if the connection was one from before a crash.
func (c *cluster) number(query string, args ...any) (n int) {
	c.t.Helper()
	var err error
	within(patience, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), patience)
		defer cancel()
		err = c.sql.QueryRowContext(ctx, query, args...).Scan(&n)
		return err == nil
	})
	must(c.t, err)
	return n
}

// lockingTransaction is the id of a backend's transaction, which has one only
// once it has locked or written a row. It is zero otherwise.
func (c *cluster) lockingTransaction(backendPID uint32) int {
	return c.number(`SELECT coalesce(max(backend_xid::text::bigint), 0) FROM pg_stat_activity WHERE pid = $1`, int(backendPID))
}

func (c *cluster) unreplicatedCommits() int {
	return c.number(`SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
}
