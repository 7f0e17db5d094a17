package when

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// schemaSuite returns the strings of one JSON-Schema-Test-Suite file, and whether each is valid.
func schemaSuite(t *testing.T, format string) map[string]bool {
	t.Helper()
	raw, err := os.ReadFile("../../../shared/testdata/JSON-Schema-Test-Suite/" + format + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("JSON-Schema-Test-Suite is not beside the repository: %v", err)
	}
	var groups []struct {
		Tests []struct {
			Data  any
			Valid bool
		}
	}
	if err := errors.Join(err, json.Unmarshal(raw, &groups)); err != nil {
		t.Fatal(err)
	}
	cases := map[string]bool{}
	for _, group := range groups {
		for _, test := range group.Tests {
			if text, ok := test.Data.(string); ok {
				cases[text] = test.Valid
			}
		}
	}
	if len(cases) == 0 {
		t.Fatal("the file has no cases")
	}
	return cases
}

func TestSchemaSuiteInstants(t *testing.T) {
	acceptedOnPurpose := []string{
		"1963-6-19T08:30:06.283185Z", "1963-06-1T08:30:06.283185Z", "1985-04-12T23:20:50+01", "1985-04-12T23:20:50Z\n",
		"1998-1-20", "1998-01-1", "2020-11-28T23:55:45Z", " 2024-01-15", "2024-01-15 ", "2020-01-01 00:00:00Z", "2020.01.01",
	}
	for format, layout := range map[string]string{"date-time": time.RFC3339, "date": time.DateOnly} {
		for text, valid := range schemaSuite(t, format) {
			if !valid {
				if _, err := ParseInstant(text, time.UTC); (err == nil) != slices.Contains(acceptedOnPurpose, text) {
					t.Errorf("%q: got the error %v", text, err)
				}
				continue
			}
			want, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), ":59:60", ":59:59", 1))
			if err != nil {
				t.Fatal(err)
			}
			if strings.Contains(text, ":59:60") {
				want = want.Add(time.Second)
			}
			wantInstant(t, text, time.UTC, want.Add(ms-1).Truncate(ms).UTC().Format(time.RFC3339Nano))
		}
	}
}

func TestSchemaSuiteDurations(t *testing.T) {
	// Every other string is malformed, out of range, or counts months or years.
	lengths := map[string]string{
		"P4DT12H30M5S": "108h30m5s", "PT1M": "1m", "PT36H": "36h", "P1DT12H": "36h", "P2W": "336h", "P01D": "24h",
		"PT1H2M3S": "1h2m3s", "PT1H30M": "1h30m", "PT1H2M": "1h2m", "PT1M2S": "1m2s",
		// The suite calls these invalid.
		"PT0.5S": "500ms", " P1D": "24h", "P1D ": "24h", "P1D\n": "24h", "PT1H2S": "1h2s", "P1WT1H": "169h", "P0Y1W": "168h",
	}
	for text, valid := range schemaSuite(t, "duration") {
		got, err := ParseDuration(text)
		if length, ok := lengths[text]; ok {
			if want, _ := time.ParseDuration(length); err != nil || got != want {
				t.Errorf("%q = %v, %v; want %s", text, got, err, length)
			}
			continue
		}
		excused := slices.ContainsFunc([]error{errMonths, errYears, errTooShort, errTooLong}, func(cause error) bool { return errors.Is(err, cause) })
		if err == nil || valid && !excused {
			t.Errorf("%q = %v, %v", text, got, err)
		}
	}
}
