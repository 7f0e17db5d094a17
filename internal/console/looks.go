package console

import (
	"fmt"
	"html/template"
)

// look is how a status is shown: always a word and a shape, beside its colour.
type look struct{ Word, Tone, Icon string }

var looks = map[string]look{
	"waiting":   {"Waiting", "wait", "wait"},
	"running":   {"Running", "wait", "play"},
	"complete":  {"Complete", "yes", "check"},
	"timeout":   {"Timed out", "late", "clock"},
	"rejected":  {"Rejected", "veto", "minus"},
	"cancelled": {"Cancelled", "over", "slash"},
	"stopped":   {"Stopped", "over", "stop"},
	"failed":    {"Failed", "no", "alert"},
	"error":     {"Error", "no", "alert"},

	// Of a party.
	"pending":   {"Pending", "wait", "wait"},
	"answered":  {"Answered", "yes", "check"},
	"yes":       {"Said yes", "yes", "check"},
	"no":        {"Said no", "veto", "minus"},
	"silent":    {"No answer", "over", "slash"},
	"unreached": {"Not reached", "no", "alert"},

	// Of a result's delivery.
	"resume waiting":   {"Sent at the end", "over", "wait"},
	"resume pending":   {"Being tried", "late", "repeat"},
	"resume delivered": {"Delivered", "yes", "check"},
	"resume failed":    {"Given up", "no", "alert"},
}

// lookOf takes any of the wire's status types.
func lookOf(status any) look { return looks[fmt.Sprint(status)] }

const ring = "M14.25 8a6.25 6.25 0 1 1-12.5 0 6.25 6.25 0 0 1 12.5 0Z"

// The paths of the icons, on a grid of 16. Those named after a kind of step stand for it.
var icons = map[string]string{
	"play":     "M5 3v10l8-5Z",
	"check":    ring + "M5.3 8.2l1.9 1.9 3.5-3.9",
	"clock":    ring + "M8 4.5V8l2.3 1.5",
	"minus":    ring + "M5.2 8h5.6",
	"slash":    ring + "M3.7 12.3l8.6-8.6",
	"stop":     "M4 4h8v8H4Z",
	"alert":    "M8 2 1.5 13.5h13ZM8 6.5v3M8 11.5v.1",
	"plus":     "M8 3v10M3 8h10",
	"search":   "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0ZM10.4 10.4 14 14",
	"copy":     "M5.5 5.5h8v8h-8ZM10.5 3.5v-1h-8v8h1",
	"download": "M8 2v8M4.8 7 8 10.2 11.2 7M2.5 13.5h11",
	"left":     "M10 3.5 5.5 8l4.5 4.5",
	"right":    "M6 3.5 10.5 8 6 12.5",
	"close":    "M4 4l8 8M12 4l-8 8",
	"leave":    "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
	"person":   "M10.6 5a2.6 2.6 0 1 1-5.2 0 2.6 2.6 0 0 1 5.2 0ZM3 14c0-5.3 10-5.3 10 0",

	"wait":     "M3.5 2h9M3.5 14h9M5 2v2c0 2 3 2.7 3 4s-3 2-3 4v2M11 2v2c0 2-3 2.7-3 4s3 2 3 4v2",
	"http":     "M14 2 2 6.5l5 2.5 2.5 5ZM14 2 7 9",
	"set":      "M3 6h10M3 10h10",
	"switch":   "M8 1.8 14.2 8 8 14.2 1.8 8Z",
	"parallel": "M3.5 2.5v11M8 2.5v11M12.5 2.5v11",
	"each":     "M6 4h8M6 8h8M6 12h8M2.5 4h.1M2.5 8h.1M2.5 12h.1",
	"repeat":   "M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.5 1.5v3h-3",
	"call":     "M3 2.5V8a2 2 0 0 0 2 2h8M10 7l3 3-3 3",
	"fail":     ring + "M6 6l4 4M10 6l-4 4",
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="` + icons[name] + `"/></svg>`)
}
