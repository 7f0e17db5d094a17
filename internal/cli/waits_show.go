package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const (
	partiesShown      = 50
	payloadRunesShown = 100
)

func (a *app) showWaitCommand() *cli.Command {
	return withClient(a.showWait, &cli.Command{
		Name:      "show",
		Usage:     "Show a wait and its answers",
		ArgsUsage: "ID",
		Flags:     []cli.Flag{jsonFlag()},
	})
}

func (a *app) showWait(ctx context.Context, cmd *cli.Command, conn *connection) error {
	id, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	wait, err := conn.GetWait(ctx, id)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return a.stdout.json(wait)
	}
	a.stdout.table(waitFields(wait))
	if len(wait.Calls) > 0 {
		a.stdout.blankLine()
		a.stdout.table(callRows(wait.Calls))
	}
	if rest := len(wait.Calls) - partiesShown; rest > 0 {
		a.stdout.linef("and %d more; --json shows all", rest)
	}
	return nil
}

func waitFields(wait *tarry.Wait) (fields table) {
	fields.addField("ID", wait.ID)
	fields.addField("Title", wait.Title)
	fields.addField("Mode", string(wait.Mode))
	fields.addField("Status", string(wait.Status))
	fields.addField("Message", wait.Message)
	fields.addField("Reason", wait.Reason)
	fields.addField("Error", wait.Error)
	if wait.Mode == tarry.ModeWebhook {
		fields.addField("Answers", tally(wait))
		fields.addField("Pending", pendingNames(wait, partiesShown))
	}
	fields.addField("Parked", moment(&wait.ParkedAt))
	fields.addField("Due", cmp.Or(moment(wait.DueAt), "never"))
	fields.addField("Ended", moment(wait.ResumedAt))
	fields.addField("Ended by", wait.ResumedBy)
	fields.addField("Labels", labelList(wait.Labels))
	fields.addField("Key", wait.IdempotencyKey)
	if wait.Notify != nil {
		fields.addField("Notify", wait.Notify.URL)
	}
	if wait.Resume != nil {
		fields.addField("Resume", wait.Resume.URL+" ("+string(wait.Resume.Status)+")")
	}
	fields.addField("Data", shorten(string(wait.Data), payloadRunesShown))
	return fields
}

func callRows(calls map[string]tarry.Call) table {
	names := slices.SortedFunc(maps.Keys(calls), func(a, b string) int {
		return cmp.Or(calls[a].ReceivedAt.Compare(calls[b].ReceivedAt.Time), cmp.Compare(a, b))
	})
	rows := table{{"PARTY", "ANSWERED", "BODY"}}
	for _, name := range names[:min(len(names), partiesShown)] {
		rows.add(name, localTime(calls[name].ReceivedAt), shorten(string(calls[name].Body), payloadRunesShown))
	}
	return rows
}
