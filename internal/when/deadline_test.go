package when

import (
	"testing"
	"time"
)

func TestParseDeadline(t *testing.T) {
	tokyo := mustZone(t, "Asia/Tokyo")
	for text, want := range map[string]Deadline{
		"never":            {Never: true},
		" NEVER ":          {Never: true},
		"1h":               {After: time.Hour},
		"2027-09-01 09:00": {At: time.Date(2027, 9, 1, 0, 0, 0, 0, time.UTC)},
	} {
		if got, err := ParseDeadline(text, tokyo); err != nil || got != want {
			t.Errorf("%q = %+v, %v; want %+v", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"":            `or "never"`,
		"forever":     `or "never"`,
		"30":          "no unit",
		"1.5 months":  "months, which vary",
		"P1Y":         "years, which vary",
		"-1h":         "negative",
		"1:30":        "colon",
		"1819789200":  "bare number",
		"03/04/2027":  "ambiguous",
		"3.4.2027":    "ambiguous",
		"2027-02-30":  "no day 30",
		"31 Sep 2027": "no day 31",
		"Friday":      "not an instant",
	} {
		_, err := ParseDeadline(text, tokyo)
		wantRefusal(t, text, err, cause)
	}
}
