package when

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// goodInstants are read in Europe/Berlin, which is at +02:00 in September.
var goodInstants = map[string][]string{
	"2027-09-01T07:00:00Z": {
		"2027-09-01T09:00:00+02:00", "2027-09-01t07:00:00z", " 2027-09-01 09:00:00\n", "2027-09-01T09:00",
		"2027-09-01T09:00+0200", "2027-09-01 09:00:00+02", "2027-09-01 12:30 +05:30", "2027-09-01 07:00 UTC",
		"2027-09-01 7:00 gmt", "2027-09-01 10:00 UTC+3", "2027-09-01 10:00 GMT +3:00", "2027-09-01T02:00−05:00",
		"2027/09/01 09:00", "2027/9/1 9am", "1 Sep 2027 09:00", "1st of September, 2027 at 9 a.m.",
		"Sept. 1st, 2027, 9:00\u202fAM", "Wednesday, September 1, 2027 at 9:00 AM", "01-Sep-2027 09:00",
		"Wed, 01 Sep 2027 07:00:00 GMT", "Wed, 01 Sep 2027 09:00:00 +0200", "Wed, 01 Sep 2027 03:00:00 EDT",
		"Wed, 01 Sep 2027 01:00:00 CST", "Wed Sep 01 2027 09:00:00 GMT+0200 (Mitteleuropäische Sommerzeit)",
		"Wed Sep  1 07:00:00 UTC 2027", "Wed Sep  1 09:00:00 2027", "2027-09-01 09:00:00 +0200 CEST",
		"2027-09-01 07:00:00 +0000 UTC", "2027-09-01T16:00+09:00[Asia/Tokyo]", "2027-09-01T06:59:59.9991Z",
	},
	"2027-08-31T22:00:00Z":     {"2027-09-01", "2027/09/01", "1 Sep 2027", "September 1, 2027", "1 SEPT 2027 12:00 AM"},
	"2027-09-01T00:00:00Z":     {"2027-09-01 UTC"},
	"2027-09-01T10:00:00Z":     {"2027-09-01 12:00 PM"},
	"2027-09-01T19:30:00Z":     {"2027-09-01 9:30pm", "2027-09-01 7:30 P.M. UTC"},
	"2027-09-01T07:00:00.001Z": {"2027-09-01T07:00:00.001Z", "2027-09-01T07:00:00.0000000000001Z", "2027-09-01 09:00:00,001"},
	"2017-01-01T00:00:00Z":     {"2016-12-31T23:59:60Z", "2017-01-01 00:59:60"},
	"0001-01-01T00:00:00Z":     {"0001-01-01T00:00:00Z"},
}

var badInstants = map[string]string{
	"":                               "is empty",
	"tomorrow":                       "not an instant",
	"September 2027":                 "not an instant",
	"2027-09":                        "not an instant",
	"2027-09/01":                     "not an instant",
	"1819789200":                     "bare number",
	"1819789200.5":                   "bare number",
	"03/04/2027":                     "ambiguous",
	"3.4.2027 09:00":                 "ambiguous",
	"27-09-01":                       "ambiguous",
	"09:00":                          "no date",
	"1 Sep":                          "four digits",
	"1 Sep 27":                       "four digits",
	"Sep 1 09:00":                    "four digits",
	"0000-01-01":                     "year 0",
	"2027-13-01":                     "month 13",
	"2027-02-29":                     "February 2027 has no day 29",
	"2027-09-00":                     "no day 0",
	"Mon, 01 Sep 2027 09:00:00 GMT":  "says Monday, but that date is a Wednesday",
	"2027-09-01 24:00":               "hour 24",
	"2027-09-01 09:60":               "minute 60",
	"2027-09-01 09:00:61":            "second 61",
	"2027-09-01T09:00:60Z":           "23:59 UTC",
	"2027-09-01 9":                   "time of day",
	"2027-09-01 9:5":                 "time of day",
	"2027-09-01 13:00 PM":            "AM or PM",
	"2027-09-01T09:00+24:00":         "offset",
	"2027-09-01T09:00+":              "offset",
	"2027-09-01 09:00 CST":           "abbreviations are ambiguous",
	"2027-09-01 09:00 pst":           "abbreviations are ambiguous",
	"2027-09-01 09:00 AMT":           "abbreviations are ambiguous",
	"September 1, 2027 9:00 AM EST":  "abbreviations are ambiguous",
	"Wed, 01 Sep 2027 09:00:00 IST":  "abbreviations are ambiguous",
	"Wed Sep  1 09:00:00 CST 2027":   "abbreviations are ambiguous",
	"2027-09-01 09:00 Europe/Berlin": "time zone setting",
	"2027-09-01-05":                  `ending "-05"`,
	"2027-09-01T09:00:00 02:00":      `ending "02:00"`,
	"2027-09-01 09:00 +0200 UTC":     `ending "UTC"`,
	"2027-09-01 09:00 +0200 PM":      `ending "PM"`,
	"2027-09-01 09:00 (Tokyo)":       `ending "(Tokyo)"`,
	"2027-09-01 noon":                `ending "noon"`,
	strings.Repeat(" ", 1<<20):       "over 256 bytes",
}

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := ParseZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func wantInstant(t *testing.T, text string, zone *time.Location, want string) {
	t.Helper()
	got, err := ParseInstant(text, zone)
	if err != nil || got.Format(time.RFC3339Nano) != want || got.Location() != time.UTC {
		t.Errorf("%q in %v = %v, %v; want %s", text, zone, got, err, want)
	}
}

