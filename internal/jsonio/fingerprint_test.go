package jsonio

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestFingerprint(t *testing.T) {
	long := strings.Repeat("1,", 5000)
	spellings := [][]string{
		{`{"a":1,"b":{"c":[1,"é"],"d":null}}`, ` {"b": {"d": null, "\u0063": [1, "\u00e9"]}, "a": 1}`},
		{`{"a":1,"b":2}`}, {`{"a":2,"b":1}`}, {`{"a":"1","b":2}`}, {`{"a":1.0,"b":2}`}, {`{}`}, {`[]`}, {`[[]]`},
		{`[1,2]`}, {`[2,1]`}, {`[12]`}, {`[[1],2]`}, {`["a","b"]`}, {`["a\"b"]`},
		{`[1,` + long + `1]`, `[ 1, ` + long + `1]`}, {`[2,` + long + `1]`}, {`[1,` + long + `2]`},
	}
	seen := map[string]bool{}
	for _, equal := range spellings {
		first := string(Fingerprint([]byte(equal[0])))
		if seen[first] || string(Fingerprint([]byte(equal[len(equal)-1]))) != first {
			t.Errorf("%.40s is like another value, or unlike itself", equal[0])
		}
		seen[first] = true
	}
}

// FuzzCompact checks our reading of JSON against encoding/json's.
func FuzzCompact(f *testing.F) {
	for _, seed := range []string{`{"b": [1, 2.50, "\u00e9"], "a": {"c": null}}`, `["\ud800", -0]`, "\uFEFF1", `{"a":`} {
		f.Add([]byte(seed))
	}
	decode := func(raw []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		_ = decoder.Decode(&value)
		return value
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		compact, err := Compact(bytes.Clone(raw))
		if err != nil {
			return
		}
		raw = bytes.TrimPrefix(raw, []byte("\uFEFF"))
		if !json.Valid(compact) || !reflect.DeepEqual(decode(compact), decode(raw)) || !bytes.Equal(Fingerprint(compact), Fingerprint(raw)) {
			t.Fatalf("%q became %q", raw, compact)
		}
		if object, isObject := decode(raw).(map[string]any); isObject {
			for name, value := range object {
				if child := Child(compact, name); !reflect.DeepEqual(decode(child), value) {
					t.Errorf("%q of %s is %s", name, compact, child)
				}
			}
		}
	})
}
