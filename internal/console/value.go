package console

import (
	"bytes"
	"html/template"
	"slices"
	"strings"
)

// How much of a value is shown beside other things, and on a page of its own.
const (
	briefValueBytes = 8 << 10
	wholeValueBytes = 64 << 10
)

// value is JSON as a page shows it.
type value struct {
	Name     string
	HTML     template.HTML
	Size     string
	Clipped  bool
	Download string // where the whole is, if anywhere
}

// newValue indents and colours valid JSON without decoding it, so its digits
// stay as they were sent. It reads no more of raw than it shows.
func newValue(name string, raw []byte, limit int, download string) *value {
	if raw == nil {
		return nil
	}
	p := printer{room: limit}
	rest := raw
	for len(rest) > 0 && p.room > 0 {
		rest = rest[p.token(rest):]
	}
	return &value{Name: name, HTML: template.HTML(p.html.String()), Size: byteSize(len(raw)), Clipped: len(rest) > 0 || p.room < 0, Download: download}
}

func present(values ...*value) []*value {
	return slices.DeleteFunc(values, func(shown *value) bool { return shown == nil })
}

type printer struct {
	html        strings.Builder
	room, depth int
}

// token prints the token that raw begins with, and returns its length.
func (p *printer) token(raw []byte) (length int) {
	switch raw[0] {
	case ' ', '\t', '\r', '\n':
	case '{', '[':
		if bytes.HasPrefix(raw, []byte("{}")) || bytes.HasPrefix(raw, []byte("[]")) {
			p.text(raw[:2])
			return 2
		}
		p.text(raw[:1])
		p.newLine(+1)
	case '}', ']':
		p.newLine(-1)
		p.text(raw[:1])
	case ',':
		p.text(raw[:1])
		p.newLine(0)
	case ':':
		p.text([]byte(": "))
	case '"':
		for length = 1; length < min(len(raw), p.room) && raw[length] != '"'; length++ {
			if raw[length] == '\\' {
				length++
			}
		}
		length = min(length+1, len(raw))
		if bytes.HasPrefix(raw[length:], []byte(":")) {
			return p.coloured("name", raw[:length])
		}
		return p.coloured("string", raw[:length])
	default:
		if length = bytes.IndexAny(raw, ",]} \t\r\n"); length < 0 {
			length = len(raw)
		}
		return p.coloured("literal", raw[:length])
	}
	return 1
}

func (p *printer) coloured(class string, token []byte) (length int) {
	p.html.WriteString(`<span class="` + class + `">`)
	p.text(token)
	p.html.WriteString(`</span>`)
	return len(token)
}

func (p *printer) text(text []byte) {
	template.HTMLEscape(&p.html, bytes.ToValidUTF8(text[:max(0, min(len(text), p.room))], nil))
	p.room -= len(text)
}

func (p *printer) newLine(deeper int) {
	p.depth = max(0, p.depth+deeper)
	p.text([]byte("\n" + strings.Repeat("  ", p.depth)))
}
