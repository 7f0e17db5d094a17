package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) consoleCommand() *cli.Command {
	return withClient(a.console, &cli.Command{
		Name:        "console",
		Usage:       "Print a link that signs a browser in to the console",
		Description: "The link is good for 5 minutes. Whoever opens it can do all that the API key can.",
		Flags:       []cli.Flag{jsonFlag()},
	})
}

// console links to the address that it reached the server at, because the
// public URL may expose nothing but callbacks.
func (a *app) console(ctx context.Context, cmd *cli.Command, conn *connection) error {
	link, err := conn.ConsoleLink(ctx, tarry.ConsoleLinkRequest{BaseURL: conn.url})
	if err != nil {
		return err
	}
	return a.report(cmd, link, "%s", link.URL)
}
