package body

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tarry/tarry/internal/problem"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=X"
)

// parts makes a multipart body from what follows "form-data" in each part.
func parts(each ...string) string {
	var body strings.Builder
	for _, part := range each {
		body.WriteString("--X\r\nContent-Disposition: form-data" + part + "\r\n")
	}
	return body.String() + "--X--\r\n"
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func value(text string) Decoded { return Decoded{JSON: []byte(text)} }
func form(text string) Decoded  { return Decoded{JSON: []byte(text), Form: true} }

// keptAsBytes stands for the base64 of a case's own body.
var keptAsBytes = Decoded{Base64: true}

var decodeCases = []struct {
	name, contentType, raw string
	want                   Decoded
}{
	{"empty", jsonType, "", value(`null`)},
	{"empty multipart", multipartType, "", value(`null`)},
	{"digits, escapes and order", jsonType, ` {"z": 8202522731445525542, "a": "\u0000<"}` + "\n", value(`{"z":8202522731445525542,"a":"\u0000<"}`)},
	{"byte-order mark", "application/hal+json", "\uFEFF[1, 2]", value(`[1,2]`)},
	{"JSON from curl -d", formType, `{"a": "b=c"}`, value(`{"a":"b=c"}`)},
	{"JSON labelled binary", "application/octet-stream", `42`, value(`42`)},
	{"JSON at the deepest", jsonType, nested(1000), value(nested(1000))},
	{"brackets in a string", jsonType, `["\"` + nested(1001) + `"]`, value(`["\"` + nested(1001) + `"]`)},
	{"a log with many open brackets", "text/plain", strings.Repeat("x[0m", 1001), value(`"` + strings.Repeat("x[0m", 1001) + `"`)},
	{"JSON in Latin-1", jsonType + "; charset=ISO-8859-1", "\"caf\xe9\"", value(`"café"`)},
	{"JSON in UTF-16", jsonType + "; charset=utf-16", "\xff\xfe[\x001\x00]\x00", value(`[1]`)},
	{"JSON with a wrong charset", jsonType + "; charset=utf-16", `[12]`, value(`[12]`)},
	{"JSON with an unknown charset", jsonType + "; charset=klingon", `"é"`, value(`"é"`)},

	{"form", formType, "b=1&a=x+y%21&b=2&b=3", form(`{"b":["1","2","3"],"a":"x y!"}`)},
	{"form typed by hand", formType, `msg=100% "done"; ok&flag&&a[0]=`, form(`{"msg":"100% \"done\"; ok","flag":"","a[0]":""}`)},
	{"form in Latin-1", formType + "; charset=latin1", "caf%E9=\xe9", form(`{"café":"é"}`)},
	{"form in Shift JIS", formType + "; charset=Shift_JIS", "a=%83e", form(`{"a":"テ"}`)},
	{"form with escapes that are not text", formType, "a=caf%E9&b=%C3%A9", form(`{"a":"caf%E9","b":"é"}`)},
	{"prose from curl -d", formType, "hello world", value(`"hello world"`)},
	{"a word from curl -d", formType, "done+1", value(`"done+1"`)},
	{"a sum from curl -d", formType, "1 + 1 = 2", value(`"1 + 1 = 2"`)},
	{"a link from curl -d", formType, "https://x.example/?a=1", value(`"https://x.example/?a=1"`)},
	{"XML from curl -d", formType, `<xml a="1"/>`, value(`"<xml a=\"1\"/>"`)},
	{"broken JSON from curl -d", formType, `{"broken":"a=`, value(`"{\"broken\":\"a="`)},
	{"bytes from curl -d", formType, "a=\xff", keptAsBytes},

	{"text", "Text/Plain", "a=1\x00\r\n", value(`"a=1\u0000\r\n"`)},
	{"text with no label", "", "héllo", value(`"héllo"`)},
	{"text with a malformed label", "text/plain; charset", "hi", value(`"hi"`)},
	{"text in Windows-1252", `text/csv; charset="windows-1252"`, "\x805", value(`"€5"`)},
	{"XML", "application/xml", "<a/>", value(`"<a/>"`)},
	{"SOAP", "application/soap+xml; charset=utf8", "<a/>", value(`"<a/>"`)},
	{"text that is not UTF-8", "text/plain", "caf\xe9", keptAsBytes},
	{"text that is not ASCII", "text/plain; charset=us-ascii", "caf\xe9", keptAsBytes},
	{"half a UTF-16 character", "text/plain; charset=utf-16le", "a\x00b", keptAsBytes},
	{"unknown charset", "text/plain; charset=klingon", "hi", keptAsBytes},
	{"unsupported charset", "text/plain; charset=utf-7", "hi", keptAsBytes},
	{"bytes with no label", "", "\x89PNG", keptAsBytes},
	{"another type", "application/pdf", "%PDF", keptAsBytes},

	{
		"multipart", multipartType,
		parts("; name=b\r\n\r\n1", "; name=f; filename=\"dir/é.png\"\r\nContent-Type: image/png\r\n\r\n\x89PNG", "; name=b\r\n\r\n"),
		form(`{"b":["1",""],"f":{"filename":"dir/é.png","contentType":"image/png","base64":"iVBORw=="}}`),
	},
	{"multipart with no parts", multipartType, parts(), form(`{}`)},
	{"part with a charset", multipartType, parts("; name=a\r\nContent-Type: text/plain; charset=latin1\r\n\r\n\xe9"), form(`{"a":"é"}`)},
	{"part that is not text", multipartType, parts("; name=a\r\n\r\n\xff"), form(`{"a":{"filename":"","contentType":"application/octet-stream","base64":"/w=="}}`)},
	{"part with no name", multipartType, parts("\r\n\r\n1"), keptAsBytes},
	{"file name that is not text", multipartType, parts("; name=a; filename=\"\xe9\"\r\n\r\n1"), keptAsBytes},
}

func TestDecode(t *testing.T) {
	for _, c := range decodeCases {
		t.Run(c.name, func(t *testing.T) {
			want := c.want
			if want.Base64 {
				want.JSON = []byte(`"` + base64.StdEncoding.EncodeToString([]byte(c.raw)) + `"`)
			}
			if got, err := Decode(c.contentType, []byte(c.raw)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %s (base64 %t, form %t), %v; want %s", got.JSON, got.Base64, got.Form, err, want.JSON)
			}
		})
	}
}

func TestDecodeRefuses(t *testing.T) {
	for _, c := range []struct{ contentType, raw, cause string }{
		{jsonType, `{"broken":`, "not valid JSON"},
		{"Text/JSON; oops", `a=1`, "not valid JSON"},
		{"application/hal+json", "\"\xff\"", "not UTF-8"},
		{jsonType, nested(1001), "1000 levels"},
		{jsonType, `["\\",` + nested(1000) + `]`, "1000 levels"},
		{formType, nested(100_000), "1000 levels"},
		{"multipart/form-data", parts(), "no boundary"},
		{multipartType, "--X\r\nContent-Disposition: form-data; name=a\r\n\r\n1", "closing boundary"},
		{multipartType, "--X\r\nContent-Disposition: form-data; name=a\r\n", "closing boundary"},
		{multipartType, "--X\r\nContent-Disposition: form-data; name=a\r\n\r\n1--X--", "does not end"},
		{multipartType, parts("; name=a\r\nno colon\r\n\r\n1"), "malformed"},
	} {
		_, err := Decode(c.contentType, []byte(c.raw))
		if !problem.Is(err, http.StatusBadRequest) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s as %s: got %v, want a 400 with %q", problem.Quote(c.raw), c.contentType, err, c.cause)
		}
	}
}

