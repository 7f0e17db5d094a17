// Package courier sends what is in the outbox, and judges the replies.
//
// A delivery is leased before it is sent and removed once it has arrived, so it
// is sent at least once. Memory holds only the deliveries that are in flight.
package courier

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarry/tarry/internal/alarm"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/guard"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/mailer"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	attemptTimeout = 15 * time.Second

	// A sweep finds what this node did not queue: retries from before a
	// restart, and the work of other nodes.
	sweepEvery = 500 * time.Millisecond
	sweepLanes = 1000

	stopGrace = 2 * time.Second
)

// Parts are what a Courier works with.
type Parts struct {
	Store   *store.Store
	Engine  *engine.Engine
	Links   *links.Minter
	Guard   *guard.Guard
	Mailer  *mailer.Mailer // nil without --smtp
	Metrics *metrics.Set
	Log     *slog.Logger
	Version string
	Secrets map[string]string // for the requests of flows
}

// Courier implements engine.Outbox.
type Courier struct {
	Parts
	transport *http.Transport
	// freshTransport reuses no connection. On one that was reused, a request can
	// be lost as the other side closes it, or be replayed by net/http.
	freshTransport *http.Transport
	alarm          *alarm.Alarm
	lanes          lanes
	leases         leases
	memory         *semaphore.Weighted

	sending               context.Context // done when attempts in flight must be broken off
	draining              context.Context // the same, and later, for those that cannot be sent again
	breakOff, endDrain    context.CancelFunc
	stopLoop              context.CancelFunc
	loop, renewals, sends sync.WaitGroup
}

// New returns a courier that sends nothing until Start.
func New(parts Parts) *Courier {
	c := &Courier{Parts: parts, transport: newTransport(parts.Guard), alarm: alarm.New(parts.Store.Now), memory: semaphore.NewWeighted(memoryBytes)}
	c.lanes = lanes{byID: map[wait.Lane]*lane{}, alarm: c.alarm, sends: &c.sends}
	c.freshTransport = newTransport(parts.Guard)
	c.freshTransport.DisableKeepAlives = true
	c.freshTransport.HTTP2 = nil // a late answer to a ping must not break off what cannot be sent again
	c.leases.attempts = map[ids.ID]int{}
	c.draining, c.endDrain = context.WithCancel(context.Background())
	c.sending, c.breakOff = context.WithCancel(c.draining)
	return c
}

// Recover takes back what a crash left in flight. It must come before any commit.
func (c *Courier) Recover(ctx context.Context) error {
	if c.Store.Shared() {
		return nil // the holder of a lease may be alive
	}
	return c.Store.ExpireLeases(ctx)
}

// Start sends until Stop.
func (c *Courier) Start() {
	ctx, stop := context.WithCancel(context.Background())
	c.stopLoop = stop
	c.loop.Go(func() { c.run(ctx) })
	c.renewals.Go(func() { c.renewLeases(c.draining) })
}

// Stop gives attempts in flight a moment to end, and puts the rest back. One
// that could not be sent again gets as long as drain.
func (c *Courier) Stop(drain time.Duration) {
	c.stopLoop()
	c.loop.Wait()
	c.lanes.close()
	defer time.AfterFunc(stopGrace, c.breakOff).Stop()
	defer time.AfterFunc(drain, c.endDrain).Stop()
	c.sends.Wait()
	c.endDrain()
	c.renewals.Wait()
	c.transport.CloseIdleConnections()
}

// Wake makes the courier look at the clock again.
func (c *Courier) Wake() { c.alarm.Lower(0) }

// Offer leases the new deliveries whose lanes have a sender free.
func (c *Courier) Offer(deliveries []*store.Delivery) {
	for _, delivery := range deliveries {
		if c.lanes.reserveIfClear(delivery.Lane, delivery.DueAt) {
			lease(delivery, delivery.DueAt)
		}
	}
}

// Queued sends what Offer leased, and notes that the rest is due.
func (c *Courier) Queued(deliveries []*store.Delivery, committed bool) {
	for _, delivery := range deliveries {
		switch {
		case delivery.Leased && committed:
			c.launch(*delivery)
		case delivery.Leased:
			c.lanes.unreserve(delivery.Lane, 1)
		case committed:
			c.lanes.expect(delivery.Lane, delivery.DueAt)
		}
	}
}

// launch takes a delivery that is leased, and a sender that is reserved.
func (c *Courier) launch(delivery store.Delivery) {
	c.leases.add(&delivery)
	go func() {
		defer c.sends.Done()
		defer c.leases.remove(&delivery)
		c.deliver(&delivery)
	}()
}

func (c *Courier) run(ctx context.Context) {
	var sweepAt wait.Instant
	var swept wait.Lane
	for c.alarm.Sleep(ctx, wait.Never) {
		now := c.Store.Now()
		if now >= sweepAt || sweepAt > now.Add(sweepEvery) {
			sweepAt, swept = now.Add(sweepEvery), c.sweep(ctx, swept)
		}
		c.alarm.Reset(sweepAt)
		c.claim(ctx, c.lanes.reserveDue(now))
	}
}

// sweep returns the lane after which the next sweep goes on.
func (c *Courier) sweep(ctx context.Context, after wait.Lane) wait.Lane {
	heads, err := c.Store.Lanes(ctx, after, sweepLanes)
	c.Engine.Report(ctx, err)
	soon := c.Store.Now().Add(laneMemory)
	for _, head := range heads {
		if head.DueAt <= soon {
			c.lanes.expect(head.Lane, head.DueAt)
		}
	}
	if len(heads) < sweepLanes {
		return 0
	}
	return heads[len(heads)-1].Lane
}

// claim leases what is due, up to the senders that were reserved, and sends it.
func (c *Courier) claim(ctx context.Context, reserved []reservation) {
	claimed, nextDue := make([][]store.Delivery, len(reserved)), make([]wait.Instant, len(reserved))
	commands := make([]*engine.Command, len(reserved))
	for i, r := range reserved {
		lock := store.LaneLock{Lane: r.lane, Limit: r.senders + 1} // one more says when to come back
		commands[i] = &engine.Command{
			Lock: func(locks *store.Locks) { locks.Lanes = append(locks.Lanes, lock) },
			Apply: func(tx *engine.Tx) error {
				deliveries, more := tx.Lane(lock)
				claimed[i], nextDue[i] = nil, wait.Never
				if more {
					nextDue[i] = tx.Now
				}
				for _, delivery := range deliveries {
					if delivery.DueAt > tx.Now || len(claimed[i]) == r.senders {
						nextDue[i] = delivery.DueAt
						break
					}
					if !c.leases.renew(delivery, tx.Now) { // our own lease may have run out in a stall
						lease(delivery, tx.Now)
						claimed[i] = append(claimed[i], *delivery)
					}
				}
				return nil
			},
		}
	}
	for i, err := range c.Engine.DoAll(ctx, commands) {
		if c.Engine.Report(ctx, err); err != nil {
			claimed[i], nextDue[i] = nil, wait.Never // the next sweep finds it again
		}
		for _, delivery := range claimed[i] {
			c.launch(delivery)
		}
		c.lanes.expect(reserved[i].lane, nextDue[i])
		c.lanes.unreserve(reserved[i].lane, reserved[i].senders-len(claimed[i]))
	}
}
