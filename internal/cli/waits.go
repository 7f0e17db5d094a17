package cli

import (
	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) waitsCommand() *cli.Command {
	return &cli.Command{
		Name:  "waits",
		Usage: "List, inspect and change waits",
		Commands: []*cli.Command{
			a.listCommand(),
			a.showCommand(),
			a.historyCommand(),
			a.urlsCommand(),
			a.attachCommand(),
			a.extendCommand(),
			cancelCommand(a, "wait", (*tarry.Client).CancelWait, (*tarry.Client).CancelWaits),
			a.clearCommand(),
			a.redeliverCommand(),
		},
	}
}
