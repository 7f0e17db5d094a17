package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
)

const day = 24 * time.Hour

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	switch d = d.Round(time.Second); {
	case d >= day:
		return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%ds", d/time.Second)
	}
}

func fromNow(t tarry.Time) string {
	if left := time.Until(t.Time); left > 0 {
		return "in " + span(left)
	}
	return span(time.Since(t.Time)) + " ago"
}

func localTime(t tarry.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// moment writes an instant both ways, or nothing for none.
func moment(t *tarry.Time) string {
	if t == nil {
		return ""
	}
	return localTime(*t) + " (" + fromNow(*t) + ")"
}

func labelList(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, " ")
}

// someOf names the first few of total, of which names may itself be only a part.
func someOf(names []string, total, few int) string {
	shown := names[:min(len(names), few)]
	if rest := total - len(shown); rest > 0 && len(shown) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}

func shorten(text string, maxRunes int) string {
	if runes := []rune(text); len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return text
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

var shellSafe = regexp.MustCompile(`^[\w./:@=+,-]+$`)

// shellWord quotes text for a command that a person will paste.
func shellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
