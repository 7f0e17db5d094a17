package cli

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) extendWaitCommand() *cli.Command {
	return withClient(a.extendWait, &cli.Command{
		Name:      "extend",
		Usage:     "Move a wait's deadline",
		ArgsUsage: "ID [WHEN]",
		Description: `WHEN is a new value for whichever of --timeout, --duration and --until the wait
was made with. A duration counts from now, so it can also bring the deadline nearer.`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "timeout", Usage: "`WHEN` a wait for callbacks gives up: a duration, an instant or never"},
			&cli.StringFlag{Name: "duration", Usage: "the `DURATION` that a timer has left"},
			&cli.StringFlag{Name: "until", Usage: "the `INSTANT` at which a timer completes"},
			&cli.StringFlag{Name: "timezone", Usage: "the IANA `ZONE` of an instant without an offset", DefaultText: "the wait's own"},
			jsonFlag(),
		},
	})
}

func (a *app) extendWait(ctx context.Context, cmd *cli.Command, conn *connection) error {
	update := tarry.Update{
		Timeout:  cmd.String("timeout"),
		Duration: cmd.String("duration"),
		Until:    cmd.String("until"),
		Timezone: cmd.String("timezone"),
	}
	id, when := cmd.Args().Get(0), cmd.Args().Get(1)
	if byFlag := cmp.Or(update.Timeout, update.Duration, update.Until) != ""; id == "" || cmd.NArg() > 2 || byFlag == (when != "") {
		return usageError(cmd, "expected an id and one new deadline, as in: %s ID 2h", cmd.FullName())
	}
	if when != "" {
		wait, err := conn.GetWait(ctx, id, tarry.WithoutPayloads())
		if err != nil {
			return err
		}
		switch wait.Mode {
		case tarry.ModeDuration:
			update.Duration = when
		case tarry.ModeTimestamp:
			update.Until = when
		default:
			update.Timeout = when
		}
	}
	wait, err := conn.UpdateWait(ctx, id, update)
	if err != nil {
		return err
	}
	return a.report(cmd, wait, "The deadline of %s is now %s.", wait.ID, cmp.Or(moment(wait.DueAt), "never"))
}
