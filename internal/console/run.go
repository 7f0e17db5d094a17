package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// openStepsRead is enough to find an open item in each of a flow's loops, nearly always.
const openStepsRead = 100

type runView struct {
	runRow
	FlowHref string
	Diagram  *diagram
	Panel    *panel
	Values   []*value
	Log      []stepRow
	LogPager pager
	CanRetry bool
}

func (v *visit) showRun(id ids.ID, run *tarry.Run) error {
	_, version, err := v.Runner.GetFlow(v.ctx, run.Flow, run.Version)
	if err != nil {
		return err
	}
	t := newTrace(run)
	if run.NextSteps != "" {
		t.fetch = func(path string) (*tarry.RunStep, error) { return v.Runner.Step(v.ctx, id, path, false) }
	}
	if t.hotspots, err = v.hotspots(id, run); err != nil {
		return err
	}
	v.readItemJump()
	t.focusOn(v.query.Get("step"))
	choose := func(path string) choice { return choice{Href: v.here("step", path)} }

	view := runView{
		runRow: v.runRow(run), FlowHref: address(flowAddress(run.Flow), "version", strconv.Itoa(run.Version)),
		Diagram: draw(version.Flow, t, t.focus, choose), CanRetry: run.Status == tarry.RunFailed,
		Values: present(newValue("Output", run.Output, briefValueBytes, runAddress(id)+"/value")),
	}
	if t.err != nil {
		return t.err
	}
	if err := v.nameWhoIsAwaited(view.Diagram); err != nil {
		return err
	}
	if view.Panel, err = v.runPanel(id, t.selected()); err != nil {
		return err
	}
	steps, err := v.Runner.Steps(v.ctx, id, v.query.Get("cursor"), pageSize, false)
	if err != nil {
		return err
	}
	view.Log, view.LogPager = v.stepRows(steps.Items, t.selected(), choose), v.cursorPager(steps.Next, "First", "Later")
	return v.show("run", page{Title: run.Flow, Section: "runs", Crumbs: []link{{Text: "Runs", Href: "runs"}}, Live: !run.Status.Ended(), Body: view})
}

// readItemJump turns the form that picks a loop's item into the path that it means.
func (v *visit) readItemJump() {
	if loop := v.query.Get("loop"); loop != "" {
		v.query.Set("step", itemPrefix(loop, max(v.number("item")-1, 0)))
	}
	v.query.Del("loop")
	v.query.Del("item")
}

// hotspots returns the paths that an operator came for: where the run ended early, or is held up.
func (v *visit) hotspots(id ids.ID, run *tarry.Run) (paths []string, err error) {
	if cmp.Or(run.FailedBy, run.StoppedBy) != nil {
		stored, err := v.Store.Runs(v.ctx, []ids.ID{id}, nil, nil)
		if err != nil || stored[id] == nil {
			return nil, err
		}
		header, err := flow.DecodeHeader(stored[id].Header)
		if err != nil || header.Ending == nil {
			return nil, err
		}
		return []string{header.Ending.Cause.Path}, nil
	}
	if run.Status.Ended() {
		return nil, nil
	}
	open, err := v.Runner.LiveSteps(v.ctx, id, openStepsRead)
	for _, step := range open {
		if reachesOutside(flow.Kind(step.Kind)) {
			paths = append(paths, step.Path)
		}
	}
	return paths, err
}

func reachesOutside(kind flow.Kind) bool {
	return kind == flow.KindWait || kind == flow.KindHTTP || kind == flow.KindCall
}

// nameWhoIsAwaited writes on each parked step what it is waiting for.
func (v *visit) nameWhoIsAwaited(d *diagram) error {
	var list []ids.ID
	for _, n := range d.parked[:min(len(d.parked), pageSize)] {
		id, _ := ids.Parse(wait.IDPrefix, n.waitID)
		list = append(list, id)
	}
	waits, err := v.Engine.Briefs(v.ctx, list)
	for _, w := range waits {
		n := d.parked[slices.IndexFunc(d.parked, func(n *node) bool { return n.waitID == w.ID })]
		n.Summary = cmp.Or(clip(w.Title, maxSummaryRunes), n.Summary)
		if who := pendingNames(&w); who != "" {
			n.Awaited = "Waiting on " + who
		} else if w.DueAt != nil {
			n.Awaited = "Due " + v.moment(w.DueAt).Relative
		}
	}
	return err
}

func (v *visit) runPanel(id ids.ID, path string) (*panel, error) {
	step, err := v.Runner.Step(v.ctx, id, path, true)
	if step == nil {
		return nil, err
	}
	p := v.panel(step, func(part string) string { return address(runAddress(id)+"/value", "step", path, "part", part) })
	if waitID, ok := ids.Parse(wait.IDPrefix, step.WaitID); ok {
		waits, err := v.Engine.Briefs(v.ctx, []ids.ID{waitID})
		if len(waits) == 0 {
			return p, err
		}
		p.Wait = new(v.waitRow(waits[0]))
	}
	return p, nil
}

// downloadValue sends the run's output, or the input or output of one step.
func (v *visit) downloadValue(id ids.ID, run *tarry.Run) error {
	name, raw := run.ID+"-output", run.Output
	if v.query.Has("step") {
		step, err := v.Runner.Step(v.ctx, id, v.query.Get("step"), true)
		switch {
		case err != nil:
			return err
		case step == nil:
			raw = nil
		case v.query.Get("part") == "input":
			name, raw = run.ID+"-"+step.ID+"-input", step.Input
		default:
			name, raw = run.ID+"-"+step.ID+"-output", step.Output
		}
	}
	if raw == nil {
		return problem.New(http.StatusNotFound, "The run has no such value.")
	}
	return v.download(name, raw)
}
