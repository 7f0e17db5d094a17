package runner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
)

// The runner remembers the small runs that it has just written, so that one
// which is woken soon needs no query. Another node may have written since: a
// commit checks the revision, as always. But it must never be behind this node's
// own writes, or a read would block on a run whose end was already announced.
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

// after returns the run as the changes leave it, and nil if not all of it is in memory.
func (s *source) after(changes *flow.Changes) *loaded {
	if !s.run.Whole {
		return nil
	}
	run := &store.Run{ID: changes.Header.ID, Revision: s.run.Revision + 1, Whole: true, Rows: mergeRows(s.run.Rows, changes)}
	return &loaded{&source{Runner: s.Runner, run: run}, changes.Header}
}

// mergeRows leaves deleted rows in, as they are data that nothing refers to.
func mergeRows(stored []flow.Row, changes *flow.Changes) []flow.Row {
	rows := slices.Concat(changes.Put, stored)
	slices.SortStableFunc(rows, func(a, b flow.Row) int { return strings.Compare(a.Path, b.Path) })
	for i := 1; i < len(rows); i++ {
		if newer := &rows[i-1]; newer.Path == rows[i].Path && newer.Output == nil {
			newer.Output = rows[i].Output
		}
	}
	return slices.CompactFunc(rows, func(a, b flow.Row) bool { return a.Path == b.Path })
}
