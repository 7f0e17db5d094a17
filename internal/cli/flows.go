package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

func (a *app) flowsCommand() *cli.Command {
	return &cli.Command{
		Name:  "flows",
		Usage: "Check, store and inspect flows",
		Commands: []*cli.Command{
			{
				Name: "check", Usage: "Check flow files, with no server", ArgsUsage: "FILE...",
				Flags: []cli.Flag{jsonFlag()}, Action: a.checkFlows,
			},
			withClient(a.applyFlows, &cli.Command{
				Name: "apply", Usage: "Store flow files, each as a new version if it has changed", ArgsUsage: "FILE...",
				Flags: []cli.Flag{showURLsFlag(), jsonFlag()},
			}),
			withClient(a.listFlows, &cli.Command{
				Name: "list", Aliases: []string{"ls"}, Usage: "List flows by name", Flags: withPageFlags(),
			}),
			withClient(a.showFlow, &cli.Command{
				Name: "show", Usage: "Show a flow and its file", ArgsUsage: "NAME",
				Flags: []cli.Flag{
					&cli.IntFlag{Name: "version", Usage: "the version `N`", DefaultText: "the newest", Config: cli.IntegerConfig{Base: 10}},
					&cli.BoolFlag{Name: "source", Usage: "print only the file"},
					showURLsFlag(), jsonFlag(),
				},
			}),
			withClient(a.listVersions, &cli.Command{
				Name: "versions", Usage: "List a flow's versions, newest first", ArgsUsage: "NAME", Flags: withPageFlags(),
			}),
			withClient(a.rotateTrigger, &cli.Command{
				Name: "rotate", Usage: "Replace a flow's trigger URL, and print the new one", ArgsUsage: "NAME", Flags: []cli.Flag{jsonFlag()},
			}),
			withClient(a.deleteFlows, &cli.Command{
				Name: "delete", Usage: "Delete flows; their runs finish", ArgsUsage: "NAME...", Flags: []cli.Flag{jsonFlag()},
			}),
			{
				Name: "schema", Usage: "Print the JSON Schema of a flow file, for editors",
				Flags: []cli.Flag{alwaysJSONFlag()}, Action: a.printSchema,
			},
		},
	}
}

func (a *app) printSchema(context.Context, *cli.Command) error {
	return a.stdout.json(json.RawMessage(flow.Schema()))
}

func flowListing(noun string, fetch func(tarry.Paging) (*tarry.FlowPage, error)) listing[tarry.Flow] {
	return listing[tarry.Flow]{
		noun:    noun,
		heading: []string{"NAME", "VERSION", "TRIGGER", "STORED", "DESCRIPTION"},
		row: func(f *tarry.Flow) []string {
			about := shorten(strings.TrimSpace(f.Description), aboutRunesShown)
			return []string{f.Name, strconv.Itoa(f.Version), cmp.Or(f.Trigger, "-"), fromNow(f.UpdatedAt), about}
		},
		fetch: func(paging tarry.Paging) (*page[tarry.Flow], error) {
			found, err := fetch(paging)
			return (*page[tarry.Flow])(found), err
		},
	}
}

func (a *app) listFlows(ctx context.Context, cmd *cli.Command, conn *connection) error {
	return flowListing("flow", func(paging tarry.Paging) (*tarry.FlowPage, error) {
		return conn.ListFlows(ctx, paging)
	}).print(a, cmd)
}

func (a *app) listVersions(ctx context.Context, cmd *cli.Command, conn *connection) error {
	name, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	return flowListing("version", func(paging tarry.Paging) (*tarry.FlowPage, error) {
		return conn.ListFlowVersions(ctx, name, paging)
	}).print(a, cmd)
}

func (a *app) showFlow(ctx context.Context, cmd *cli.Command, conn *connection) error {
	name, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	var stored *tarry.Flow
	if cmd.IsSet("version") {
		stored, err = conn.GetFlowVersion(ctx, name, cmd.Int("version"))
	} else {
		stored, err = conn.GetFlow(ctx, name)
	}
	if err != nil {
		return err
	}
	trigger := a.guardTrigger(cmd, stored)
	switch {
	case cmd.Bool("json"):
		return a.stdout.json(stored)
	case cmd.Bool("source") && !a.stdout.terminal:
		_, err := io.WriteString(a.stdout, stored.Source)
		return err
	case !cmd.Bool("source"):
		var fields table
		fields.addField("Name", stored.Name)
		fields.addField("Version", strconv.Itoa(stored.Version))
		fields.addField("Description", strings.TrimSpace(stored.Description))
		fields.addField("Stored", moment(&stored.UpdatedAt))
		fields.addField("Trigger", trigger)
		a.stdout.table(fields)
		a.stdout.blankLine()
	}
	for _, line := range lineBreak.Split(strings.TrimRight(stored.Source, "\r\n"), -1) {
		a.stdout.linef("%s", strings.ReplaceAll(line, "\t", "    "))
	}
	return nil
}

// guardTrigger takes the trigger URL out of a flow that is bound for a log. It
// returns what to tell people about the trigger.
func (a *app) guardTrigger(cmd *cli.Command, stored *tarry.Flow) string {
	if stored.TriggerURL == "" || urlsShown(cmd, a.stdout) > 0 {
		return cmp.Or(stored.TriggerURL, stored.Trigger)
	}
	stored.TriggerURL = ""
	return "a secret URL, which --show-urls shows"
}

func (a *app) rotateTrigger(ctx context.Context, cmd *cli.Command, conn *connection) error {
	name, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	rotated, err := conn.RotateTrigger(ctx, name)
	if err != nil {
		return err
	}
	return a.report(cmd, rotated, "%s", rotated.TriggerURL)
}

func (a *app) deleteFlows(ctx context.Context, cmd *cli.Command, conn *connection) error {
	return a.changeEach(cmd, conn, "the name of a flow", func(name string) error {
		var last any
		last, err := conn.DeleteFlow(ctx, name)
		if errors.Is(err, tarry.ErrStateLost) {
			last = map[string]string{"name": name}
		} else if err != nil {
			return err
		}
		return a.report(cmd, last, "Deleted %s. Its runs finish.", name)
	})
}