func TestParseInstant(t *testing.T) {
	berlin := mustZone(t, "Europe/Berlin")
	for want, spellings := range goodInstants {
		for _, text := range spellings {
			wantInstant(t, text, berlin, want)
		}
	}
	for text, cause := range badInstants {
		_, err := ParseInstant(text, berlin)
		wantRefusal(t, text, err, cause)
	}
	wantInstant(t, "0001-01-01", nil, "0001-01-01T00:00:00Z")
}

func TestClockChangesTakeTheLaterInstant(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"Europe/Berlin", "2027-03-28 01:59", "2027-03-28T00:59:00Z"},
		{"Europe/Berlin", "2027-03-28 02:30", "2027-03-28T01:30:00Z"},
		{"Europe/Berlin", "2027-03-28 03:00", "2027-03-28T01:00:00Z"},
		{"Europe/Berlin", "2027-10-31 01:59", "2027-10-30T23:59:00Z"},
		{"Europe/Berlin", "2027-10-31 02:30", "2027-10-31T01:30:00Z"},
		{"America/New_York", "2027-03-14 02:30", "2027-03-14T07:30:00Z"},
		{"America/New_York", "2027-11-07 01:30", "2027-11-07T06:30:00Z"},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"},
		{"America/Sao_Paulo", "2018-02-17 23:30", "2018-02-18T02:30:00Z"},
		{"Australia/Lord_Howe", "2027-10-03 02:15", "2027-10-02T15:45:00Z"},
		{"Australia/Lord_Howe", "2027-04-04 01:45", "2027-04-03T15:15:00Z"},
		{"Pacific/Apia", "2011-12-30 12:00", "2011-12-30T22:00:00Z"},
	} {
		wantInstant(t, c.text, mustZone(t, c.zone), c.want)
	}
}

func TestInstantsReadBackAndAreNeverEarly(t *testing.T) {
	var zones []*time.Location
	for _, name := range []string{"UTC", "Europe/Dublin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Africa/Casablanca"} {
		zones = append(zones, mustZone(t, name))
	}
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom(zones).Draw(t, "zone")
		at := time.Unix(rapid.Int64Range(1e9, 3e9).Draw(t, "unix"), 0).In(zone)
		if _, change := at.ZoneBounds(); !change.IsZero() {
			at = change.Add(time.Duration(rapid.IntRange(-7200, 7200).Draw(t, "seconds from a clock change")) * time.Second)
		}
		for _, layout := range []string{time.RFC3339, time.RFC1123Z, time.RubyDate, "Monday, January 2, 2006 3:04:05 PM -07:00"} {
			if got, err := ParseInstant(at.Format(layout), nil); err != nil || !got.Equal(at) {
				t.Fatalf("%q = %v, %v", at.Format(layout), got, err)
			}
		}
		wall := at.Format(time.DateTime)
		if got, err := ParseInstant(wall, zone); err != nil || got.Before(at) || got.In(zone).Format(time.DateTime) != wall {
			t.Fatalf("%q = %v, %v; want %v or its repeat", wall, got, err, at)
		}
	})
}

func TestParseZone(t *testing.T) {
	for name, want := range map[string]string{"Asia/Tokyo": "Asia/Tokyo", "\tEtc/GMT+5\n": "Etc/GMT+5", "utc": "UTC"} {
		if zone := mustZone(t, name); zone.String() != want || zone != mustZone(t, name) {
			t.Errorf("%q = %v, want the one cached %s", name, zone, want)
		}
	}
	for name, cause := range map[string]string{
		"": "is empty", "Local": "server", "localtime": "server", "Mars/Olympus": "not a known", "Europe": "not a known",
		"+02:00": "not a known", "IST": "not a known", "posixrules": "not a known", "Europe//Berlin": "not a known",
		"Europe/../UTC": "not a known", strings.Repeat("A", 1<<20): "not a known",
	} {
		_, err := ParseZone(name)
		wantRefusal(t, name, err, cause)
	}
}

func FuzzParseInstant(f *testing.F) {
	for _, spellings := range goodInstants {
		for _, text := range spellings {
			f.Add(text)
		}
	}
	berlin := mustZone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseInstant(text, berlin)
		deadline, deadlineErr := ParseDeadline(text, berlin)
		if err != nil {
			wantRefusal(t, text, err, "")
			return
		}
		if deadlineErr != nil || deadline != (Deadline{At: got}) || got.Nanosecond()%int(ms) != 0 {
			t.Errorf("%q = %v, and as a deadline %+v, %v", text, got, deadline, deadlineErr)
		}
		if strict, err := time.Parse(time.RFC3339, text); err == nil && (got.Before(strict) || got.Sub(strict) > ms) {
			t.Errorf("%q = %v, want %v", text, got, strict)
		}
	})
}

func BenchmarkParseInstant(b *testing.B) {
	for b.Loop() {
		if _, err := ParseInstant("2027-09-01T09:00:00.250+02:00", time.UTC); err != nil {
			b.Fatal(err)
		}
	}
}
