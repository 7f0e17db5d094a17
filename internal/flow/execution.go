package flow

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// execution is one call of a Stepper: its changes, laid over what it has read.
type execution struct {
	Stepper
	changes Changes
	left    Budget
	isNew   bool // nothing of the run is stored yet

	instances  map[string]*instance
	outputs    map[string][]byte
	waits      map[waitRead][]byte
	written    []string        // the paths to put, in order
	missesWait bool            // a template has read the answers of a wait that was cleared
	hasOutput  map[string]bool // by written path: whether its output is new too
}

type waitRead struct {
	id        ids.ID
	withCalls bool
}

// abort carries a failed read out of a call. Reads happen at every depth of the
// rules, none of which could do anything about one.
type abort struct{ err error }

func catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case abort:
		*err = thrown.err
	default:
		panic(thrown)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(abort{err})
	}
	return value
}

// refusal returns an error that is the step's, and aborts on any other.
func refusal(err error) error {
	if p, ok := errors.AsType[*tarry.Problem](err); ok && p.Status < http.StatusInternalServerError {
		return p
	}
	return must[error](nil, err)
}

func (s Stepper) load(header Header) *execution {
	return &execution{
		Stepper: s,
		changes: Changes{Header: header.clone(), Version: s.Version},
		left: Budget{
			Steps: cmp.Or(s.Budget.Steps, 500), Bytes: cmp.Or(s.Budget.Bytes, 8<<20),
			Script: cmp.Or(s.Budget.Script, 250*time.Millisecond),
		},
		instances: map[string]*instance{}, outputs: map[string][]byte{}, hasOutput: map[string]bool{},
	}
}

func (x *execution) header() *Header   { return &x.changes.Header }
func (x *execution) now() wait.Instant { return wait.At(x.Now) }

func (x *execution) run(wakes []Wake) *Changes {
	h, c := x.header(), &x.changes
	// Work that an earlier call left over yields to wake-ups, or a branch that
	// computes for long would outlast a sibling's timer or rejection. The walk
	// of a retry does not: the steps that they are for may still be closed.
	leftOver := len(h.Agenda)
	if slices.ContainsFunc(h.Agenda, func(t task) bool { return t.Do == doVisit || t.Do == doReopen }) {
		leftOver = 0
	}
	for first := true; ; first = false {
		leftOver = min(leftOver, len(h.Agenda))
		if h.Ending != nil && !h.Status.Ended() && len(h.Sweeps) == 0 {
			x.conclude()
		}
		c.More = h.Busy() || c.Consumed < len(wakes)
		if !c.More || !first && (x.left.Steps <= 0 || x.left.Bytes <= 0 || x.left.Script <= 0) {
			return x.seal()
		}
		switch {
		case len(h.Sweeps) > 0:
			x.sweep()
		case len(h.Agenda) > leftOver, c.Consumed == len(wakes):
			next := h.Agenda[len(h.Agenda)-1]
			h.Agenda = h.Agenda[:len(h.Agenda)-1]
			x.do(next)
		default:
			x.wake(wakes[c.Consumed])
			c.Consumed++
		}
		x.left.Steps--
	}
}

// seal writes the rows and the status into the changes.
func (x *execution) seal() *Changes {
	c, h := &x.changes, x.header()
	switch {
	case h.Status.Ended():
	case h.Busy() || h.Requests > 0:
		h.Status = tarry.RunRunning
	default:
		h.Status = tarry.RunWaiting
	}
	if !h.Busy() {
		h.Sweeps, h.Agenda = nil, nil
	}
	c.Put = make([]Row, 0, len(x.written))
	for _, path := range x.written {
		row := Row{Path: path}
		if i := x.instances[path]; i != nil {
			row.Seq, row.Status, row.State = i.seq, i.status, jsonio.Marshal(&i.state)
		}
		if x.hasOutput[path] {
			row.Output = x.outputs[path]
		}
		c.Put = append(c.Put, row)
	}
	return new(*c) // a copy, so that the caches are not kept alive with it
}

