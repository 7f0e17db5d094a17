package when

import (
	"errors"
	"strings"
	"time"
)

const allowedDeadlines = `a duration such as 1h30m, an instant such as 2027-09-01T09:00:00Z, or "never"`

// minEpochDigits is where a bare number looks more like Unix time than like a duration.
const minEpochDigits = 10

// Deadline is of exactly one kind: After is positive, or Never is set, or else it is At.
type Deadline struct {
	After time.Duration
	At    time.Time
	Never bool
}

// ParseDeadline reads "never", a duration or an instant. Its error is that of
// whichever the text most looks like.
func ParseDeadline(text string, zone *time.Location) (Deadline, error) {
	s, err := scan(text)
	if err != nil {
		return Deadline{}, refusal(text, err, allowedDeadlines)
	}
	if strings.EqualFold(s.rest, "never") {
		return Deadline{Never: true}, nil
	}
	after, notDuration := readDuration(text)
	if notDuration == nil {
		return Deadline{After: after}, nil
	}
	at, notInstant := readInstant(text, zone)
	switch {
	case notInstant == nil:
		return Deadline{At: at}, nil
	case looksLikeInstant(s):
		return Deadline{}, refusal(text, notInstant, allowedInstants)
	case errors.Is(notDuration, errNotDuration) && !strings.ContainsAny(text, "0123456789"):
		return Deadline{}, refusal(text, errors.New("is not a deadline"), allowedDeadlines)
	}
	return Deadline{}, refusal(text, notDuration, allowedDurations)
}

func looksLikeInstant(s scanner) bool {
	if isBareNumber(s) {
		return len(s.digits()) >= minEpochDigits
	}
	if _, ok := s.weekdayName(); ok {
		return true
	}
	if ahead := s; ahead.digits() != "" {
		if ahead.take("-", "/") && ahead.atDigit() || ahead.take(".") && ahead.digits() != "" && ahead.take(".") {
			return true
		}
	}
	for !s.done() {
		if _, ok := s.monthName(); ok {
			return true
		}
		s.letters()
		s.span(func(c byte) bool { return !isLetter(c) })
	}
	return false
}
