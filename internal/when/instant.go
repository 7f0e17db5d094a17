package when

import (
	"errors"
	"fmt"
	"time"
)

const allowedInstants = "an instant such as 2027-09-01T09:00:00+02:00, 2027-09-01 09:00 or 1 Sep 2027"

var (
	errNotInstant = errors.New("is not an instant")
	errEpoch      = errors.New("is a bare number, which could be seconds, milliseconds or a date")
	errLeapSecond = errors.New("has second 60, which exists only at 23:59 UTC")
)

// ParseInstant reads an instant and returns it in UTC, rounded up to the
// millisecond. Text with no offset is read in zone, or in UTC if that is nil.
// Its error quotes the text, and leaves the field for the caller to name.
func ParseInstant(text string, zone *time.Location) (time.Time, error) {
	at, cause := readInstant(text, zone)
	if cause != nil {
		return time.Time{}, refusal(text, cause, allowedInstants)
	}
	return at, nil
}

func readInstant(text string, zone *time.Location) (time.Time, error) {
	s, err := scan(text)
	if err != nil {
		return time.Time{}, err
	}
	if isBareNumber(s) {
		return time.Time{}, errEpoch
	}
	r := instantReader{scanner: s}
	if err := r.read(); err != nil {
		return time.Time{}, err
	}
	if err := r.check(); err != nil {
		return time.Time{}, err
	}
	return r.instant(zone)
}

// written holds the parts of an instant as the text gave them.
type written struct {
	year, month, day     int
	hour, minute, second int
	fraction             time.Duration
	weekday              time.Weekday
	hasWeekday           bool
	offset               time.Duration
	hasOffset            bool
}

// check refuses what time.Date would quietly carry into the next day or month.
func (w *written) check() error {
	date := time.Date(w.year, time.Month(w.month), w.day, 0, 0, 0, 0, time.UTC)
	switch {
	case w.year == 0:
		return errors.New("has year 0, and years start at 1")
	case w.month < 1 || w.month > 12:
		return fmt.Errorf("has month %d, and months run from 1 to 12", w.month)
	case date.Day() != w.day:
		return fmt.Errorf("does not exist: %s %d has no day %d", time.Month(w.month), w.year, w.day)
	case w.hasWeekday && date.Weekday() != w.weekday:
		return fmt.Errorf("says %s, but that date is a %s", w.weekday, date.Weekday())
	case w.hour > 23:
		return fmt.Errorf("has hour %d, and hours run from 0 to 23", w.hour)
	case w.minute > 59:
		return fmt.Errorf("has minute %d, and minutes run from 0 to 59", w.minute)
	case w.second > 60:
		return fmt.Errorf("has second %d, and seconds run from 0 to 59", w.second)
	}
	return nil
}

func (w *written) instant(zone *time.Location) (time.Time, error) {
	at := time.Date(w.year, time.Month(w.month), w.day, w.hour, w.minute, min(w.second, 59), 0, time.UTC)
	switch {
	case w.hasOffset:
		at = at.Add(-w.offset)
	case zone != nil:
		at = fromWallClock(at, zone)
	}
	if w.second == 60 {
		if at.Hour() != 23 || at.Minute() != 59 {
			return time.Time{}, errLeapSecond
		}
		at = at.Add(time.Second) // clocks here have no leap second, and the next one is not early
	}
	return at.Add((w.fraction + time.Millisecond - 1).Truncate(time.Millisecond)), nil
}
