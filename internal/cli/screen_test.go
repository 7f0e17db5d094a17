package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë 田中 👩\u200d💻 שלום": "Zoë 田中 👩\u200d💻 שלום",
		"a\tb\r\n\x1b[2J\x7f":  `a\tb\r\n\x1b[2J\x7f`,
		"\u009b\u202e\u2067":   `\u009b\u202e\u2067`,
		"\x9b":                 "\uFFFD",
	} {
		equal(t, "printable", printable(text), want)
	}
}

func TestTableAlignsByColumnsOnScreen(t *testing.T) {
	var out strings.Builder
	newScreen(&out).table(table{{"NAME", "N"}, {"田中さん", "1"}, {"e\u0301\t", ""}, {"e\u0301", "3"}})
	equal(t, "table", out.String(), "NAME      N\n田中さん  1\ne\u0301\\t\ne\u0301         3\n")
}

func TestLiveLineMakesWayForNotes(t *testing.T) {
	var out strings.Builder
	p := progress{screen: &screen{out: &out, terminal: true}}
	p.status("one\n")
	p.note("news")
	p.clear()
	equal(t, "output", out.String(), eraseLine+wrapOff+`one\n`+wrapOn+eraseLine+"news\n")
}

func TestADumbTerminalGetsNoLiveLine(t *testing.T) {
	t.Setenv("TERM", "dumb")
	var out strings.Builder
	p := progress{screen: newScreen(&out)}
	p.screen.terminal = true
	p.status("one")
	p.note("news")
	equal(t, "output", out.String(), "news\n")
}

func TestNewsNamesNobodyFromAPartialList(t *testing.T) {
	before := &tarry.Wait{Expected: 500, Quorum: 500, Pending: []string{"a", "b", "c"}}
	now := &tarry.Wait{Expected: 500, Quorum: 500, Received: 1, Pending: []string{"a"}}
	equal(t, "news", news(before, now), "1 of 500 answered.")
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{0: "0s", time.Minute - 1: "1m 0s", 90 * time.Minute: "1h 30m", 50 * time.Hour: "2d 2h"} {
		equal(t, d.String(), span(d), want)
	}
}
