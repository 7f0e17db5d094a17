package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) showRunCommand() *cli.Command {
	return withClient(a.showRun, &cli.Command{
		Name:      "show",
		Usage:     "Show a run and its steps",
		ArgsUsage: "ID",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "values", Usage: "add each step's output, and with --json its input"},
			&cli.BoolFlag{Name: "all", Usage: "every step, not just the first 1000"},
			jsonFlag(),
		},
	})
}

func (a *app) showRun(ctx context.Context, cmd *cli.Command, conn *connection) error {
	run, err := fetchRun(ctx, cmd, conn)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return a.stdout.json(run)
	}
	a.stdout.table(runFields(run))
	a.stdout.blankLine()
	if cmd.Bool("values") {
		for i := range run.Steps {
			a.stdout.stepInDetail(&run.Steps[i])
		}
	} else {
		a.stdout.table(stepRows(run.Steps))
	}
	if run.NextSteps != "" {
		a.stderr.linef("There are more steps. Add --all.")
	}
	return nil
}

func fetchRun(ctx context.Context, cmd *cli.Command, conn *connection) (*tarry.Run, error) {
	id, err := onlyArgument(cmd)
	if err != nil {
		return nil, err
	}
	var options []tarry.ReadOption
	if cmd.Bool("values") {
		options = append(options, tarry.WithValues())
	}
	run, err := conn.GetRun(ctx, id, options...)
	if err != nil || run.NextSteps == "" || !cmd.Bool("all") {
		return run, err
	}
	for step, err := range conn.AllRunSteps(ctx, id, tarry.StepFilter{Values: cmd.Bool("values"), Cursor: run.NextSteps}) {
		if err != nil {
			return nil, err
		}
		run.Steps = append(run.Steps, *step)
	}
	run.NextSteps = ""
	return run, nil
}

func runFields(run *tarry.Run) (fields table) {
	fields.addField("ID", run.ID)
	fields.addField("Flow", fmt.Sprintf("%s, version %d", run.Flow, run.Version))
	fields.addField("Status", string(run.Status))
	fields.addField("Message", run.Message)
	fields.addField("Reason", run.Reason)
	fields.addField("Error", run.Error)
	fields.addField("Started", moment(&run.StartedAt))
	fields.addField("Ended", moment(run.EndedAt))
	if run.Retries > 0 {
		fields.addField("Retries", strconv.Itoa(run.Retries))
	}
	fields.addField("Called by", run.CalledBy)
	fields.addField("Labels", labelList(run.Labels))
	fields.addField("Key", run.IdempotencyKey)
	fields.addField("Output", shorten(string(run.Output), payloadRunesShown))
	return fields
}

func stepRows(steps []tarry.RunStep) table {
	rows := table{{"STEP", "KIND", "STATUS", "TIME", "DETAIL"}}
	for _, step := range steps {
		until := cmp.Or(step.EndedAt, &tarry.Time{Time: time.Now()})
		detail := strings.TrimSpace(cmp.Or(step.WaitID, step.RunID) + "  " + shorten(step.Error, payloadRunesShown))
		rows.add(step.Path, step.Kind, stepStatus(&step), span(max(until.Sub(step.StartedAt.Time), 0)), detail)
	}
	return rows
}
