package cli

import (
	"errors"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

// changeEach applies change to every argument. One that the server refuses
// does not stop the others.
func (a *app) changeEach(cmd *cli.Command, conn *connection, expected string, change func(id string) error) error {
	if !cmd.Args().Present() {
		return usageError(cmd, "expected %s", expected)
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