func TestFormWithVeryManyFields(t *testing.T) {
	const count = maxFields / 2
	var raw []byte
	for i := range count {
		raw = fmt.Appendf(raw, "same=%d&f%d=x&", i, i)
	}
	got, err := Decode(formType, raw)
	if err != nil {
		t.Fatal(err)
	}
	var fields map[string]any
	if err := json.Unmarshal(got.JSON, &fields); err != nil {
		t.Fatal(err)
	}
	if same, _ := fields["same"].([]any); len(fields) != count+1 || len(same) != count || same[count-1] != "49999" {
		t.Errorf("got %d names, and %d values of the repeated one", len(fields), len(same))
	}
}

func TestFormsWithTooManyFields(t *testing.T) {
	for contentType, raw := range map[string]string{
		formType:      strings.Repeat("a=&", maxFields) + "a=",
		multipartType: parts(slices.Repeat([]string{"; name=a\r\n\r\n"}, maxFields+1)...),
	} {
		if _, err := Decode(contentType, []byte(raw)); !problem.Is(err, http.StatusRequestEntityTooLarge) {
			t.Errorf("%s: got %v, want a 413", contentType, err)
		}
	}
}

func TestNoBodyGrowsPastTwiceTheLimit(t *testing.T) {
	controls := strings.Repeat("\x01", MaxBytes/3)
	for name, c := range map[string]struct {
		contentType, raw string
		base64           bool
	}{
		"quotes":           {"text/plain", strings.Repeat(`"`, MaxBytes), false},
		"controls":         {"text/plain", controls + "\x01", true},
		"a form of them":   {formType, "a=" + controls[:4<<20] + strings.Repeat("%01", 3<<20), true},
		"one part of them": {multipartType, parts("; name=a\r\n\r\n" + controls + controls), false},
		"parts of them":    {multipartType, parts("; name=a\r\n\r\n"+controls[:3<<20], "; name=b\r\n\r\n"+controls[:3<<20]), true},
	} {
		got, err := Decode(c.contentType, []byte(c.raw))
		if err != nil || got.Base64 != c.base64 || len(got.JSON) > decodedSize([]byte(c.raw)) {
			t.Errorf("%s: got %d bytes, base64 %t, %v", name, len(got.JSON), got.Base64, err)
		}
	}
}

