package cli

import (
	"bytes"
	"context"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/jsonio"
)

const (
	valueRunesShown = 200
	valueRowsShown  = 30
	valueDepthShown = 4
	dryStepsShown   = 200
)

// dryRun tries a file here. Without one, the server tries its flow of that name.
func (a *app) dryRun(ctx context.Context, cmd *cli.Command, conn *connection, name string, file *flowFile, request tarry.RunRequest) (err error) {
	var run *tarry.Run
	if file == nil {
		run, err = conn.DryRunFlow(ctx, name, request)
	} else {
		called := &neighbours{app: a, ctx: ctx, top: file, found: map[string]*flow.Version{}}
		run, err = flow.DryRun(ctx, &file.Version, request, flow.DryRunOptions{Now: time.Now(), Flows: called})
	}
	if err != nil {
		return err
	}
	if !cmd.Bool("json") {
		a.stdout.dryRun(run)
	} else if err := a.stdout.json(run); err != nil {
		return err
	}
	a.stderr.linef("Dry run: nothing was stored or sent.")
	return exitForRun(run)
}

func (s *screen) dryRun(run *tarry.Run) {
	for i := range run.Steps[:min(len(run.Steps), dryStepsShown)] {
		s.stepInDetail(&run.Steps[i])
	}
	if rest := len(run.Steps) - dryStepsShown; rest > 0 {
		s.linef("and %s more; --json shows all", plural(rest, "step"))
		s.blankLine()
	}
	s.linef("%s", outcomeOf(run))
	var fields table
	fields.addField("  key", run.IdempotencyKey)
	fields.addField("  labels", labelList(run.Labels))
	fields.addValue("output", run.Output)
	s.table(fields)
}

func (s *screen) stepInDetail(step *tarry.RunStep) {
	s.linef("%s (%s): %s", step.Path, step.Kind, stepStatus(step))
	var fields table
	if step.Kind != string(flow.KindSet) { // its settings are its output
		fields.addValue(step.Kind, step.Settings)
	}
	fields.addField("  due", moment(step.DueAt))
	fields.addField("  error", step.Error)
	switch {
	case step.Truncated:
		fields.addField("  output", "(left out for its size)")
	case step.Kind != string(flow.KindSet) && step.Output != nil && bytes.Equal(step.Output, step.Input):
		fields.addField("  output", "(its input)")
	default:
		fields.addValue("output", step.Output)
	}
	s.table(fields)
	s.blankLine()
}

// addValue adds a JSON value, with a row for each member of an object.
func (t *table) addValue(name string, value []byte) {
	var rows table
	rows.flatten("  "+name, value, valueDepthShown)
	if len(rows) > valueRowsShown {
		rows = append(rows[:valueRowsShown], []string{"  …", "--json shows all"})
	}
	*t = append(*t, rows...)
}

func (t *table) flatten(path string, value []byte, depth int) {
	before := len(*t)
	if depth > 0 {
		for name, member := range jsonio.Members(value) {
			t.flatten(path+"."+shorten(name, aboutRunesShown), member, depth-1)
		}
	}
	if len(*t) == before {
		t.addField(path, shorten(string(value), valueRunesShown))
	}
}
