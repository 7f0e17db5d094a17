package cli

import (
	"context"

	"github.com/urfave/cli/v3"
)

func (a *app) redeliverWaitsCommand() *cli.Command {
	return withClient(a.redeliverWaits, &cli.Command{
		Name:      "redeliver",
		Usage:     "Send the results of ended waits again",
		ArgsUsage: "ID...",
		Flags:     []cli.Flag{jsonFlag()},
	})
}

func (a *app) redeliverWaits(ctx context.Context, cmd *cli.Command, conn *connection) error {
	return a.changeEach(cmd, conn, "the id of a wait", func(id string) error {
		wait, err := conn.Redeliver(ctx, id)
		if err != nil {
			return err
		}
		return a.report(cmd, wait, "The result of %s is being sent again.", wait.ID)
	})
}
