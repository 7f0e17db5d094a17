package cli

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

const columnGap = 2

// table is rows of equal length. A heading is simply its first row.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// addField adds a name and its value, unless there is no value.
func (t *table) addField(name, value string) {
	if value != "" {
		t.add(name, value)
	}
}

func (s *screen) table(rows table) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(printable(cell)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = printable(cell)
			line.WriteString(cell + strings.Repeat(" ", widths[i]-columns(cell)+columnGap))
		}
		fmt.Fprintln(s, strings.TrimRight(line.String(), " "))
	}
}

// columns is the room that text takes in a terminal. text/tabwriter counts
// runes, which misaligns Chinese, Japanese and emoji.
func columns(text string) (total int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}
