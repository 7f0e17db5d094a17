package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) attachWaitCommand() *cli.Command {
	return withClient(a.attachWait, &cli.Command{
		Name:        "attach",
		Usage:       "Block until a wait ends",
		Description: "Prints and exits as \"tarry wait\" does, but a signal leaves the wait as it is.",
		ArgsUsage:   "ID",
		Flags:       []cli.Flag{alwaysJSONFlag()},
	})
}

func (a *app) attachWait(ctx context.Context, cmd *cli.Command, conn *connection) error {
	id, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	wait, err := conn.GetWait(ctx, id, tarry.WithoutPayloads())
	if err != nil {
		return err
	}
	f := a.newWaitFollower()
	f.introduce(wait)
	ended, err := f.await(ctx, conn)
	switch {
	case err == nil:
		return f.finish(ended)
	case ctx.Err() != nil:
		return advise(errInterrupted, "The wait goes on. Follow it again with: tarry waits attach %s", id)
	default:
		return err
	}
}
