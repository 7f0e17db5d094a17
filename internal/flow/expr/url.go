package expr

import (
	"net/url"
	"strings"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// wholeURL stands before a marker that is all of a URL, so that the URL passes
// the checks that come before it is filled. No such host can exist.
const wholeURL = "https://placeholder.invalid/"

// urlPart is where in a URL the next character would fall.
type urlPart int

const (
	inScheme urlPart = iota
	inAuthority
	inPath
	inQuery
)

func partAfter(prefix string) urlPart {
	_, rest, hasScheme := strings.Cut(prefix, "://")
	switch {
	case !hasScheme:
		return inScheme
	case strings.ContainsAny(rest, "?#"):
		return inQuery
	case strings.Contains(rest, "/"):
		return inPath
	default:
		return inAuthority
	}
}

// escape makes text safe in any part of a URL but the host.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// buildURL lets a value that begins the URL be a whole URL, and holds every
// other to the part in which it stands.
func (r *Renderer) buildURL(t *Template, values [][]byte) (string, error) {
	built := strings.TrimLeft(t.Texts[0], " \n")
	var segments []int // offsets of the values in the path
	literalOrigin := true
	for i, value := range values {
		e, text := t.Expressions[i], Text(value)
		if strings.IndexByte("{[n", value[0]) >= 0 {
			return "", Errorf("%s is %s, and a URL takes only text, numbers and booleans", show(e.Source), jsonio.Describe(value))
		}
		part := partAfter(built)
		switch {
		case built == "":
			literalOrigin = false
		case part == inScheme, part == inAuthority && !beforeHost(t.Texts[i+1:]):
			if text == "" || strings.ContainsFunc(text, notInHost) {
				return "", Errorf("%s stands in the URL's host, so it cannot be %s", show(e.Source), problem.Quote(r.Slots.describe(text)))
			}
			literalOrigin = false
		case !e.escaped:
			text = escape(text)
		}
		if part == inPath {
			segments = append(segments, len(built))
		}
		built += text + t.Texts[i+1]
	}
	built = strings.TrimRight(built, " \n")
	if err := checkSegments(built, segments); err != nil {
		return "", err
	}
	if slot, ok := r.Slots.only(built); ok {
		r.Slots.looseOrigin = slot.Secret == ""
		return wholeURL + built, nil
	}
	r.Slots.looseOrigin = !literalOrigin
	if r.Slots.Nonce != "" && strings.HasPrefix(built, r.Slots.stem()) {
		return "", Errorf("begins with a placeholder, which must then be the whole URL; to add a path, write the scheme and host in the file")
	}
	return built, nil
}

// beforeHost reports whether the texts that follow a value put it in the login.
func beforeHost(texts []string) bool {
	rest := strings.Join(texts, "")
	end := strings.IndexAny(rest, "@/?#")
	return end >= 0 && rest[end] == '@'
}

func notInHost(r rune) bool {
	return r < 0x80 && !isWordRune(r) && !strings.ContainsRune("-.:[]", r)
}

func isWordRune(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// checkSegments refuses a value that makes its segment one which servers remove
// or resolve. No escape helps there: %2E is a dot to them too.
func checkSegments(built string, offsets []int) error {
	for _, offset := range offsets {
		segment := built[strings.LastIndexByte(built[:min(offset, len(built))], '/')+1:]
		if end := strings.IndexAny(segment, "/?#"); end >= 0 {
			segment = segment[:end]
		}
		if segment == "" || segment == "." || segment == ".." {
			return Errorf("a value makes %q a segment of the URL's path, which would lead to another address", segment)
		}
	}
	return nil
}

// CheckOrigin refuses a request that would send a secret to a host which data
// chose. Call it when all of the request is rendered.
func (s *Slots) CheckOrigin(field string) error {
	if s.looseOrigin && len(s.Secrets()) > 0 {
		return &Error{Field: field, Message: NeedsLiteralOrigin}
	}
	return nil
}

// NeedsLiteralOrigin is the refusal of a secret in a request whose host may vary.
const NeedsLiteralOrigin = "a request that uses a secret needs its scheme and host written in the file, or a secret as its whole URL"

// MayCarrySecrets reports whether a URL's template could pass CheckOrigin.
func (t *Template) MayCarrySecrets() bool {
	if single := t.Single(); single != nil {
		return len(single.Placeholders) > 0
	}
	for i := range t.Expressions {
		switch partAfter(strings.Join(t.Texts[:i+1], "x")) {
		case inScheme:
			return false
		case inAuthority:
			if !beforeHost(t.Texts[i+1:]) {
				return false
			}
		}
	}
	return true
}
