package expr

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// Path is a name in scope, and the keys that lead into it.
type Path []string

// String writes the path as in JavaScript.
func (p Path) String() string {
	var text strings.Builder
	for i, key := range p {
		switch _, isIndex := index(key); {
		case i == 0:
			text.WriteString(key)
		case isIndex:
			text.WriteString("[" + key + "]")
		case IsIdentifier(key):
			text.WriteString("." + key)
		default:
			text.WriteString("[" + strconv.Quote(key) + "]")
		}
	}
	return text.String()
}

// Found is how far a path led. It is as small as its value, so it can be kept.
type Found struct {
	// Depth counts the parts of the path that exist. Below the path's length,
	// the value is undefined and Lack says why.
	Depth int    `json:"depth,omitzero"`
	Lack  string `json:"lack,omitzero"`
	// JSON is the value at Depth. A list or object that lacks the next key is "{}".
	JSON []byte `json:"-"`
	// Advice marks a value that only stands in for the real one. It is added
	// to any failure, and a plain path to a null with advice fails.
	Advice string `json:"-"`
}

// Descend follows the rest of a path from the value of its first depth parts.
func Descend(value []byte, path Path, depth int) Found {
	for ; depth < len(path); depth++ {
		next := child(value, path[depth])
		if next == nil {
			found := Found{Depth: depth, JSON: value, Lack: path[:depth].String() + " " + contents(value)}
			if value[0] == '{' || value[0] == '[' {
				found.JSON = []byte("{}")
			}
			return found
		}
		value = next
	}
	return Found{Depth: depth, JSON: value}
}

func child(value []byte, key string) []byte {
	n, isIndex := index(key)
	switch {
	case value[0] == '{', value[0] == '[' && isIndex:
		return jsonio.Child(value, key)
	case value[0] == '[' && key == "length":
		return strconv.AppendInt(nil, int64(length(value)), 10)
	case value[0] != '"':
		return nil
	}
	text, _ := jsonio.String(value)
	switch units := utf16.Encode([]rune(text)); {
	case key == "length":
		return strconv.AppendInt(nil, int64(len(units)), 10)
	case isIndex && n < len(units):
		return jsonio.AppendString(nil, string(rune(units[n])))
	}
	return nil
}

func length(list []byte) (n int) {
	for range jsonio.Elements(list) {
		n++
	}
	return n
}

func contents(value []byte) string {
	const mostKeys = 10
	if value[0] == '[' {
		return "is a list of " + strconv.Itoa(length(value))
	}
	if value[0] != '{' {
		return "is " + jsonio.Describe(value)
	}
	var keys []string
	for key := range jsonio.Members(value) {
		if len(keys) == mostKeys {
			return "has " + strings.Join(keys, ", ") + " and more"
		}
		keys = append(keys, problem.Quote(key))
	}
	if keys == nil {
		return "is an empty object"
	}
	return "has only " + strings.Join(keys, ", ")
}

// undefinedAt names the first part of a path that does not exist.
func (f Found) undefinedAt(path Path) string {
	return path[:f.Depth+1].String() + " is undefined: " + f.Lack
}

// excerpt is an object that holds only what an expression reads of it.
type excerpt struct {
	whole   []byte
	members map[string]*excerpt
}

func (e *excerpt) put(path Path, found Found) {
	for _, key := range path[:found.Depth] {
		if e.members[key] == nil {
			if e.members == nil {
				e.members = map[string]*excerpt{}
			}
			e.members[key] = new(excerpt)
		}
		e = e.members[key]
	}
	if string(found.JSON) != "{}" {
		e.whole = found.JSON
	}
}

func (e *excerpt) appendJSON(dst []byte) []byte {
	if e.whole != nil {
		return append(dst, e.whole...)
	}
	dst = append(dst, '{')
	for key, member := range e.members {
		dst = member.appendJSON(AppendKey(dst, key))
	}
	return append(dst, '}')
}

// AppendKey begins the next member of an object that is being written.
func AppendKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(jsonio.AppendString(dst, key), ':')
}
