package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v3"
)

func (a *app) showURLsCommand() *cli.Command {
	return withClient(a.showURLs, &cli.Command{
		Name:      "urls",
		Usage:     "Print a wait's callback URLs; whoever reads one can answer with it",
		ArgsUsage: "ID",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "for", Usage: "print only the URL of the party with this `NAME`"},
			jsonFlag(),
		},
	})
}

func (a *app) showURLs(ctx context.Context, cmd *cli.Command, conn *connection) error {
	id, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	urls, err := conn.WaitURLs(ctx, id)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(urls.CallbackURLs))
	switch name := cmd.String("for"); {
	case len(names) == 0 && (name != "" || !cmd.Bool("json")):
		return fmt.Errorf("%s is a timer, which has no callback URLs", id)
	case name != "" && urls.CallbackURLs[name] == "":
		return fmt.Errorf("%s has no party %q; it has %s", id, name, someOf(names, len(names), namesInALine))
	case name != "":
		return a.report(cmd, urls.CallbackURLs[name], "%s", urls.CallbackURLs[name])
	case cmd.Bool("json"):
		return a.stdout.json(urls)
	}
	rows := table{{"PARTY", "URL"}}
	for _, name := range names {
		rows.add(name, urls.CallbackURLs[name])
	}
	rows.addField("(shared)", urls.SharedURL)
	a.stdout.table(rows)
	return nil
}
