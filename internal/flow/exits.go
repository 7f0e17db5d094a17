package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
)

// exit is a step's way out other than success, on its way outward.
type exit struct {
	Path    string           `json:"path,omitzero"` // of the step where it began
	Exit    tarry.StepStatus `json:"exit,omitzero"`
	Message string           `json:"message,omitzero"`
}

func (e exit) stepID() string {
	_, id := splitPath(e.Path)
	return id
}

// String names the step and the cause.
func (e exit) String() string {
	what, where := "failed", ""
	switch e.Exit {
	case tarry.StepTimeout:
		what = "timed out"
	case tarry.StepRejected:
		what = "was rejected"
	case tarry.StepCancelled:
		what = "was cancelled"
	}
	if e.Path != e.stepID() {
		where = " (at " + e.Path + ")"
	}
	return fmt.Sprintf("The step %q%s %s: %s", e.stepID(), where, what, e.Message)
}

// clip keeps a message small enough for a row's state, and fit for any text column.
func clip(message string) string {
	const mostBytes = 2000
	if len(message) > mostBytes {
		message = message[:mostBytes] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", "\uFFFD"), "")
}

// takeExit ends a live step, and runs its handler or passes the exit outward.
func (x *execution) takeExit(i *instance, e exit, output *ref) {
	x.interrupt(i)
	if output == nil {
		output = new(i.passThrough())
	}
	x.close(i, e.Exit, *output)
	if i.Error = e.Message; e.Path != i.path {
		i.Error = clip(e.String())
	}
	switch handler := i.step.handler(e.Exit); {
	case x.trial.stopsAfter(i):
		x.abandon(ending{Status: tarry.RunFailed, Cause: e})
	case handler != nil:
		i.Handler = handlerRunning
		x.enter(doStart, handler, i.prefix(handler), i.Out)
	default:
		x.raise(i, e)
	}
}

// owner returns the instance of the step around this one, and nil at the top.
func (x *execution) owner(i *instance) *instance {
	if i.step.In.Owner == nil {
		return nil
	}
	prefix, _ := splitPath(i.path)
	path, _ := splitPrefix(prefix)
	return x.get(path)
}

// raise passes an exit from a step to the one around it. A step has had its turn
// at handling once its handler runs, so an exit from there passes it by.
func (x *execution) raise(i *instance, e exit) {
	owner := x.owner(i)
	switch {
	case owner == nil:
		x.end(ending{Status: tarry.RunFailed, Cause: e})
	case !owner.live():
		x.raise(owner, e)
	case owner.Kind == KindWait:
		x.askFailed(owner, e)
	default:
		x.takeExit(owner, e, nil)
	}
}

func (x *execution) handlerEnded(i *instance, handler *Block, output ref) {
	i.Handler = handlerDone
	cause := exit{Path: i.path, Exit: i.status, Message: i.Error}
	switch handler.After {
	case AfterContinue:
		i.Passed = &output
		x.goOn(doStart, i, output)
	case AfterSkip:
		x.skip(i, cause)
	default:
		for around := x.owner(i); around != nil; around = x.owner(around) {
			x.leave(around, tarry.StepStopped)
		}
		x.end(ending{Status: tarry.RunStopped, Cause: cause, Output: output})
	}
}

// skip ends the innermost item, round or branch around a step.
func (x *execution) skip(i *instance, cause exit) {
	for !i.step.In.isSkippable() {
		i = x.owner(i)
		x.leave(i, cause.Exit)
	}
	prefix, _ := splitPath(i.path)
	if i.step.In.Role != RoleBranch {
		x.blockEnded(i.step.In, prefix, ref{})
		return
	}
	parallel := x.owner(i)
	if parallel.step.JoinFirst && len(parallel.Results) == len(parallel.step.Blocks)-1 {
		x.takeExit(parallel, cause, nil) // this branch stays open, so a retry takes it up again
		return
	}
	x.branchEnded(parallel, i.step.In.Key, ref{}, false)
}

// leave ends a step that an end or a skip passes through.
func (x *execution) leave(i *instance, status tarry.StepStatus) {
	if i.live() {
		x.interrupt(i)
		x.close(i, status, i.passThrough())
	}
}

// interrupt cancels what may still be going on in a step.
func (x *execution) interrupt(i *instance) {
	switch i.Kind {
	case KindWait:
		x.cancelWait(i)
	case KindEach, KindParallel:
		h := x.header()
		h.Agenda = slices.DeleteFunc(h.Agenda, func(t task) bool { return t.Path == i.path || strings.HasPrefix(t.Path, i.path+"/") })
		if i.Kind == KindParallel || i.Next-i.Done > 1 {
			x.abandonUnder(i.path + "/")
		}
	}
}

// abandonUnder cancels what is live or still to begin under a prefix.
func (x *execution) abandonUnder(prefix string) {
	h := x.header()
	h.Agenda = slices.DeleteFunc(h.Agenda, func(t task) bool { return strings.HasPrefix(t.Path, prefix) })
	h.Sweeps = append(h.Sweeps, sweep{Prefix: prefix})
}

// sweep cancels a page of the instances under the first sweep's prefix.
func (x *execution) sweep() {
	h := x.header()
	s := &h.Sweeps[0]
	for _, path := range x.written { // the store does not know of these yet
		if i := x.instances[path]; i != nil && i.live() && strings.HasPrefix(path, s.Prefix) {
			x.abort(i)
		}
	}
	limit, page := max(x.left.Steps, 1), []Row(nil)
	if !x.isNew {
		page = must(x.Source.Live(s.Prefix, s.After, limit))
	}
	for _, row := range page {
		i := x.instances[row.Path]
		if i == nil {
			i = x.adopt(&row)
		}
		if s.After = row.Path; i.live() {
			x.abort(i)
		}
	}
	if len(page) < limit {
		h.Sweeps = h.Sweeps[1:]
	}
}

// abort cancels one instance from outside. It takes no exit and runs no handler.
func (x *execution) abort(i *instance) {
	switch i.Kind {
	case KindWait:
		x.cancelWait(i)
	case KindHTTP:
		x.withdraw(i)
	case KindCall:
		x.cancelCall(i)
	}
	x.close(i, tarry.StepCancelled, i.passThrough())
	i.Aborted = true
	x.left.Steps--
}

// unqueue takes back an effect of this very call, which then never happens.
func unqueue[T any](queue *[]T, id ids.ID, idOf func(T) ids.ID) bool {
	before := len(*queue)
	*queue = slices.DeleteFunc(*queue, func(effect T) bool { return idOf(effect) == id })
	return len(*queue) < before
}

// end decides how the run ends, when nothing is live but what the sweeps cancel.
func (x *execution) end(e ending) {
	h := x.header()
	h.Ending, h.Agenda = &e, nil
}

// abandon ends the run from wherever it is.
func (x *execution) abandon(e ending) {
	x.end(e)
	x.header().Sweeps = []sweep{{}}
}

func (x *execution) cancel(reason string) {
	if x.header().Ending == nil {
		x.abandon(ending{Status: tarry.RunCancelled, Cause: exit{Exit: tarry.StepCancelled, Message: clip(reason)}})
	}
}

// conclude gives the run its last status, now that nothing in it is live.
func (x *execution) conclude() {
	h := x.header()
	h.Status, h.EndedAt = h.Ending.Status, x.now()
	if h.Caller.Run != 0 {
		x.reportToCaller()
	}
}
