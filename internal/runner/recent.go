package runner

import (
	"context"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
)

// The runner remembers the small runs that it has just written, so that one
// which is woken soon needs no query. What it remembers may be out of date: a
// commit checks the revision, as always.
const (
	recentRunsKept = 512
	recentRunBytes = 4 << 10
	// A complete run never changes, but it is purged in time.
	completeRunLife = 100 * time.Millisecond
)

// remember takes nil for a run of which less than all is in memory.
func (r *Runner) remember(id ids.ID, run *loaded) {
	bytes := 0
	if run != nil {
		for _, row := range run.run.Rows {
			bytes += len(row.Path) + len(row.State) + len(row.Output)
		}
	}
	if run == nil || bytes > recentRunBytes {
		r.recent.Remove(id)
	} else {
		r.recent.Add(id, run)
	}
}

// recall returns a run as this node last wrote it, for one caller's use, or nil.
func (r *Runner) recall(ctx context.Context, id ids.ID) *loaded {
	run, known := r.recent.Peek(id)
	if !known {
		return nil
	}
	return &loaded{&source{Runner: r, ctx: ctx, run: new(*run.run)}, run.header}
}

func (run *loaded) justCompleted() bool {
	return run.header.Status == tarry.RunComplete && run.Store.Now() < run.header.EndedAt.Add(completeRunLife)
}
