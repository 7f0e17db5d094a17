package courier

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// A lease is short and renewed, so that a dead node's deliveries are taken over
// soon, however long an attempt may last.
const (
	leaseTime  = 6 * time.Second
	renewEvery = 1500 * time.Millisecond
)

// leases are the deliveries that this node has in flight.
type leases struct {
	mu       sync.Mutex
	attempts map[ids.ID]int
}

func lease(delivery *store.Delivery, now wait.Instant) {
	delivery.Attempts++
	delivery.Orphaned = delivery.Leased
	delivery.Leased, delivery.DueAt, delivery.FirstAt = true, now.Add(leaseTime), min(delivery.FirstAt, now)
}

func (l *leases) add(delivery *store.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts[delivery.ID] = delivery.Attempts
}

func (l *leases) remove(delivery *store.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.attempts[delivery.ID] == delivery.Attempts {
		delete(l.attempts, delivery.ID)
	}
}

// renew extends a delivery's lease if it is ours.
func (l *leases) renew(delivery *store.Delivery, now wait.Instant) (ours bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ours = delivery.Leased && l.attempts[delivery.ID] == delivery.Attempts; ours {
		delivery.DueAt = now.Add(leaseTime)
	}
	return ours
}

func (l *leases) held() []ids.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.attempts))
}

func (c *Courier) renewLeases(ctx context.Context) {
	for engine.Pause(ctx, renewEvery) {
		held := c.leases.held()
		if held == nil {
			continue
		}
		c.Engine.Report(ctx, c.Engine.Do(ctx, &engine.Command{
			PassOver: true,
			Lock:     func(locks *store.Locks) { locks.Deliveries = append(locks.Deliveries, held...) },
			Apply: func(tx *engine.Tx) error {
				for _, id := range held {
					if delivery := tx.Delivery(id); delivery != nil {
						c.leases.renew(delivery, tx.Now)
					}
				}
				return nil
			},
		}))
	}
}
