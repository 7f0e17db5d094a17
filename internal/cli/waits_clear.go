package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) clearWaitsCommand() *cli.Command {
	return withClient(a.clearWaits, &cli.Command{
		Name:      "clear",
		Usage:     "Erase waits, and free their idempotency keys",
		ArgsUsage: "ID...",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Usage: "also when the result has yet to be delivered"},
			jsonFlag(),
		},
	})
}

func (a *app) clearWaits(ctx context.Context, cmd *cli.Command, conn *connection) error {
	clearWait := conn.ClearWait
	if cmd.Bool("force") {
		clearWait = conn.ForceClearWait
	}
	return a.changeEach(cmd, conn, "the id of a wait", func(id string) error {
		wait, err := clearWait(ctx, id)
		if errors.Is(err, tarry.ErrStateLost) {
			return a.report(cmd, map[string]string{"id": id}, "Cleared %s; the answer with its last state was lost.", id)
		}
		if tarry.IsStatus(err, http.StatusConflict) && !cmd.Bool("force") {
			return advise(err, "To drop a result that is still owed, add --force.")
		}
		if err != nil {
			return err
		}
		return a.report(cmd, wait, "Cleared %s (%s).", wait.ID, wait.Status)
	})
}
