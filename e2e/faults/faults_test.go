//go:build unix

package faults

import (
	"net/http"
	"os"
	"syscall"
	"time"
)

// fault harms the cluster, mends it, and counts what it hit.
type fault struct {
	name   string
	hits   string
	inject func(r *trial, victim *node) (hits int)
}

var (
	kill        = fault{"kill -9", "payments in flight", (*trial).kill}
	pause       = fault{"SIGSTOP", "requests that timed out", (*trial).pause}
	pauseLocked = fault{"SIGSTOP with locks", "transactions that held locks", (*trial).pauseLocked}
	drop        = fault{"dropped connections", "connections", (*trial).drop}
	loseCommits = fault{"lost commit answers", "commits", (*trial).loseCommits}
	crash       = fault{"PostgreSQL crash", "connections", (*trial).crash}
	failover    = fault{"failover", "commits that the standby never got", (*trial).failover}
	resetClock  = fault{"clock set anew", "requests served on it", (*trial).resetClock}

	allFaults = []fault{kill, pause, pauseLocked, drop, loseCommits, crash, failover, resetClock}
)

const (
	outage = 500 * time.Millisecond
	// The node's leases pass to others before it wakes.
	longerThanALease = 7 * time.Second
)

func (r *trial) kill(victim *node) (payments int) {
	victim.paying.seize(r.t, func(struct{}) {
		if killedBySignal := victim.Stop(os.Kill) == -1; killedBySignal {
			payments++
		}
	})
	time.Sleep(outage)
	victim.Start()
	return payments
}

func (r *trial) pause(victim *node) (timedOut int) {
	defer victim.Signal(syscall.SIGCONT)
	victim.paying.seize(r.t, func(struct{}) { victim.Signal(syscall.SIGSTOP) })
	since := now()
	time.Sleep(longerThanALease)
	within(patience, func() bool {
		timedOut = r.count(since, func(o op) bool { return o.Node == victim.name && o.Status == noAnswer })
		return timedOut > 0
	})
	return timedOut
}

// pauseLocked wakes the node only once it has lost its locks, so that it goes
// on to commit decisions that are stale.
func (r *trial) pauseLocked(victim *node) (transactions int) {
	within(patience, func() bool {
		defer victim.Signal(syscall.SIGCONT)
		var backend uint32
		var transaction int
		victim.proxy.inTransaction.seize(r.t, func(l *link) {
			if backend, transaction = l.backendPID, r.lockingTransaction(l.backendPID); transaction != 0 {
				victim.Signal(syscall.SIGSTOP)
			}
		})
		if transaction == 0 {
			return false
		}
		held := func() bool { return r.lockingTransaction(backend) == transaction }
		if time.Sleep(100 * time.Millisecond); !held() {
			return false // it committed before the signal took hold
		}
		transactions++
		await(r.t, "the stopped node loses its locks", func() bool { return !held() })
		time.Sleep(outage)
		return true
	})
	return transactions
}

func (r *trial) drop(victim *node) (connections int) {
	for range 3 {
		victim.proxy.inTransaction.seize(r.t, func(*link) { connections += victim.proxy.sever() })
		time.Sleep(outage)
		victim.proxy.connect(r.primary.Address())
	}
	return connections
}

// loseCommits goes on until it has hit clients' commits, and not only background work.
func (r *trial) loseCommits(victim *node) (commits int) {
	since := now()
	await(r.t, "clients are told that an outcome is unknown", func() bool {
		victim.proxy.committed.seize(r.t, (*link).cut)
		commits++
		return commits >= 10 && r.count(since, func(o op) bool {
			return o.Node == victim.name && o.Kind != read && o.Status == http.StatusServiceUnavailable
		}) >= 5
	})
	return commits
}

func (r *trial) crash(*node) (connections int) {
	connections = r.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	must(r.t, r.primary.Crash())
	time.Sleep(outage)
	var err error
	within(patience, func() bool { // an outgoing connection may have its port for a moment
		err = r.primary.Resume()
		return err == nil
	})
	must(r.t, err)
	r.awaitStandby()
	return connections
}

// failover cuts the standby off first. Otherwise it would have every commit,
// whether or not Tarry had waited for it. Nodes then lose their connections too,
// which must not reveal the commits that are still waiting.
func (r *trial) failover(*node) (unreplicated int) {
	if r.standby == nil {
		r.addStandby()
	}
	r.replication.sever()
	since := now()
	for range 3 {
		time.Sleep(outage)
		for _, n := range r.nodes {
			n.proxy.cutAll(r.primary.Address())
		}
	}
	time.Sleep(outage)
	within(patience, func() bool {
		unreplicated = r.unreplicatedCommits()
		notWaiting := r.count(since, func(o op) bool { return o.Call > since && o.Status == http.StatusCreated }) > 10
		return unreplicated > 0 || notWaiting
	})
	r.primary.Stop()
	must(r.t, r.standby.Promote())
	r.usePrimary(r.standby)
	r.addStandby()
	for _, n := range r.nodes {
		n.proxy.connect(r.primary.Address())
	}
	return unreplicated
}

// resetClock restarts a node gracefully, with its clock a minute off the other way.
func (r *trial) resetClock(victim *node) (served int) {
	if victim.skew = -victim.skew; victim.skew == 0 {
		victim.skew = skewSeconds
	}
	victim.Stop(syscall.SIGTERM)
	victim.Env = victim.environment()
	since := now()
	victim.Start()
	victim.confirmSkew(r.t)
	within(patience, func() bool {
		served = r.count(since, func(o op) bool { return o.Call > since && o.Node == victim.name && o.acknowledged() })
		return served >= 20
	})
	return served
}
