package when

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/problem"
)

var (
	errDayOrMonth = errors.New("is ambiguous, because countries order day, month and year differently")
	errYear       = errors.New("needs a year of four digits")
	errNoDate     = errors.New("has a time of day but no date")
	errClock      = errors.New("has a time of day that is not written as 09:00, 09:00:00 or 9:00 AM")
	errMeridiem   = errors.New("has AM or PM with an hour that is not from 1 to 12")
	errOffset     = errors.New("has an offset that is not from -23:59 to +23:59")
)

// mailZones are the names that RFC 822 defines, in hours from UTC. Outside its
// format they are ambiguous: CST is also the time of China and of Cuba.
var mailZones = map[string]time.Duration{
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

// instantReader knows the spellings of an instant: [weekday] date [time] [zone].
type instantReader struct {
	scanner
	written
	mailFormat bool // "Wed, 01 Sep 2027 09:00"
	yearIsLast bool // "Wed Sep 1 09:00:00 UTC 2027", as date(1) writes it
}

func (r *instantReader) read() error {
	if weekday, ok := r.weekdayName(); ok {
		r.weekday, r.hasWeekday = weekday, true
		r.take(", ", ",", " ")
	}
	if err := r.date(); err != nil {
		return err
	}
	if err := r.timeAndZone(); err != nil {
		return err
	}
	if r.yearIsLast {
		r.take(" ")
		if err := r.fullYear(); err != nil {
			return err
		}
	}
	if !r.done() {
		return fmt.Errorf("has the unexpected ending %s", problem.Quote(strings.TrimSpace(r.rest)))
	}
	return nil
}

func (r *instantReader) date() error {
	ahead := r.scanner
	switch digits := len(ahead.digits()); {
	case digits == 0:
		return r.monthFirstDate()
	case digits == 4:
		return r.yearFirstDate()
	case digits > 2:
		return errNotInstant
	case ahead.take(":"):
		return errNoDate
	case ahead.take("/", "-", ".") && ahead.atDigit():
		return errDayOrMonth
	}
	return r.dayFirstDate()
}

// yearFirstDate reads "2027-09-01" and "2027/9/1".
func (r *instantReader) yearFirstDate() error {
	r.year, _ = r.number(4, 4)
	for _, separator := range []string{"-", "/", "."} {
		if !r.take(separator) {
			continue
		}
		var ok bool
		if r.month, ok = r.number(1, 2); ok && r.take(separator) && r.dayOfMonth() {
			return nil
		}
		break
	}
	return errNotInstant
}

// dayFirstDate reads "1 Sep 2027", "1st of September, 2027" and "01-Sep-2027".
func (r *instantReader) dayFirstDate() error {
	r.dayOfMonth()
	r.take(" of ", ". ", " ", "-", "/")
	var ok bool
	if r.month, ok = r.monthName(); !ok {
		return errNotInstant
	}
	r.take(", ", " ", "-", "/")
	r.mailFormat = r.hasWeekday
	return r.fullYear()
}

// monthFirstDate reads "September 1, 2027" and "Sept. 1st 2027".
func (r *instantReader) monthFirstDate() error {
	var ok bool
	if r.month, ok = r.monthName(); !ok {
		return errNotInstant
	}
	r.take(" ", "-", "/")
	if !r.dayOfMonth() {
		return errNotInstant
	}
	if ahead := r.scanner; ahead.take(" ") && ahead.digits() != "" && ahead.take(":") {
		r.yearIsLast = true
		return nil
	}
	r.take(", ", ",", " ", "-", "/")
	return r.fullYear()
}

func (r *instantReader) dayOfMonth() (ok bool) {
	r.day, ok = r.number(1, 2)
	r.take("st", "nd", "rd", "th")
	return ok
}

func (r *instantReader) fullYear() error {
	var ok bool
	if r.year, ok = r.number(4, 4); !ok {
		return errYear
	}
	return nil
}

func (s *scanner) monthName() (int, bool) {
	for month := time.January; month <= time.December; month++ {
		if s.name(month.String()) {
			return int(month), true
		}
	}
	return 0, false
}

func (s *scanner) weekdayName() (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if s.name(weekday.String()) {
			return weekday, true
		}
	}
	return 0, false
}

// name consumes a word that is the full name, or its first three letters or more.
func (s *scanner) name(full string) bool {
	ahead := *s
	word := ahead.letters()
	if len(word) < 3 || len(word) > len(full) || !strings.EqualFold(word, full[:len(word)]) {
		return false
	}
	ahead.take(".")
	*s = ahead
	return true
}

