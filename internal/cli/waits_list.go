package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const (
	largestPage     = 1000
	aboutRunesShown = 60
)

func (a *app) listCommand() *cli.Command {
	return withClient(a.list, &cli.Command{
		Name:    "list",
		Aliases: []string{"ls"},
		Usage:   "List waits, newest first",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "status", Usage: "only this `STATUS`: waiting, complete, timeout, rejected, cancelled or failed"},
			listFlag("label", "only those with this `KEY=VALUE`"),
			&cli.StringFlag{Name: "key", Usage: "only the one with this idempotency `KEY`"},
			&cli.BoolFlag{Name: "undelivered", Usage: "only those whose result was given up"},
			&cli.IntFlag{Name: "limit", Value: 50, Usage: "at most `N`, up to 1000", Config: cli.IntegerConfig{Base: 10}},
			&cli.BoolFlag{Name: "all", Usage: "every page"},
			&cli.StringFlag{Name: "cursor", Usage: "start at this `CURSOR`, the \"next\" of an earlier page"},
			jsonFlag(),
		},
	})
}

func (a *app) list(ctx context.Context, cmd *cli.Command, conn *connection) error {
	page, err := fetchWaits(ctx, cmd, conn)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return a.stdout.json(page)
	}
	if len(page.Items) == 0 {
		a.stderr.linef("No waits found.")
		return nil
	}
	rows := table{{"ID", "STATUS", "ANSWERS", "PARKED", "DUE", "ABOUT"}}
	for _, wait := range page.Items {
		answers, due := "-", "-"
		if wait.Mode == tarry.ModeWebhook {
			answers = fmt.Sprintf("%d/%d", wait.Received, wait.Expected)
		}
		if !wait.Status.Ended() {
			if due = "never"; wait.DueAt != nil {
				due = fromNow(*wait.DueAt)
			}
		}
		about := strings.TrimSpace(shorten(wait.Title, aboutRunesShown) + "  " + shorten(labelList(wait.Labels), aboutRunesShown))
		rows.add(wait.ID, string(wait.Status), answers, fromNow(wait.ParkedAt), due, about)
	}
	a.stdout.table(rows)
	if page.Next != "" {
		a.stderr.linef("There are more. Add --all, or --cursor %s for the next page.", shellWord(page.Next))
	}
	return nil
}

func fetchWaits(ctx context.Context, cmd *cli.Command, conn *connection) (_ *tarry.WaitPage, err error) {
	filter := tarry.WaitFilter{
		Status:         tarry.Status(cmd.String("status")),
		IdempotencyKey: cmd.String("key"),
		Limit:          cmd.Int("limit"),
		Cursor:         cmd.String("cursor"),
	}
	if filter.Labels, err = labels(cmd); err != nil {
		return nil, err
	}
	if cmd.Bool("undelivered") {
		filter.Resume = tarry.ResumeFailed
	}
	switch {
	case filter.Limit < 1 || filter.Limit > largestPage:
		return nil, fmt.Errorf("--limit must be from 1 to %d, not %d; --all lists every wait", largestPage, filter.Limit)
	case !cmd.Bool("all"):
		return conn.ListWaits(ctx, filter)
	case cmd.IsSet("limit"):
		return nil, usageError(cmd, "give --all or --limit, not both")
	}
	filter.Limit = largestPage
	page := &tarry.WaitPage{Items: []tarry.Wait{}}
	for wait, err := range conn.AllWaits(ctx, filter) {
		if err != nil {
			return nil, err
		}
		page.Items = append(page.Items, *wait)
	}
	return page, nil
}
