package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) runsCommand() *cli.Command {
	return &cli.Command{
		Name:  "runs",
		Usage: "List, inspect and change runs",
		Commands: []*cli.Command{
			withClient(a.listRuns, &cli.Command{
				Name: "list", Aliases: []string{"ls"}, Usage: "List runs, newest first",
				Flags: withPageFlags(
					&cli.StringFlag{Name: "flow", Usage: "only runs of the flow with this `NAME`"},
					&cli.StringFlag{Name: "status", Usage: "only this `STATUS`: running, waiting, complete, stopped, failed or cancelled"},
					listFlag("label", "only those with this `KEY=VALUE`"),
					&cli.StringFlag{Name: "key", Usage: "only those with this idempotency `KEY`"},
				),
			}),
			a.showRunCommand(),
			withClient(a.attachRun, &cli.Command{
				Name: "attach", Usage: "Block until a run ends", ArgsUsage: "ID",
				Description: "Prints and exits as \"tarry run\" does, but a signal leaves the run as it is.",
				Flags:       []cli.Flag{showURLsFlag(), alwaysJSONFlag()},
			}),
			cancelCommand(a, "run", (*tarry.Client).CancelRun, (*tarry.Client).CancelRuns),
			withClient(a.retryRuns, &cli.Command{
				Name: "retry", Usage: "Take failed runs up again at the step that failed", ArgsUsage: "ID...", Flags: []cli.Flag{jsonFlag()},
			}),
		},
	}
}

func (a *app) listRuns(ctx context.Context, cmd *cli.Command, conn *connection) (err error) {
	filter := tarry.RunFilter{Flow: cmd.String("flow"), Status: tarry.RunStatus(cmd.String("status")), IdempotencyKey: cmd.String("key")}
	if filter.Labels, err = labels(cmd); err != nil {
		return err
	}
	return listing[tarry.Run]{
		noun:    "run",
		heading: []string{"ID", "FLOW", "STATUS", "STARTED", "LABELS"},
		row:     runRow,
		fetch: func(paging tarry.Paging) (*page[tarry.Run], error) {
			filter.Limit, filter.Cursor = paging.Limit, paging.Cursor
			found, err := conn.ListRuns(ctx, filter)
			return (*page[tarry.Run])(found), err
		},
	}.print(a, cmd)
}

func runRow(run *tarry.Run) []string {
	status := string(run.Status)
	if cause := cmp.Or(run.StoppedBy, run.FailedBy); cause != nil {
		status += fmt.Sprintf(" (%s: %s)", cause.Step, cause.Exit)
	}
	return []string{run.ID, run.Flow, status, fromNow(run.StartedAt), shorten(labelList(run.Labels), aboutRunesShown)}
}

func (a *app) attachRun(ctx context.Context, cmd *cli.Command, conn *connection) error {
	id, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	run, err := conn.GetRun(ctx, id)
	if err != nil {
		return err
	}
	f := a.newRunFollower(cmd, conn)
	switch ended, err := f.await(ctx, run); {
	case err == nil:
		return f.finish(ended)
	case ctx.Err() != nil:
		return advise(errInterrupted, "The run goes on. Follow it again with: tarry runs attach %s", id)
	default:
		return err
	}
}

func (a *app) retryRuns(ctx context.Context, cmd *cli.Command, conn *connection) error {
	return a.changeEach(cmd, conn, "the id of a run", func(id string) error {
		run, err := conn.RetryRun(ctx, id)
		if err != nil {
			return err
		}
		return a.report(cmd, run, "Retried %s, which is now %s. Follow it with: tarry runs attach %[1]s", run.ID, run.Status)
	})
}
