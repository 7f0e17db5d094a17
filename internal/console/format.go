package console

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/when"
)

// moment is an instant as a page shows it: relative, with the exact time at hand.
type moment struct{ Machine, Exact, Relative string }

const exactLayout = "Mon 2 Jan 2006, 15:04:05 UTC"

// moment returns nil for nil.
func (v *visit) moment(at *tarry.Time) *moment {
	if at == nil {
		return nil
	}
	return &moment{Machine: at.String(), Exact: at.UTC().Format(exactLayout), Relative: relative(at.Sub(v.now))}
}

func relative(ahead time.Duration) string {
	switch {
	case ahead.Abs() < time.Second:
		return "just now"
	case ahead > 0:
		return "in " + span(ahead)
	default:
		return span(-ahead) + " ago"
	}
}

// span leaves out seconds past a minute, so that a live page is not restless.
func span(length time.Duration) string {
	switch {
	case length >= time.Minute:
		length = length.Round(time.Minute)
	case length >= time.Second:
		length = length.Round(time.Second)
	}
	return when.Describe(length)
}

func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func byteSize(n int) string {
	switch {
	case n < 1<<10:
		return plural(n, "byte")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}

// clip shortens a caller's text for a place that has one line.
func clip(text string, maxRunes int) string {
	for i := range text {
		if maxRunes--; maxRunes < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

func sentence(text string) string {
	if text != "" && text[0] >= 'a' && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") {
		text += "."
	}
	return text
}

// labelLinks lead to the list of all that have each label.
func labelLinks(list string, labels map[string]string) (all []link) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pair := key + "=" + labels[key]
		all = append(all, link{Text: clip(pair, 60), Href: address(list, "label", pair)})
	}
	return all
}
