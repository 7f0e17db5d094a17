package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

// The methods of the client that cancel waits, or runs.
type (
	cancelByID[T any] func(c *tarry.Client, ctx context.Context, id, reason string) (*T, error)
	cancelByLabels    func(c *tarry.Client, ctx context.Context, labels map[string]string, reason string) (int, error)
)

func cancelCommand[T any](a *app, noun string, byID cancelByID[T], byLabels cancelByLabels) *cli.Command {
	action := func(ctx context.Context, cmd *cli.Command, conn *connection) error {
		if cmd.IsSet("label") == cmd.Args().Present() {
			return usageError(cmd, "expected either ids or --label")
		}
		if cmd.IsSet("label") {
			return a.cancelLabelled(ctx, cmd, conn, noun, byLabels)
		}
		return a.changeEach(cmd, conn, "the id of a "+noun, func(id string) error {
			cancelled, err := byID(conn.Client, ctx, id, cmd.String("reason"))
			if err != nil {
				return err
			}
			return a.report(cmd, cancelled, "Cancelled %s.", id)
		})
	}
	return withClient(action, &cli.Command{
		Name:      "cancel",
		Usage:     fmt.Sprintf("End %ss as cancelled, by id or by label", noun),
		ArgsUsage: "[ID...]",
		Flags: []cli.Flag{
			listFlag("label", fmt.Sprintf("cancel every %s with this `KEY=VALUE`", noun)),
			&cli.StringFlag{Name: "reason", Usage: "the `TEXT` that the result gives as the reason"},
			jsonFlag(),
		},
	})
}

func (a *app) cancelLabelled(ctx context.Context, cmd *cli.Command, conn *connection, noun string, cancel cancelByLabels) error {
	pairs, err := labels(cmd)
	if err != nil {
		return err
	}
	count, err := cancel(conn.Client, ctx, pairs, cmd.String("reason"))
	if err != nil {
		return err
	}
	return a.report(cmd, tarry.Cancelled{Cancelled: count}, "Cancelled %s.", plural(count, noun))
}
