package flow

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// memory keeps runs and their waits as a store would.
type memory struct {
	Flows
	Vetter
	runs  map[ids.ID]*memoryRun
	waits map[ids.ID]*memoryWait
	bytes int // roughly, of all that was ever put in it
}

// memoryRun is the Source of one run.
type memoryRun struct {
	*memory
	version *Version
	header  Header
	rows    map[string]Row
	live    map[string]bool
	folders map[string][]string // the paths of data rows, by their prefix
}

type memoryWait struct {
	Park
	state wait.State
	calls []wait.StoredCall
}

func newMemory(flows Flows, vetter Vetter) *memory {
	return &memory{Flows: flows, Vetter: vetter, runs: map[ids.ID]*memoryRun{}, waits: map[ids.ID]*memoryWait{}}
}

func (m *memory) newRun(version *Version) *memoryRun {
	return &memoryRun{memory: m, version: version, rows: map[string]Row{}, live: map[string]bool{}, folders: map[string][]string{}}
}

// commit stores the header, rows, waits and called runs of a run's changes.
func (r *memoryRun) commit(c *Changes, now wait.Instant) {
	const overhead = 300
	r.header, r.runs[c.Header.ID] = c.Header, r
	for _, prefix := range c.Delete {
		for _, path := range r.folders[prefix] {
			delete(r.rows, path)
		}
		delete(r.folders, prefix)
	}
	for _, row := range c.Put {
		old, known := r.rows[row.Path]
		if r.bytes += len(row.Output); !known {
			r.bytes += overhead + len(row.Path) + len(row.State)
		}
		if prefix, _ := splitPath(row.Path); !known && row.Seq == 0 {
			r.folders[prefix] = append(r.folders[prefix], row.Path)
		}
		if row.Output == nil {
			row.Output = old.Output
		}
		if r.rows[row.Path] = row; row.Live() {
			r.live[row.Path] = true
		} else {
			delete(r.live, row.Path)
		}
	}
	for _, park := range c.Park {
		r.waits[park.ID] = &memoryWait{Park: park, state: wait.Park(park.ID, park.Plan, now).State}
		r.bytes += overhead + 2*park.Plan.Bytes()
	}
	for _, id := range c.CancelWaits {
		_ = r.waits[id].apply(wait.Cancel{}, now) // it may have ended since
	}
	for _, called := range c.Calls {
		r.newRun(called.Version).commit(called, now)
	}
}

func (w *memoryWait) apply(event wait.Event, now wait.Instant) error {
	step, err := wait.Apply(w.state, event, now)
	if w.state = step.State; step.Call != nil {
		w.calls = append(w.calls, *step.Call)
	}
	return err
}

func (r *memoryRun) Output(path string) ([]byte, error) { return r.rows[path].Output, nil }

func (r *memoryRun) Instance(path string) (*Row, error) {
	row, ok := r.rows[path]
	if !ok {
		return nil, nil
	}
	row.Output = nil
	return &row, nil
}

func (r *memoryRun) Live(prefix, after string, limit int) (page []Row, _ error) {
	var paths []string
	for path := range r.live {
		if path > after && strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths[:min(limit, len(paths))] {
		row, _ := r.Instance(path)
		page = append(page, *row)
	}
	return page, nil
}

// Outputs relies on the stepper asking only for a prefix with data rows right under it.
func (r *memoryRun) Outputs(prefix string) (rows []Row, _ error) {
	for _, path := range r.folders[prefix] {
		rows = append(rows, r.rows[path])
	}
	return rows, nil
}

func (r *memoryRun) allRows() []Row { return slices.Collect(maps.Values(r.rows)) }

func (m *memory) Wait(id ids.ID, withCalls bool) ([]byte, error) {
	w := m.waits[id]
	if w == nil {
		return nil, errors.New("there is no such wait")
	}
	summary := wait.Summary{State: w.state, Spec: w.Plan.Spec}
	raw := jsonio.Marshal(summary.Wire(wait.MaxParties))
	if !withCalls || len(w.calls) == 0 {
		return raw, nil
	}
	members := make([][]byte, len(w.calls))
	for n, call := range w.calls {
		members[n] = call.AppendMember(nil, w.Plan.Spec)
	}
	return withMember(raw, "calls", slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))), nil
}
