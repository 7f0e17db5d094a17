package cli

import (
	"context"

	"github.com/urfave/cli/v3"
)

func (a *app) showHistoryCommand() *cli.Command {
	return withClient(a.showHistory, &cli.Command{
		Name:      "history",
		Usage:     "Show what happened to a wait, deliveries included",
		ArgsUsage: "ID",
		Flags:     []cli.Flag{jsonFlag()},
	})
}

func (a *app) showHistory(ctx context.Context, cmd *cli.Command, conn *connection) error {
	id, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	history, err := conn.WaitHistory(ctx, id)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return a.stdout.json(history)
	}
	rows := table{{"TIME", "EVENT", "DETAIL"}}
	for _, event := range history.Items {
		rows.add(localTime(event.At), string(event.Type), event.Message)
	}
	a.stdout.table(rows)
	return nil
}
