// Package alarm lets one loop sleep until a time on the database's clock, and
// be woken sooner when earlier work appears.
package alarm

import (
	"context"
	"sync"
	"time"

	"github.com/tarry/tarry/internal/wait"
)

// A longer sleep could miss a step of the clock, or a laptop's suspend.
const longestSleep = 500 * time.Millisecond

// Alarm remembers the earliest time at which its loop must look at the store.
type Alarm struct {
	now     func() wait.Instant
	lowered chan struct{}

	mu sync.Mutex
	at wait.Instant
}

// New returns an alarm that is already due.
func New(now func() wait.Instant) *Alarm {
	return &Alarm{now: now, lowered: make(chan struct{}, 1)}
}

// Reset sets the alarm. Call it before looking at the store, so that nothing
// that is committed meanwhile is missed.
func (a *Alarm) Reset(at wait.Instant) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = at
}

// Lower brings the alarm forward, and never puts it back.
func (a *Alarm) Lower(at wait.Instant) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at < a.at {
		a.at = at
		select {
		case a.lowered <- struct{}{}:
		default:
		}
	}
}

// Sleep returns at the alarm, at limit or when ctx is done, whichever is first.
// It reports whether the alarm is due.
func (a *Alarm) Sleep(ctx context.Context, limit wait.Instant) (due bool) {
	for ctx.Err() == nil {
		a.mu.Lock()
		at := a.at
		a.mu.Unlock()
		now := a.now()
		if now >= min(at, limit) {
			return now >= at
		}
		select {
		case <-time.After(min(at, limit, now.Add(longestSleep)).Sub(now)):
		case <-a.lowered:
		case <-ctx.Done():
		}
	}
	return false
}
