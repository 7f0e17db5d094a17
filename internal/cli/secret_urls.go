package cli

import (
	"maps"
	"math"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const urlsOnAScreen = 20

func showURLsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "show-urls", Usage: "show secret URLs; whoever reads one can use it", DefaultText: "on a terminal"}
}

// urlsShown is how many secret URLs may go to a screen at a time. A log gets none unasked.
func urlsShown(cmd *cli.Command, s *screen) int {
	switch {
	case cmd.Bool("show-urls"):
		return math.MaxInt
	case s.terminal && !cmd.IsSet("show-urls"):
		return urlsOnAScreen
	default:
		return 0
	}
}

// howToAnswer shows the first few of a wait's URLs.
func (s *screen) howToAnswer(wait *tarry.Wait, isApproval bool, few int) {
	names := slices.Sorted(maps.Keys(wait.CallbackURLs))
	shown := names[:min(len(names), few)]
	heading, command := "Answer with a POST of any body:", func(url string) string { return `curl -d '{}' ` + shellWord(url) }
	if isApproval {
		heading, command = "Open to approve or reject:", func(url string) string { return url }
	}
	var rows table
	for _, name := range shown {
		rows.add("  "+name, command(wait.CallbackURLs[name]))
	}
	rows.addField("  (shared)", wait.SharedURL)
	s.blankLine()
	s.linef("%s", heading)
	s.table(rows)
	if rest := len(names) - len(shown); rest > 0 {
		s.linef("  and %d more: tarry waits urls %s", rest, wait.ID)
	}
	s.blankLine()
}
