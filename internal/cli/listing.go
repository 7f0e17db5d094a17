package cli

import (
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const largestPage = 1000

func withPageFlags(filters ...cli.Flag) []cli.Flag {
	return append(filters,
		&cli.IntFlag{Name: "limit", Value: 50, Usage: "at most `N`, up to 1000", Config: cli.IntegerConfig{Base: 10}},
		&cli.BoolFlag{Name: "all", Usage: "every page"},
		&cli.StringFlag{Name: "cursor", Usage: "start at this `CURSOR`, the \"next\" of an earlier page"},
		jsonFlag(),
	)
}

// page has the shape of each of the API's pages.
type page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// listing is the work of a command that has the page flags.
type listing[T any] struct {
	noun    string
	heading []string
	row     func(*T) []string
	fetch   func(tarry.Paging) (*page[T], error)
}

func (l listing[T]) print(a *app, cmd *cli.Command) error {
	found, err := l.read(cmd)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return a.stdout.json(found)
	}
	if len(found.Items) == 0 {
		a.stderr.linef("No %ss found.", l.noun)
		return nil
	}
	rows := table{l.heading}
	for i := range found.Items {
		rows.add(l.row(&found.Items[i])...)
	}
	a.stdout.table(rows)
	if found.Next != "" {
		a.stderr.linef("There are more. Add --all, or --cursor %s for the next page.", shellWord(found.Next))
	}
	return nil
}

func (l listing[T]) read(cmd *cli.Command) (*page[T], error) {
	paging := tarry.Paging{Limit: cmd.Int("limit"), Cursor: cmd.String("cursor")}
	switch {
	case paging.Limit < 1 || paging.Limit > largestPage:
		return nil, fmt.Errorf("--limit must be from 1 to %d, not %d; --all lists every %s", largestPage, paging.Limit, l.noun)
	case cmd.Bool("all") && cmd.IsSet("limit"):
		return nil, usageError(cmd, "give --all or --limit, not both")
	case cmd.Bool("all"):
		paging.Limit = largestPage
	}
	for all := (&page[T]{Items: []T{}}); ; paging.Cursor = all.Next {
		found, err := l.fetch(paging)
		if err != nil {
			return nil, err
		}
		if all.Items, all.Next = append(all.Items, found.Items...), found.Next; all.Next == "" || !cmd.Bool("all") {
			return all, nil
		}
	}
}
