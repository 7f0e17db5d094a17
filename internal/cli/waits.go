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
			a.listWaitsCommand(),
			a.showWaitCommand(),
			a.showHistoryCommand(),
			a.showURLsCommand(),
			a.attachWaitCommand(),
			a.extendWaitCommand(),
			cancelCommand(a, "wait", (*tarry.Client).CancelWait, (*tarry.Client).CancelWaits),
			a.clearWaitsCommand(),
			a.redeliverWaitsCommand(),
		},
	}
}
