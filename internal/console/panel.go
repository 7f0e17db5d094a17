package console

import (
	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

// panel is the selected step of a run or a dry run.
type panel struct {
	*tarry.RunStep
	Progress, Took string
	Started, Due   *moment
	Values         []*value
	Wait           *waitRow
}

func (v *visit) panel(step *tarry.RunStep, download func(part string) string) *panel {
	return &panel{RunStep: step, Progress: loopProgress(step), Took: took(step), Started: v.moment(&step.StartedAt), Due: v.moment(step.DueAt), Values: present(
		newValue("Settings", withoutCredentials(flow.Kind(step.Kind), step.Settings), briefValueBytes, ""),
		newValue("Input", step.Input, briefValueBytes, download("input")),
		newValue("Output", step.Output, briefValueBytes, download("output")),
	)}
}

// stepRow is one line of the steps in the order in which they began.
type stepRow struct {
	*tarry.RunStep
	Took     string
	Started  *moment
	Selected bool
	Choice   choice
}

func (v *visit) stepRows(steps []tarry.RunStep, selected string, choose func(path string) choice) (rows []stepRow) {
	for i := range steps {
		step := &steps[i]
		rows = append(rows, stepRow{step, took(step), v.moment(&step.StartedAt), step.Path == selected, choose(step.Path)})
	}
	return rows
}
