package body

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// charset is a declared character set. The zero charset is an unknown one.
type charset struct {
	isUTF8 bool
	other  encoding.Encoding
}

var utf8Charset = charset{isUTF8: true}

func charsetNamed(name string) charset {
	if name == "" || strings.EqualFold(name, "utf-8") || strings.EqualFold(name, "utf8") {
		return utf8Charset
	}
	other, _ := ianaindex.IANA.Encoding(name) // nil for a name that is unknown or unsupported
	return charset{other: other}
}

// decode returns raw as UTF-8, or nil and false if that would lose any of it.
func (c charset) decode(raw []byte) ([]byte, bool) {
	switch {
	case c.isUTF8 && utf8.Valid(raw):
		return raw, true
	case c.other == nil:
		return nil, false
	}
	// The decoders do not fail on a byte they cannot read: they write U+FFFD.
	text, err := c.other.NewDecoder().Bytes(raw)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return nil, false
	}
	return text, true
}
