package cli

import (
	"errors"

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
			a.cancelCommand(),
			a.clearCommand(),
			a.redeliverCommand(),
		},
	}
}

// changeEach applies change to every id among the arguments. A wait that the
// server refuses does not stop the others.
func (a *app) changeEach(cmd *cli.Command, conn *connection, change func(id string) error) error {
	if !cmd.Args().Present() {
		return usageError(cmd, "expected the id of a wait")
	}
	var outcome error
	for _, id := range cmd.Args().Slice() {
		err := conn.explain(change(id))
		if err == nil {
			continue
		}
		if _, refused := errors.AsType[*tarry.Problem](err); !refused || cmd.NArg() == 1 {
			return err
		}
		a.stderr.linef("tarry: %s: %v", id, err)
		outcome = exitCode(exitError)
	}
	return outcome
}

// report prints value with --json, and otherwise a line for people.
func (a *app) report(cmd *cli.Command, value any, format string, args ...any) error {
	if cmd.Bool("json") {
		return a.stdout.json(value)
	}
	a.stdout.linef(format, args...)
	return nil
}