func (r *instantReader) timeAndZone() error {
	if ahead := r.scanner; ahead.take("t", " at ", ", at ", ", ", " ") && ahead.atDigit() {
		r.scanner = ahead
		if err := r.clock(); err != nil {
			return err
		}
		return r.zone()
	}
	// The blank keeps "2027-09-01-05" from being a date with an offset.
	if strings.HasPrefix(r.rest, " ") {
		r.mailFormat = false
		return r.zone()
	}
	return nil
}

// clock reads "09:00", "09:00:00.250", "9:00 AM" and "9pm".
func (r *instantReader) clock() error {
	var ok bool
	r.hour, ok = r.number(1, 2)
	hasMinute := ok && r.take(":")
	if hasMinute {
		r.minute, ok = r.number(2, 2)
	}
	if ok && hasMinute && r.take(":") {
		if r.second, ok = r.number(2, 2); ok {
			r.fractionOfSecond()
		}
	}
	hoursAhead, hasMeridiem := r.meridiem()
	switch {
	case !ok || !hasMinute && !hasMeridiem:
		return errClock
	case !hasMeridiem:
		return nil
	case r.hour < 1 || r.hour > 12:
		return errMeridiem
	}
	r.hour, r.mailFormat = r.hour%12+hoursAhead, false
	return nil
}

func (r *instantReader) fractionOfSecond() {
	if ahead := r.scanner; ahead.take(".", ",") && ahead.atDigit() {
		r.fraction = decimal{fraction: ahead.digits()}.times(time.Second)
		r.scanner = ahead
	}
}

func (s *scanner) meridiem() (hoursAhead int, ok bool) {
	ahead := *s
	ahead.take(" ")
	if ahead.take("pm", "p.m.", "p.m") {
		hoursAhead = 12
	} else if !ahead.take("am", "a.m.", "a.m") {
		return 0, false
	}
	if ahead.letters() != "" { // a zone, such as AMT
		return 0, false
	}
	*s = ahead
	return hoursAhead, true
}

// zone reads "Z", "UTC", "+02:00" and "GMT+0200", or nothing.
func (r *instantReader) zone() error {
	start := r.scanner
	r.take(" ")
	word := r.letters()
	name := strings.ToUpper(word)
	hours, inMailZones := mailZones[name]
	switch {
	case name == "Z":
		r.hasOffset = true
	case inMailZones && r.mailFormat:
		r.offset, r.hasOffset = hours*time.Hour, true
	case name == "" || isUTC(name):
		r.hasOffset = name != ""
		if err := r.numericOffset(); err != nil {
			return err
		}
	case r.take("/"):
		return errors.New("names a zone, which belongs in the time zone setting")
	case inMailZones || isAbbreviation(word):
		return fmt.Errorf("has %s for a zone, and abbreviations are ambiguous (write an offset, or set a time zone)", problem.Quote(word))
	}
	if !r.hasOffset {
		r.scanner = start
		return nil
	}
	r.skipZoneLabel()
	return nil
}

func (r *instantReader) numericOffset() error {
	ahead, sign := r.scanner, time.Duration(1)
	if ahead.take("-", " -", "−") {
		sign = -1
	} else if !ahead.take("+", " +") {
		return nil
	}
	before := len(ahead.rest)
	hours, ok := ahead.number(1, 4)
	minutes := 0
	if before-len(ahead.rest) > 2 {
		hours, minutes = hours/100, hours%100
	} else if ok && ahead.take(":") {
		minutes, ok = ahead.number(2, 2)
	}
	if !ok || hours > 23 || minutes > 59 {
		return errOffset
	}
	r.scanner = ahead
	r.offset, r.hasOffset = sign*(time.Duration(hours)*time.Hour+time.Duration(minutes)*time.Minute), true
	return nil
}

// skipZoneLabel passes a name that only repeats the offset: JavaScript's
// "(Central European Time)", Java's "[Europe/Berlin]" and Go's "CET".
func (r *instantReader) skipZoneLabel() {
	if r.enclosedBy(" (", ")") || r.enclosedBy("[", "]") {
		r.rest = ""
	}
	if ahead := r.scanner; ahead.take(" ") {
		if name := ahead.letters(); isAbbreviation(name) && (r.offset == 0 || !isUTC(name)) {
			r.scanner = ahead
		}
	}
}

func (s *scanner) enclosedBy(opening, closing string) bool {
	return strings.HasPrefix(s.rest, opening) && strings.HasSuffix(s.rest, closing)
}

func isUTC(name string) bool { return name == "UTC" || name == "GMT" || name == "UT" }

func isAbbreviation(name string) bool {
	return len(name) >= 2 && len(name) <= 5 && name == strings.ToUpper(name) && name != "AM" && name != "PM"
}
