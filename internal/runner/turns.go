package runner

import (
	"sync"

	"github.com/tarry/tarry/internal/ids"
)

// turns lets one goroutine at a time step a run on this node. Otherwise a
// cancel could keep losing to a run that is busy.
type turns struct {
	mu    sync.Mutex
	byRun map[ids.ID]*turn
}

type turn struct {
	sync.Mutex
	takers int
}

func (ts *turns) take(id ids.ID) (done func()) {
	ts.mu.Lock()
	t := ts.byRun[id]
	if t == nil {
		t = new(turn)
		ts.byRun[id] = t
	}
	t.takers++
	ts.mu.Unlock()
	t.Lock()
	return func() {
		t.Unlock()
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t.takers--; t.takers == 0 {
			delete(ts.byRun, id)
		}
	}
}
