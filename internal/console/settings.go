package console

import (
	"strings"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
)

const hidden = `"(hidden)"`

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

// withoutCredentials shows the target in a wait or http step's settings as a
// delivery's is shown: its URL as an origin, and no header value or signing secret.
func withoutCredentials(kind flow.Kind, settings []byte) []byte {
	if settings == nil || kind != flow.KindWait && kind != flow.KindHTTP {
		return settings
	}
	return mapMembers(settings, func(name string, setting []byte) []byte {
		switch name {
		case "notify":
			return withoutCredentials(kind, setting)
		case "url":
			return originOnly(setting)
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
	scheme, _, found := strings.Cut(url, "://")
	if !found || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
		return []byte(hidden)
	}
	if origin := scheme + "://" + hostOf(url); origin != url {
		return jsonio.AppendString(nil, origin+" (rest hidden)")
	}
	return setting
}

// mapMembers hides anything but an object: a template that yields one may spell out its members.
func mapMembers(object []byte, change func(name string, member []byte) []byte) []byte {
	if object[0] != '{' {
		return []byte(hidden)
	}
	changed := []byte{'{'}
	for name, member := range jsonio.Members(object) {
		changed = append(expr.AppendKey(changed, name), change(name, member)...)
	}
	return append(changed, '}')
}

// hostOf leaves out the rest of a URL, which is often its secret. A template
// at its start stands for the host.
func hostOf(url string) string {
	if template, _, found := strings.Cut(url, "}}"); found && strings.HasPrefix(url, "{{") {
		url = template + "}}"
	}
	_, rest, found := strings.Cut(url, "://")
	if !found {
		return url
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return rest[strings.LastIndex(rest, "@")+1:]
}
