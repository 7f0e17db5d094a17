package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) cancelCommand() *cli.Command {
	return withClient(a.cancel, &cli.Command{
		Name:      "cancel",
		Usage:     "End waits as cancelled, by id or by label",
		ArgsUsage: "[ID...]",
		Flags: []cli.Flag{
			listFlag("label", "cancel every wait with this `KEY=VALUE`"),
			&cli.StringFlag{Name: "reason", Usage: "the `TEXT` that the result gives as the reason"},
			jsonFlag(),
		},
	})
}

func (a *app) cancel(ctx context.Context, cmd *cli.Command, conn *connection) error {
	if cmd.IsSet("label") == cmd.Args().Present() {
		return usageError(cmd, "expected either ids or --label")
	}
	if cmd.IsSet("label") {
		return a.cancelByLabel(ctx, cmd, conn)
	}
	return a.changeEach(cmd, conn, func(id string) error {
		wait, err := conn.CancelWait(ctx, id, cmd.String("reason"))
		if err != nil {
			return err
		}
		return a.report(cmd, wait, "Cancelled %s.", wait.ID)
	})
}

func (a *app) cancelByLabel(ctx context.Context, cmd *cli.Command, conn *connection) error {
	pairs, err := labels(cmd)
	if err != nil {
		return err
	}
	count, err := conn.CancelWaits(ctx, pairs, cmd.String("reason"))
	if err != nil {
		return err
	}
	return a.report(cmd, tarry.Cancelled{Cancelled: count}, "Cancelled %s.", plural(count, "wait"))
}