func TestQuery(t *testing.T) {
	for query, want := range map[string]string{
		"":                 `{}`,
		"&&":               `{}`,
		"b=1&a=2&%62=3":    `{"b":["1","3"],"a":"2"}`,
		"a=100%&b=%zz%4":   `{"a":"100%","b":"%zz%4"}`,
		"a=50%+off%21":     `{"a":"50% off!"}`,
		"a=1;b=2":          `{"a":"1;b=2"}`,
		"flag&=x&a==":      `{"flag":"","":"x","a":"="}`,
		"a=%FF&b=\xff&c=é": `{"a":"%FF","b":"%FF","c":"é"}`,
	} {
		if got := Query(query); string(got) != want {
			t.Errorf("%q = %s, want %s", query, got, want)
		}
	}
}

func TestEncodedFormsComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.MapOfN(rapid.StringN(1, 8, -1), rapid.SliceOfN(rapid.String(), 1, 3), 1, 6).Draw(t, "fields")
		want := map[string]any{}
		for name, values := range sent {
			want[name] = values[0]
			if len(values) > 1 {
				want[name] = values
			}
		}
		encoded := url.Values(sent).Encode()
		decoded, err := Decode(formType, []byte(encoded))
		if err != nil || !decoded.Form || !bytes.Equal(decoded.JSON, Query(encoded)) {
			t.Fatalf("%s = %s, %v", encoded, decoded.JSON, err)
		}
		var got map[string]any
		if err := json.Unmarshal(decoded.JSON, &got); err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestJSONTestSuite(t *testing.T) {
	paths, _ := filepath.Glob("../../../shared/testdata/JSONTestSuite/y_*.json")
	if len(paths) == 0 {
		t.Skip("shared/testdata/JSONTestSuite is not beside the repository")
	}
	for _, path := range paths {
		raw, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var want bytes.Buffer
		if err := json.Compact(&want, raw); err != nil {
			t.Fatal(err)
		}
		for _, contentType := range []string{jsonType, formType, ""} {
			if got, err := Decode(contentType, bytes.Clone(raw)); err != nil || !reflect.DeepEqual(got, value(want.String())) {
				t.Errorf("%s as %q = %s, %v", filepath.Base(path), contentType, got.JSON, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range decodeCases {
		f.Add(c.contentType, []byte(c.raw))
	}
	f.Fuzz(func(t *testing.T, contentType string, raw []byte) {
		if query := Query(string(raw)); !json.Valid(query) {
			t.Errorf("as a query: %s", query)
		}
		got, err := Decode(contentType, bytes.Clone(raw))
		if err != nil {
			if !problem.Is(err, http.StatusBadRequest) {
				t.Errorf("got %v, want a 400", err)
			}
			return
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, got.JSON); err != nil || compact.Len() != len(got.JSON) || !utf8.Valid(got.JSON) {
			t.Fatalf("%q is not compact JSON: %v", got.JSON, err)
		}
		var text string
		var kept []byte
		switch {
		case got.Form:
			if got.JSON[0] != '{' {
				t.Errorf("the form is %s", got.JSON)
			}
		case got.Base64:
			if err := json.Unmarshal(got.JSON, &kept); err != nil || !bytes.Equal(kept, raw) {
				t.Errorf("the bytes came back as %q, %v", kept, err)
			}
		case !strings.Contains(contentType, ";") && !json.Valid(bytes.TrimPrefix(raw, []byte("\uFEFF"))):
			if err := json.Unmarshal(got.JSON, &text); err != nil || text != string(raw) {
				t.Errorf("the text came back as %q, %v", text, err)
			}
		}
	})
}
