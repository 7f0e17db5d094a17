package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) runCommand() *cli.Command {
	return withClient(a.runFlow, &cli.Command{
		Name:      "run",
		Usage:     "Store a flow file, start a run, and block until it ends",
		ArgsUsage: "FILE|NAME",
		UsageText: `tarry run flow.yaml --input invoice.json
tarry run pay-invoice --input '{"number": "1042"}' --detach
tarry run flow.yaml --input invoice.json --dry-run --simulate approve=timeout`,
		Description: `Progress goes to standard error, and the ended run to standard output as JSON.
Exits 0 complete, 2 ended by a timeout, 3 by a rejection, 4 otherwise, 1 on its own errors.
SIGINT or SIGTERM cancels the run.`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "input", Usage: "the run's input: `JSON`, a file of it, or - for standard input", TakesFile: true},
			&cli.StringFlag{Name: "key", Usage: "an idempotency `KEY`: the same command again joins the same run", DefaultText: "the file's"},
			listFlag("label", "a `KEY=VALUE` to find and cancel by"),
			&cli.BoolFlag{Name: "detach", Usage: "print the new run with its parked steps' URLs, and return"},
			showURLsFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would happen; a file needs no server"},
			listFlag("simulate", "in a dry run, `STEP=EXIT` takes that exit, and STEP=@FILE gives that answer"),
			&cli.StringFlag{Name: "step", Usage: "stop a dry run after the step with this `ID`"},
			&cli.BoolFlag{Name: "json", Usage: "print a dry run as JSON"},
		},
	})
}

func (a *app) runFlow(ctx context.Context, cmd *cli.Command, conn *connection) error {
	name, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	request, err := a.readRunRequest(ctx, cmd)
	if err != nil {
		return err
	}
	var file *flowFile
	if !namesStoredFlow(name) {
		if file, err = a.readFlow(ctx, name); err != nil {
			return err
		}
		name = file.Name
	}
	switch {
	case cmd.Bool("dry-run"):
		return a.dryRun(ctx, cmd, conn, name, file, request)
	case file != nil:
		if _, err := conn.PutFlow(ctx, name, file.source); err != nil {
			return err
		}
	}
	return a.startRun(ctx, cmd, conn, name, request)
}

func (a *app) startRun(ctx context.Context, cmd *cli.Command, conn *connection, name string, request tarry.RunRequest) error {
	cleanup, stop := outlast(ctx, cancelGrace)
	defer stop()
	f, fallbackKey, isNew := a.newRunFollower(cmd, conn), tarry.NewIdempotencyKey(), false
	run, err := create(ctx, cleanup, conn, &f.progress, "run", "--flow "+shellWord(name),
		func(ctx context.Context, client *tarry.Client) (run *tarry.Run, err error) {
			run, isNew, err = client.StartRun(ctx, name, request, tarry.WithFallbackKey(fallbackKey))
			return run, err
		})
	if err != nil {
		return err
	}
	if !isNew && run.IdempotencyKey != fallbackKey {
		f.note("Nothing new was started: the key %q belongs to a run from %s.", run.IdempotencyKey, moment(&run.StartedAt))
	}
	if ctx.Err() == nil && cmd.Bool("detach") {
		return a.stdout.json(run)
	}
	ended, err := f.await(ctx, run)
	if err != nil && ctx.Err() != nil {
		ended, err = cancelOwn(cleanup, conn, &f.progress, "run", run.ID, (*tarry.Client).CancelRun, (*tarry.Client).GetRun)
	}
	if err != nil {
		return err
	}
	return f.finish(ended)
}
