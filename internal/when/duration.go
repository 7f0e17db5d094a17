package when

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/problem"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// Max is the longest duration: ten years, with the most leap days they can hold.
const Max time.Duration = 3653 * day

const allowedDurations = "a duration in ms, s, m, h, d or w, such as 90s, 1h30m, 3 days or PT15M"

var (
	errNotDuration = errors.New("is not a duration")
	errNoUnit      = errors.New("has a number with no unit")
	errMonths      = errors.New("counts months, which vary in length (write days, such as 30d)")
	errYears       = errors.New("counts years, which vary in length (write days, such as 365d)")
	errCapitalM    = errors.New("has a capital M, which could mean months or minutes (minutes are m)")
	errComma       = errors.New("has a comma in a number, which could mark thousands or decimals (write 1500 or 1.5)")
	errColon       = errors.New("has a colon, so it could be hours, minutes or a time of day")
	errUnitTwice   = errors.New("has the same unit twice")
	errNegative    = errors.New("is negative, and the shortest duration is 1ms")
	errTooShort    = errors.New("is less than the shortest duration, 1ms")
	errTooLong     = fmt.Errorf("is more than the longest duration, 10 years (%dd)", Max/day)
)

// ParseDuration reads a duration from 1 ms to Max, rounded up to the millisecond.
// Its error quotes the text, and leaves the field for the caller to name.
func ParseDuration(text string) (time.Duration, error) {
	d, cause := readDuration(text)
	if cause != nil {
		return 0, refusal(text, cause, allowedDurations)
	}
	return d, nil
}

func readDuration(text string) (time.Duration, error) {
	s, err := scan(text)
	if err != nil {
		return 0, err
	}
	negative := s.take("-")
	var total time.Duration
	if s.take("p") {
		total, err = s.isoDuration()
	} else {
		total, err = s.spokenDuration()
	}
	switch {
	case err != nil:
		return 0, err
	case negative:
		return 0, errNegative
	case total < time.Millisecond:
		return 0, errTooShort
	case total > Max:
		return 0, errTooLong
	}
	return (total + time.Millisecond - 1).Truncate(time.Millisecond), nil
}

// spokenDuration reads "1h30m" and "1 hour, 30 minutes and 5 seconds".
func (s *scanner) spokenDuration() (time.Duration, error) {
	var total time.Duration
	used := make([]time.Duration, 0, 8)
	for {
		count, err := s.decimal()
		if err != nil {
			return 0, err
		}
		s.take(" ")
		unit, err := s.unit()
		if err != nil {
			return 0, err
		}
		if slices.Contains(used, unit) {
			return 0, errUnitTwice
		}
		used = append(used, unit)
		total += count.times(unit)
		if s.done() {
			return total, nil
		}
		s.take(", and ", " and ", ", ", ",", " ")
	}
}

func (s *scanner) unit() (time.Duration, error) {
	if s.take("µs", "μs") { // the micro sign, and the Greek letter
		return time.Microsecond, nil
	}
	name := s.letters()
	if name == "M" {
		return 0, errCapitalM
	}
	switch strings.ToLower(name) {
	case "ns", "nanosecond", "nanoseconds":
		return time.Nanosecond, nil
	case "us", "microsecond", "microseconds":
		return time.Microsecond, nil
	case "ms", "msec", "msecs", "milli", "millis", "millisecond", "milliseconds":
		return time.Millisecond, nil
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, nil
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, nil
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, nil
	case "d", "day", "days":
		return day, nil
	case "w", "wk", "wks", "week", "weeks":
		return week, nil
	case "mo", "mos", "mon", "mons", "mth", "mths", "month", "months":
		return 0, errMonths
	case "y", "yr", "yrs", "year", "years":
		return 0, errYears
	case "":
		return 0, s.whyNoUnit()
	}
	return 0, fmt.Errorf("has the unknown unit %s", problem.Quote(name))
}

func (s *scanner) whyNoUnit() error {
	switch {
	case s.done() || s.atDigit():
		return errNoUnit
	case s.take(":"):
		return errColon
	}
	return errNotDuration
}

// An isoField is a place in an ISO 8601 duration. One with no fixed length may
// only be zero, as in the P0Y0M3D that some libraries write.
type isoField struct {
	letter  string
	unit    time.Duration
	refusal error
}

var (
	isoDateFields = []isoField{{"y", 0, errYears}, {"m", 0, errMonths}, {"w", week, nil}, {"d", day, nil}}
	isoTimeFields = []isoField{{"h", time.Hour, nil}, {"m", time.Minute, nil}, {"s", time.Second, nil}}
)

// isoDuration reads what follows the P of "P3DT4H".
func (s *scanner) isoDuration() (time.Duration, error) {
	var total time.Duration
	fields, inTime := isoDateFields, false
	for {
		if !inTime && s.take("t") {
			fields, inTime = isoTimeFields, true
		}
		count, err := s.decimal()
		if err != nil {
			return 0, err
		}
		place := slices.IndexFunc(fields, func(field isoField) bool { return s.take(field.letter) })
		if place < 0 {
			return 0, s.whyNoUnit()
		}
		field := fields[place]
		if field.refusal != nil && !count.isZero() {
			return 0, field.refusal
		}
		total += count.times(field.unit)
		if s.done() {
			return total, nil
		}
		fields = fields[place+1:]
	}
}

// decimal keeps a number as its digits, so that no float rounds it.
type decimal struct{ whole, fraction string }

func (s *scanner) decimal() (decimal, error) {
	number := decimal{whole: s.digits()}
	if s.take(".") {
		if number.fraction = s.digits(); number.fraction == "" {
			return decimal{}, errNotDuration
		}
	}
	if number == (decimal{}) {
		return decimal{}, errNotDuration
	}
	if ahead := *s; ahead.take(",") && ahead.atDigit() {
		return decimal{}, errComma
	}
	return number, nil
}

func (n decimal) isZero() bool { return strings.Trim(n.whole+n.fraction, "0") == "" }

// times multiplies, rounding up to the nanosecond. It stops counting just past
// Max, so that a sum of one product per unit cannot wrap.
func (n decimal) times(unit time.Duration) time.Duration {
	var whole, fraction time.Duration
	for i := range len(n.whole) {
		if whole = whole*10 + time.Duration(n.whole[i]-'0')*unit; whole > Max {
			return Max + 1
		}
	}
	for i := len(n.fraction) - 1; i >= 0; i-- {
		fraction = (fraction + time.Duration(n.fraction[i]-'0')*unit + 9) / 10
	}
	return whole + fraction
}

var describedUnits = []struct {
	length time.Duration
	symbol string
}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}}

// Describe writes a duration for people, in its largest unit and the next:
// "45s", "1h 30m". Anything less than a millisecond is "0s".
func Describe(d time.Duration) string {
	for i, unit := range describedUnits {
		if d < unit.length {
			continue
		}
		text := strconv.FormatInt(int64(d/unit.length), 10) + unit.symbol
		if rest := d % unit.length; i+1 < len(describedUnits) && rest >= describedUnits[i+1].length {
			next := describedUnits[i+1]
			text += " " + strconv.FormatInt(int64(rest/next.length), 10) + next.symbol
		}
		return text
	}
	return "0s"
}
