package console

import (
	"cmp"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

// diagram is a flow as nested lists, which a screen reader can follow and the
// style sheet joins with lines.
type diagram struct {
	Start   string
	Steps   []*node
	Traced  bool // it shows a run
	Reached bool // the run came to the end of the file

	parked []*node
}

type node struct {
	ID, Path, Summary, Note string
	Awaited                 string // who or what a parked step waits for
	Kind                    flow.Kind
	Status                  tarry.StepStatus // empty if the run has not come here
	Passed, Selected        bool
	Choice                  choice

	Forks    []*lane // side by side: cases or branches
	Inner    *lane   // framed: an ask, or a loop's steps
	Handlers []*lane

	waitID string
}

type lane struct {
	Label, Condition, After string
	Steps                   []*node
	Taken, Passed           bool
	Picker                  *picker
}

type picker struct {
	Noun, Loop     string
	Number, Size   int // Number counts from 1
	Previous, Next choice
	Jump           bool
}

// choice is a way to select a step: a link, or a button of the dry run's form. It may be neither.
type choice struct{ Href, Button string }

type drawer struct {
	*diagram
	trace    *trace
	selected string
	choose   func(path string) choice
}

// draw takes a nil trace for a flow by itself, whose steps are then chosen by id.
func draw(f *flow.Flow, t *trace, focus string, choose func(path string) choice) *diagram {
	d := drawer{&diagram{Start: "Start", Traced: t != nil}, t, selectedBy(focus), choose}
	if f.Webhook && t == nil {
		d.Start = "Start, or a POST to its trigger URL"
	}
	d.Steps = d.steps(f.Body, "", t != nil)
	d.Reached = passedAll(d.Steps)
	return d.diagram
}

func passedAll(steps []*node) bool { return len(steps) > 0 && steps[len(steps)-1].Passed }

// steps looks up instances only for as long as the run may have come this far.
func (d *drawer) steps(block *flow.Block, prefix string, entered bool) (nodes []*node) {
	for i, step := range block.Steps {
		var instance *tarry.RunStep
		if entered {
			instance = d.trace.at(prefix + step.ID)
		}
		if entered = instance != nil; entered && i > 0 {
			nodes[i-1].Passed = true
		}
		nodes = append(nodes, d.node(step, instance))
	}
	return nodes
}

func (d *drawer) node(step *flow.Step, instance *tarry.RunStep) *node {
	n := &node{ID: step.ID, Kind: step.Kind, Summary: summarize(step)}
	switch {
	case instance != nil:
		n.Path, n.Status, n.Note, n.waitID = instance.Path, instance.Status, cmp.Or(loopProgress(instance), took(instance)), instance.WaitID
		if n.Passed = n.Status == tarry.StepComplete; n.Status == tarry.StepWaiting && n.waitID != "" {
			d.parked = append(d.parked, n)
		}
	case d.trace == nil:
		n.Path = step.ID
	}
	if n.Path != "" {
		n.Choice, n.Selected = d.choose(n.Path), n.Path == d.selected
	}
	for _, block := range step.Blocks {
		if l := d.lane(block, instance); block.Role == flow.RoleCase || block.Role == flow.RoleBranch {
			n.Forks = append(n.Forks, l)
		} else {
			n.Inner = l
		}
	}
	for _, block := range step.Handlers {
		l := d.lane(block, instance)
		n.Handlers = append(n.Handlers, l)
		n.Passed = n.Passed || l.Passed && block.After == flow.AfterContinue
	}
	markEmptyCase(n)
	return n
}

// markEmptyCase infers a case that left no instance, where only one can have been taken.
func markEmptyCase(n *node) {
	empty := slices.DeleteFunc(slices.Clone(n.Forks), func(l *lane) bool { return len(l.Steps) > 0 && !l.Taken })
	if n.Status == tarry.StepComplete && len(empty) == 1 && len(empty[0].Steps) == 0 && n.Forks[len(n.Forks)-1].Condition == "" {
		empty[0].Taken, empty[0].Passed = true, true
	}
}

var (
	exitLabels  = map[tarry.StepStatus]string{tarry.StepTimeout: "On timeout", tarry.StepRejected: "If rejected", tarry.StepCancelled: "If cancelled", tarry.StepError: "On error"}
	afterLabels = map[flow.After]string{flow.AfterEnd: "end the run", flow.AfterContinue: "continue", flow.AfterSkip: "skip the rest"}
	roleLabels  = map[flow.Role]string{flow.RoleAsk: "While it waits", flow.RoleItem: "For each item", flow.RoleRound: "Repeat until", flow.RoleCase: "If"}
)

func (d *drawer) lane(block *flow.Block, owner *tarry.RunStep) *lane {
	l := &lane{Label: cmp.Or(roleLabels[block.Role], exitLabels[block.Exit], block.Key), Condition: expression(block.Condition), After: afterLabels[block.After]}
	if block.Role == flow.RoleCase && block.Condition == nil {
		l.Label = "Otherwise"
	}
	prefix := ""
	switch {
	case owner == nil:
	case block.Role == flow.RoleItem, block.Role == flow.RoleRound:
		prefix = d.pickItem(l, block, owner)
	default:
		prefix = d.trace.blockPrefix(owner.Path, block)
	}
	if l.Steps = d.steps(block, prefix, owner != nil); len(l.Steps) > 0 {
		l.Taken, l.Passed = l.Steps[0].Status != "", passedAll(l.Steps)
	} else if owner != nil && block.Role == flow.RoleHandler {
		// A step that is cancelled from outside has that status, but no cause, and took no exit.
		l.Taken = owner.Status == block.Exit && owner.Error != ""
		l.Passed = l.Taken
	}
	return l
}

func (d *drawer) pickItem(l *lane, block *flow.Block, loop *tarry.RunStep) (prefix string) {
	index, size := d.trace.item(loop, block)
	if size > 0 {
		l.Picker = &picker{Noun: string(block.Role), Loop: loop.Path, Number: index + 1, Size: size, Jump: size > 2 && !d.trace.run.DryRun}
		if index > 0 {
			l.Picker.Previous = d.choose(itemPrefix(loop.Path, index-1))
		}
		if index+1 < size {
			l.Picker.Next = d.choose(itemPrefix(loop.Path, index+1))
		}
	}
	return itemPrefix(loop.Path, index)
}

func loopProgress(step *tarry.RunStep) string {
	switch {
	case step.Total != nil && step.Done != nil:
		return count(*step.Done) + " of " + count(*step.Total) + " done"
	case step.Done != nil && step.Kind == string(flow.KindRepeat) && *step.Done > 0:
		return plural(*step.Done, "round") + " done"
	default:
		return ""
	}
}

func took(step *tarry.RunStep) string {
	if step.EndedAt == nil || !step.EndedAt.After(step.StartedAt.Time) {
		return ""
	}
	return span(step.EndedAt.Sub(step.StartedAt.Time))
}
