package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const aboutRunesShown = 60

func (a *app) listWaitsCommand() *cli.Command {
	return withClient(a.listWaits, &cli.Command{
		Name:    "list",
		Aliases: []string{"ls"},
		Usage:   "List waits, newest first",
		Flags: withPageFlags(
			&cli.StringFlag{Name: "status", Usage: "only this `STATUS`: waiting, complete, timeout, rejected, cancelled or failed"},
			listFlag("label", "only those with this `KEY=VALUE`"),
			&cli.StringFlag{Name: "key", Usage: "only the one with this idempotency `KEY`"},
			&cli.BoolFlag{Name: "undelivered", Usage: "only those whose result was given up"},
		),
	})
}

func (a *app) listWaits(ctx context.Context, cmd *cli.Command, conn *connection) (err error) {
	filter := tarry.WaitFilter{Status: tarry.Status(cmd.String("status")), IdempotencyKey: cmd.String("key")}
	if filter.Labels, err = labels(cmd); err != nil {
		return err
	}
	if cmd.Bool("undelivered") {
		filter.Resume = tarry.ResumeFailed
	}
	return listing[tarry.Wait]{
		noun:    "wait",
		heading: []string{"ID", "STATUS", "ANSWERS", "PARKED", "DUE", "ABOUT"},
		row:     waitRow,
		fetch: func(paging tarry.Paging) (*page[tarry.Wait], error) {
			filter.Limit, filter.Cursor = paging.Limit, paging.Cursor
			found, err := conn.ListWaits(ctx, filter)
			return (*page[tarry.Wait])(found), err
		},
	}.print(a, cmd)
}

func waitRow(wait *tarry.Wait) []string {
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
	return []string{wait.ID, string(wait.Status), answers, fromNow(wait.ParkedAt), due, about}
}
