package engine

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	recentWaitsKept = 1024
	recentWaitBytes = 4 << 10
)

// recentWaits follows the small waits that were made last, so that reading one
// just after its end needs no query. Only the sole server of a store has them,
// as it sees every change.
type recentWaits struct{ *lru.Cache[ids.ID, *Result] }

func newRecentWaits(db *store.Store) (r recentWaits) {
	if !db.Shared() {
		r.Cache, _ = lru.New[ids.ID, *Result](recentWaitsKept)
	}
	return r
}

// change is what a transaction did to one wait. Without a step, it was erased.
type change struct {
	id   ids.ID
	step *wait.Step
	plan *wait.Plan // if it is new
}

func (e *Engine) remember(changes []change, committed bool) {
	if e.recent.Cache == nil {
		return
	}
	for _, c := range changes {
		var next *Result
		switch {
		case !committed, c.step == nil, c.step.Retarget != nil, c.step.Bytes > recentWaitBytes:
		case c.plan != nil:
			next = e.parked(c.step, c.plan)
		default:
			if before, known := e.recent.Peek(c.id); known {
				next = before.after(c.step)
			}
		}
		if next == nil {
			e.recent.Remove(c.id)
		} else {
			e.recent.Add(c.id, next)
		}
	}
}

func (r recentWaits) ended(id ids.ID) *Result {
	if r.Cache != nil {
		if result, known := r.Peek(id); known && result.Status.Ended() {
			return new(*result) // its caller may load more into it
		}
	}
	return nil
}