// find returns the instance at a path, or nil.
func (x *execution) find(path string) *instance {
	if i, known := x.instances[path]; known || x.isNew {
		return i
	}
	row := must(x.Source.Instance(path))
	if row == nil || row.Seq == 0 {
		return nil
	}
	return x.adopt(row)
}

func (x *execution) adopt(row *Row) *instance {
	i := must(decodeInstance(row))
	i.step = x.stepAt(row.Path)
	x.instances[row.Path] = i
	x.left.Bytes -= len(row.State)
	return i
}

// get returns an instance that must exist.
func (x *execution) get(path string) *instance {
	i := x.find(path)
	if i == nil {
		panic(abort{fmt.Errorf("its step %s is missing", path)})
	}
	return i
}

func (x *execution) stepAt(path string) *Step {
	_, id := splitPath(path)
	step := x.Version.Flow.Step(id)
	if step == nil {
		panic(abort{fmt.Errorf("its step %s is not in its flow", path)})
	}
	return step
}

// touch marks a path's row as changed.
func (x *execution) touch(path string) {
	if _, listed := x.hasOutput[path]; !listed {
		x.written, x.hasOutput[path] = append(x.written, path), false
	}
}

// Output implements OutputReader, with this call's writes laid over the store.
// Each use is charged, since what is read is then parsed.
func (x *execution) Output(path string) (output []byte, err error) {
	output, known := x.outputs[path]
	if !known && !x.isNew {
		if output, err = x.Source.Output(path); err != nil {
			return nil, err
		}
		x.outputs[path] = output
	}
	x.left.Bytes -= len(output)
	return output, nil
}

func (x *execution) payload(r ref) []byte { return must(r.payload(x)) }

// keep stores an output.
func (x *execution) keep(path string, metadata []byte, payloads ...[]byte) ref {
	x.touch(path)
	x.outputs[path], x.hasOutput[path] = pack(metadata, payloads...), true
	x.left.Bytes -= len(x.outputs[path])
	return ref{At: path}
}

// outputsUnder returns every output under a prefix, by the last part of its path.
func (x *execution) outputsUnder(prefix string) map[string][]byte {
	found := map[string][]byte{}
	if !x.isNew {
		for _, row := range must(x.Source.Outputs(prefix)) {
			found[strings.TrimPrefix(row.Path, prefix)] = row.Output
		}
	}
	for _, path := range x.written {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			found[name] = x.outputs[path]
		}
	}
	return found
}

// discard deletes rows of data that are never read again. Stored says whether
// any of them may have been committed.
func (x *execution) discard(prefix string, stored bool) {
	x.written = slices.DeleteFunc(x.written, func(path string) bool { return strings.HasPrefix(path, prefix) })
	if stored {
		x.changes.Delete = append(x.changes.Delete, prefix)
	}
}

func (x *execution) waitJSON(id ids.ID, withCalls bool) []byte {
	raw := x.waits[waitRead{id, true}]
	if raw == nil {
		raw = x.waits[waitRead{id, withCalls}]
	}
	if raw == nil {
		if raw = must(x.Source.Wait(id, withCalls)); len(raw) == 0 {
			panic(abort{fmt.Errorf("its wait %s is missing", id.Text(wait.IDPrefix))})
		}
		if x.waits == nil {
			x.waits = map[waitRead][]byte{}
		}
		x.waits[waitRead{id, withCalls}] = raw
	}
	x.left.Bytes -= len(raw)
	return raw
}

// render returns only a template's own failure, and aborts on any other.
func (x *execution) render(renderer *expr.Renderer, value *expr.Value) ([]byte, error) {
	before := renderer.Spent
	raw, err := renderer.Render(value)
	x.left.Script -= renderer.Spent - before
	x.left.Bytes -= len(raw)
	if _, own := errors.AsType[*expr.Error](err); own {
		return nil, err
	}
	return must(raw, err), nil
}
