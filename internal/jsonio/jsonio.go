// Package jsonio reads and writes JSON without changing callers' digits,
// strings or key order.
package jsonio

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// MaxDepth is the deepest nesting that a caller may send.
const MaxDepth = 1000

// ErrTooDeep is Compact's error for JSON that nests past MaxDepth.
var ErrTooDeep = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)

// RFC 8259 allows repeated names and half a surrogate pair, so they pass through.
var asSent = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.PreserveRawStrings(true),
	json.Deterministic(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv1.OmitEmptyWithLegacySemantics(true), // the wire types are tagged for encoding/json
)

// Compact checks that raw is one JSON value, and returns it without whitespace
// or a byte-order mark. On success it may reuse raw's memory.
func Compact(raw []byte) ([]byte, error) {
	value := jsontext.Value(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	if !utf8.Valid(value) {
		return nil, errors.New("it is not UTF-8")
	}
	if tooDeep(value) {
		return nil, ErrTooDeep
	}
	if err := value.Compact(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
		}
		return nil, err
	}
	return value, nil
}

// tooDeep is false for text that stops being JSON before it gets that deep.
func tooDeep(raw []byte) bool {
	if !bracketsTooDeep(raw) {
		return false
	}
	for decoder := newDecoder(raw); decoder.StackDepth() <= MaxDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// bracketsTooDeep spares most JSON the reading of every token, which would take
// longer than all the rest of its request.
func bracketsTooDeep(raw []byte) bool {
	if bytes.Count(raw, []byte("["))+bytes.Count(raw, []byte("{")) <= MaxDepth {
		return false
	}
	depth := 0
	for i := 0; i < len(raw) && depth <= MaxDepth; i++ {
		switch raw[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"':
			for i++; i < len(raw) && raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		}
	}
	return depth > MaxDepth
}

func newDecoder(raw []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(raw), asSent)
}

// Marshal encodes one of our own types, none of which can fail to encode.
func Marshal(value any) []byte {
	raw, err := json.Marshal(value, asSent)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", value, err))
	}
	return raw
}

// Append is Marshal into the end of dst.
func Append(dst []byte, value any) []byte {
	buffer := bytes.NewBuffer(dst)
	if err := json.MarshalWrite(buffer, value, asSent); err != nil {
		panic(fmt.Errorf("encode %T: %w", value, err))
	}
	return buffer.Bytes()
}

// Unmarshal decodes what Marshal wrote.
func Unmarshal(raw []byte, into any) error { return json.Unmarshal(raw, into, asSent) }

// AppendString appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// String returns the text of a JSON string, and false for any other value.
func String(raw []byte) (string, bool) {
	if len(raw) == 0 || raw[0] != '"' {
		return "", false
	}
	text, _ := jsontext.AppendUnquote(nil, raw)
	return string(text), true
}

// Members yields the names and values of a valid JSON object, in order, and
// nothing for any other value. The values are slices of raw.
func Members(raw []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		decoder := newDecoder(raw)
		if open, _ := decoder.ReadToken(); open.Kind() != '{' {
			return
		}
		for decoder.PeekKind() == '"' {
			token, _ := decoder.ReadToken()
			name := token.String()
			if value, err := decoder.ReadValue(); err != nil || !yield(name, value) {
				return
			}
		}
	}
}

// Elements yields the values of a valid JSON array, and nothing for any other value.
func Elements(raw []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		decoder := newDecoder(raw)
		if open, _ := decoder.ReadToken(); open.Kind() != '[' {
			return
		}
		for decoder.PeekKind() != ']' {
			if value, err := decoder.ReadValue(); err != nil || !yield(value) {
				return
			}
		}
	}
}

// HasMoreTokens reports whether valid JSON has more than this many names, values and brackets.
func HasMoreTokens(raw []byte, most int) bool {
	if len(raw) <= most {
		return false
	}
	decoder := newDecoder(raw)
	for range most + 1 {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
