package body

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tarry/tarry/internal/jsonio"
)

// Query returns the JSON object of a URL's query, in order. A repeated name is a
// list. No pair is dropped: a semicolon or a bad escape stays as text.
func Query(rawQuery string) []byte {
	if rawQuery == "" {
		return []byte("{}")
	}
	return formObject(rawQuery, utf8Charset)
}

// looksLikeForm tells a form from the prose, XML and broken JSON that curl -d
// also labels as one. Values may hold anything, since people do not escape them.
func looksLikeForm(raw []byte) bool {
	for pair := range bytes.SplitSeq(raw, []byte("&")) {
		name, _, hasValue := bytes.Cut(pair, []byte("="))
		if hasValue && len(name) == 0 || bytes.ContainsFunc(name, isForeignToNames) {
			return false
		}
	}
	return bytes.IndexByte(raw, '=') >= 0
}

func isForeignToNames(r rune) bool { return r <= ' ' || strings.ContainsRune(`"<>{}?`, r) }

func formObject(form string, c charset) []byte {
	var fields object
	var quoted []byte
	for pair := range strings.SplitSeq(form, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		quoted = jsonio.AppendString(quoted[:0], formText(value, c))
		fields.add(formText(name, c), quoted)
	}
	return fields.json()
}

// formText decodes a name or a value. If its escapes spell bytes that are not
// text, it stays escaped, which loses nothing.
func formText(escaped string, c charset) string {
	if c.isUTF8 && !strings.ContainsAny(escaped, "%+") && utf8.ValidString(escaped) {
		return escaped
	}
	if text, ok := c.decode(unescape(escaped)); ok {
		return string(text)
	}
	var ascii []byte
	for _, b := range []byte(escaped) {
		if b < utf8.RuneSelf {
			ascii = append(ascii, b)
		} else {
			ascii = fmt.Appendf(ascii, "%%%02X", b)
		}
	}
	return string(ascii)
}

// unescape keeps a % that starts no escape, as browsers do, where url.QueryUnescape fails.
func unescape(escaped string) []byte {
	source := []byte(strings.ReplaceAll(escaped, "+", " "))
	plain := make([]byte, 0, len(source))
	for i := 0; i < len(source); i++ {
		if source[i] == '%' && i+2 < len(source) {
			if decoded, err := hex.AppendDecode(plain, source[i+1:i+3]); err == nil {
				plain, i = decoded, i+2
				continue
			}
		}
		plain = append(plain, source[i])
	}
	return plain
}
