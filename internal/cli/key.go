package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry/internal/server"
)

func (a *app) keyCommand() *cli.Command {
	return &cli.Command{
		Name:        "key",
		Usage:       "Print the API key",
		Description: "Prints the first key in " + apiKeyVariable + " if that is set, and otherwise the key that\nthe server made at its first start.",
		Flags:       []cli.Flag{dataDirFlag("the server's data `FOLDER`")},
		Action:      a.key,
	}
}

func (a *app) key(_ context.Context, cmd *cli.Command) error {
	if keys := keysFromEnvironment(); len(keys) > 0 {
		a.stdout.linef("%s", keys[0])
		return nil
	}
	dataDir := cmd.String("data-dir")
	key, err := server.ReadKey(dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return advise(fmt.Errorf("there is no key in %s", dataDir), `"tarry serve" makes one at its first start, unless %s is set.`, apiKeyVariable)
	}
	if err != nil {
		return err
	}
	a.stdout.linef("%s", key)
	return nil
}
