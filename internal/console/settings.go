package console

import (
	"cmp"
	"strings"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
)

const (
	maxSummaryRunes = 90
	hidden          = `"(hidden)"`
)

// asWritten appends a value of a flow file as JSON, with its templates as text.
func asWritten(dst []byte, v *expr.Value) []byte {
	switch {
	case v == nil:
		return dst
	case v.Literal != nil:
		return append(dst, v.Literal...)
	case v.Template != nil:
		return jsonio.AppendString(dst, v.Template.Source)
	case v.Elements != nil:
		separator := byte('[')
		for _, element := range v.Elements {
			dst, separator = asWritten(append(dst, separator), element), ','
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for _, member := range v.Members {
		dst = asWritten(expr.AppendKey(dst, member.Name), member.Value)
	}
	return append(dst, '}')
}

// withoutCredentials hides the header values and signing secret in the settings
// of a wait or http step, and all but the origin of a wait's notify URL.
func withoutCredentials(kind flow.Kind, settings []byte) []byte {
	if settings == nil || kind != flow.KindWait && kind != flow.KindHTTP {
		return settings
	}
	return mapMembers(settings, func(name string, setting []byte) []byte {
		switch name {
		case "notify":
			return withoutCredentials(kind, setting)
		case "url":
			if kind == flow.KindWait {
				return originOnly(setting)
			}
		case "headers":
			return mapMembers(setting, func(string, []byte) []byte { return []byte(hidden) })
		case "secret":
			return []byte(hidden)
		}
		return setting
	})
}

// originOnly hides all of a URL that begins with a template, which has no origin to show.
func originOnly(setting []byte) []byte {
	url, _ := jsonio.String(setting)
	if scheme, _, found := strings.Cut(url, "://"); found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")) {
		return jsonio.AppendString(nil, scheme+"://"+hostOf(url))
	}
	return []byte(hidden)
}

// mapMembers leaves anything but an object as it is.
func mapMembers(object []byte, change func(name string, member []byte) []byte) []byte {
	if object[0] != '{' {
		return object
	}
	changed := []byte{'{'}
	for name, member := range jsonio.Members(object) {
		changed = append(expr.AppendKey(changed, name), change(name, member)...)
	}
	return append(changed, '}')
}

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

// hostOf leaves out the rest of a URL, which is often its secret.
func hostOf(url string) string {
	_, rest, found := strings.Cut(url, "://")
	if !found {
		return url
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return rest[strings.LastIndex(rest, "@")+1:]
}
