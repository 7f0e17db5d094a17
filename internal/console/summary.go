package console

import (
	"cmp"
	"strings"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
)

const maxSummaryRunes = 90

// expression is a condition without its braces.
func expression(v *expr.Value) string { return clip(unbraced(asWritten(nil, v)), maxSummaryRunes) }

func unbraced(raw []byte) string {
	text, isString := jsonio.String(raw)
	if !isString {
		return string(raw)
	}
	if inner, ok := strings.CutPrefix(text, "{{"); ok && strings.HasSuffix(inner, "}}") && !expr.HasTemplate(inner) {
		return strings.TrimSpace(strings.TrimSuffix(inner, "}}"))
	}
	return text
}

// summarize says in one line what a step does.
func summarize(step *flow.Step) string {
	settings := asWritten(nil, step.Settings)
	get := func(name string) string { return unbraced(jsonio.Child(settings, name)) }
	var text string
	switch step.Kind {
	case flow.KindWait:
		text = summarizeWait(settings)
	case flow.KindHTTP:
		method := "GET"
		if get("body") != "" {
			method = "POST"
		}
		text = cmp.Or(get("method"), method) + " " + hostOf(get("url"))
	case flow.KindSet:
		var names []string
		for name := range jsonio.Members(settings) {
			names = append(names, name)
		}
		text = "Set " + cmp.Or(strings.Join(names, ", "), unbraced(settings))
	case flow.KindSwitch:
		text = "The first case that holds"
	case flow.KindParallel:
		if text = "All branches at once"; step.JoinFirst {
			text = "The first branch to finish"
		}
	case flow.KindEach:
		text = "Each of " + get("in")
	case flow.KindRepeat:
		if text = "Repeat"; get("max") != "" {
			text += ", at most " + get("max") + " times"
		}
	case flow.KindCall:
		text = "Run " + get("flow")
	case flow.KindFail:
		text = "Fail: " + unbraced(settings)
	}
	return clip(text, maxSummaryRunes)
}

func summarizeWait(settings []byte) string {
	get := func(name string) string { return unbraced(jsonio.Child(settings, name)) }
	switch title := unbraced(jsonio.Child(jsonio.Child(settings, "approval"), "title")); {
	case get("duration") != "":
		return "Wait " + get("duration")
	case get("until") != "":
		return "Until " + get("until")
	case title != "":
		return title
	case get("approval") != "":
		return "Wait for approval"
	case get("callbacks") != "":
		return "Wait for callbacks"
	default:
		return "Wait for a callback"
	}
}
