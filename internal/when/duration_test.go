package when

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tarry/tarry/internal/problem"
)

const ms = time.Millisecond

var goodDurations = map[string]time.Duration{
	"1ms":                               ms,
	"90s":                               90 * time.Second,
	"90 sec":                            90 * time.Second,
	"1h30m":                             90 * time.Minute,
	" 1h  30m\n":                        90 * time.Minute,
	"1h,30m":                            90 * time.Minute,
	"30m 1h":                            90 * time.Minute,
	"1.5h":                              90 * time.Minute,
	"1 hour and 30 minutes":             90 * time.Minute,
	"1 Day, 2 hrs, and 3 MINS":          day + 2*time.Hour + 3*time.Minute,
	"15\u00a0minutes":                   15 * time.Minute,
	".5s":                               500 * ms,
	"250MS":                             250 * ms,
	"3D":                                3 * day,
	"2w":                                2 * week,
	"364d":                              364 * day,
	"3653d":                             Max,
	"2147483648ms":                      2147483648 * ms,
	"1.1s":                              1100 * ms,
	"1.0001s":                           1001 * ms,
	"1.00000000000000000000000001s":     1001 * ms,
	"0.33333333333333333333333333333h":  20 * time.Minute,
	"1500µs":                            2 * ms,
	"1h0m0s":                            time.Hour,
	"00000000000000000000000000000001s": time.Second,
	"PT15M":                             15 * time.Minute,
	"pt15m":                             15 * time.Minute,
	"P3DT4H":                            3*day + 4*time.Hour,
	"PT0.5S":                            500 * ms,
	"P1W2D":                             9 * day,
	"P0Y0M3DT0H0M1S":                    3*day + time.Second,
}

var badDurations = map[string]string{
	"":                         "is empty",
	" \t":                      "is empty",
	"30":                       "no unit",
	"1.5":                      "no unit",
	"1h30":                     "no unit",
	"1 500s":                   "no unit",
	"P1":                       "no unit",
	"1,500s":                   "comma",
	"1,5h":                     "comma",
	"1:30":                     "colon",
	"1M":                       "capital M",
	"1H30M":                    "capital M",
	"2 months":                 "months, which vary",
	"P1M":                      "months, which vary",
	"p1m":                      "months, which vary",
	"1y":                       "years, which vary",
	"P0.5Y":                    "years, which vary",
	"1h 1h":                    "twice",
	"5 fortnights":             `unknown unit "fortnights"`,
	"1e3s":                     `unknown unit "e"`,
	"-5m":                      "negative",
	"-PT5M":                    "negative",
	"0s":                       "1ms",
	"0.5ms":                    "1ms",
	"3653d1ms":                 "10 years",
	"3653d1ns":                 "10 years",
	"300000d":                  "10 years",
	"18446744073709551617ms":   "10 years",
	"9999w9999d999999h":        "10 years",
	"soon":                     "not a duration",
	"1h and":                   "not a duration",
	"1.h":                      "not a duration",
	"P":                        "not a duration",
	"P1DT":                     "not a duration",
	"PT1D":                     "not a duration",
	"PT1S1M":                   "not a duration",
	"PT1HT1H":                  "not a duration",
	strings.Repeat("1", 1<<20): "over 256 bytes",
}

func wantRefusal(t *testing.T, text string, err error, cause string) {
	t.Helper()
	quoted := problem.Quote(text)
	if err == nil {
		t.Errorf("%s was accepted, want %q", quoted, cause)
		return
	}
	rest, quotes := strings.CutPrefix(err.Error(), quoted)
	if !quotes || !strings.Contains(rest, cause) || !strings.Contains(rest, "; use ") {
		t.Errorf("got %q, want the value, %q and what is allowed", err, cause)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range goodDurations {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range badDurations {
		_, err := ParseDuration(text)
		wantRefusal(t, text, err, cause)
	}
}

func TestDurationsAgreeWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`[0-9]{1,22}(\.[0-9]{1,30})?`).Draw(t, "number")
		unit := rapid.SampledFrom(describedUnits).Draw(t, "unit")
		exactMs, _ := new(big.Rat).SetString(number)
		exactMs.Mul(exactMs, big.NewRat(unit.length.Milliseconds(), 1))
		inRange := exactMs.Cmp(big.NewRat(1, 1)) >= 0 && exactMs.Cmp(big.NewRat(Max.Milliseconds(), 1)) <= 0

		got, err := ParseDuration(number + unit.symbol)
		if inRange != (err == nil) {
			t.Fatalf("got %v, %v for %s ms", got, err, exactMs.FloatString(9))
		}
		late := new(big.Rat).Sub(big.NewRat(int64(got), int64(ms)), exactMs)
		if inRange && (late.Sign() < 0 || late.Cmp(big.NewRat(1, 1)) >= 0) {
			t.Fatalf("got %v for %s ms", got, exactMs.FloatString(9))
		}
	})
}

func TestDurationsReadBackFromPrograms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(1, Max.Milliseconds()).Draw(t, "ms")) * ms
		iso := fmt.Sprintf("P%dDT%d.%03dS", want/day, want%day/time.Second, want%time.Second/ms)
		for _, text := range []string{want.String(), iso} {
			if got, err := ParseDuration(text); err != nil || got != want {
				t.Fatalf("%q = %v, %v; want %v", text, got, err, want)
			}
		}
		if got, err := ParseDuration(Describe(want)); err != nil || got > want || want-got > want/24 {
			t.Fatalf("%v is described as %q (%v)", want, Describe(want), err)
		}
	})
}

func TestDescribe(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour:                        "0s",
		time.Microsecond:                  "0s",
		250*ms + time.Microsecond:         "250ms",
		1500 * ms:                         "1s 500ms",
		45 * time.Second:                  "45s",
		90 * time.Minute:                  "1h 30m",
		time.Hour + 5*time.Second:         "1h",
		3*day + 4*time.Hour + time.Minute: "3d 4h",
		Max:                               "3653d",
	} {
		if got := Describe(d); got != want {
			t.Errorf("Describe(%v) = %q, want %q", d, got, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range goodDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if err != nil {
			wantRefusal(t, text, err, "")
		} else if got < ms || got > Max || got%ms != 0 {
			t.Errorf("%q = %v", text, got)
		}
	})
}

func BenchmarkParseDuration(b *testing.B) {
	for b.Loop() {
		if _, err := ParseDuration("1h"); err != nil {
			b.Fatal(err)
		}
	}
}
