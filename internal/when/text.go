// Package when reads durations and instants as people write them, and refuses
// those that could mean two things. What it reads is never earlier than what
// was written.
package when

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/problem"
)

// maxTextBytes has room for JavaScript's dates, which name their zone in the user's language.
const maxTextBytes = 256

var (
	errEmpty   = errors.New("is empty")
	errOverrun = fmt.Errorf("is over %d bytes long", maxTextBytes)
)

// refusal puts the value before a cause, which is worded to follow it.
func refusal(text string, cause error, allowed string) error {
	return fmt.Errorf("%s %w; use %s", problem.Quote(text), cause, allowed)
}

// scanner consumes text from the left. A copy of it marks a place to return to.
type scanner struct{ rest string }

// scan trims text, and makes each run of space, no-break space included, one blank.
func scan(text string) (scanner, error) {
	if len(text) > maxTextBytes {
		return scanner{}, errOverrun
	}
	words := slices.AppendSeq(make([]string, 0, 8), strings.FieldsSeq(text))
	if len(words) == 0 {
		return scanner{}, errEmpty
	}
	return scanner{strings.Join(words, " ")}, nil
}

func (s *scanner) done() bool { return s.rest == "" }

func (s *scanner) span(fits func(byte) bool) string {
	n := 0
	for n < len(s.rest) && fits(s.rest[n]) {
		n++
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) digits() string  { return s.span(isDigit) }
func (s *scanner) letters() string { return s.span(isLetter) }
func (s *scanner) atDigit() bool   { return !s.done() && isDigit(s.rest[0]) }

// take consumes the first of the choices that comes next, in any letter case.
func (s *scanner) take(choices ...string) bool {
	for _, choice := range choices {
		if len(s.rest) >= len(choice) && strings.EqualFold(s.rest[:len(choice)], choice) {
			s.rest = s.rest[len(choice):]
			return true
		}
	}
	return false
}

// number consumes a run of digits, and reports whether it has a fitting length.
func (s *scanner) number(fewestDigits, mostDigits int) (value int, ok bool) {
	digits := s.digits()
	if len(digits) < fewestDigits || len(digits) > mostDigits {
		return 0, false
	}
	for i := range len(digits) {
		value = value*10 + int(digits[i]-'0')
	}
	return value, true
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isBareNumber(s scanner) bool {
	whole := s.digits()
	if s.take(".") {
		s.digits()
	}
	return whole != "" && s.done()
}
