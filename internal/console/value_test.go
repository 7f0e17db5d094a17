package console

import (
	"bytes"
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAValueIsItsIndentedJSONOrTheStartOfIt(f *testing.F) {
	for _, seed := range []string{`{"a":[1.50,{},[],null],"b\"":"<i>\\","c":12345678901234567890}`, `"ééé"`, `[[[[true]]]]`} {
		for limit := range uint8(70) {
			f.Add(seed, limit+1)
		}
	}
	tags := regexp.MustCompile(`<span class="\w+">|</span>`)
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		var compact, indented bytes.Buffer
		if !utf8.ValidString(text) || json.Compact(&compact, []byte(text)) != nil || json.Indent(&indented, compact.Bytes(), "", "  ") != nil {
			t.Skip()
		}
		v := newValue("", compact.Bytes(), int(limit), "")
		escaped := tags.ReplaceAllString(string(v.HTML), "")
		shown := html.UnescapeString(escaped)
		if strings.ContainsAny(escaped, "<>") || len(shown) > int(limit) || !strings.HasPrefix(indented.String(), shown) || v.Clipped != (shown != indented.String()) {
			t.Errorf("%s within %d bytes is shown as %q, clipped: %t", text, limit, v.HTML, v.Clipped)
		}
	})
}
