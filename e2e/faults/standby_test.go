//go:build unix

package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/testkit"
)

func TestALostConnectionDoesNotRevealACommitThatTheStandbyLacks(t *testing.T) {
	c := startDatabase(t)
	c.addStandby()
	way := newProxy(t, c.primary.Address())
	server := testkit.NewServer(t, testkit.OnPostgres(c.urlAt(way.address)))
	server.Create(`{}`)

	c.replication.sever()
	defer c.replication.connect(c.primary.Address())
	answered := make(chan testkit.Reply, 1)
	go func() { answered <- server.Call(http.MethodPost, "/v1/waits", `{}`) }()
	await(t, "the commit waits for the standby", func() bool { return c.unreplicatedCommits() > 0 })
	way.cutAll(c.primary.Address())
	(<-answered).Is(http.StatusServiceUnavailable)

	visible := func() bool { return c.number(`SELECT count(*) FROM waits`) == 2 }
	if within(time.Second, visible) {
		t.Fatal("a wait can be read that a failover would lose")
	}
	c.replication.connect(c.primary.Address())
	await(t, "the standby has the commit, which then shows", visible)
}
