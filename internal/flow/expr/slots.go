package expr

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// MaxSlots is the most placeholders in one request.
const MaxSlots = 50_000

// A marker is markerStart, the nonce, a sign, the slot's number and markerEnd.
// Its letters are of both cases, so a change of case shows. Its sign records
// whether it went through encodeURIComponent, and the value is then escaped alike.
const (
	markerStart = "tarry"
	rawSign     = "+"
	escapedSign = "%2B"
	markerEnd   = "z"
)

// Slot is what one marker stands for. With no field set, it is the callback URL
// of the party whom a notification addresses.
type Slot struct {
	Secret string `json:"secret,omitzero"`
	Party  bool   `json:"party,omitzero"` // the name of the party addressed
	Wait   ids.ID `json:"wait,omitzero"`  // with Place, one party's callback URL
	Place  int    `json:"place,omitzero"`
}

// Slots says what the markers in one request stand for. It holds none of their
// values, and is stored as JSON beside the request. The zero value has none.
type Slots struct {
	Nonce string `json:"nonce,omitzero"`
	Slots []Slot `json:"slots,omitzero"`

	looseOrigin bool
}

// Secrets returns the names of the secrets that the request needs.
func (s *Slots) Secrets() (names []string) {
	for _, slot := range s.Slots {
		if slot.Secret != "" {
			names = append(names, slot.Secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AddressesParty reports whether the request can only be sent to one party at a time.
func (s *Slots) AddressesParty() bool {
	return slices.ContainsFunc(s.Slots, func(slot Slot) bool { return slot.Secret == "" && slot.Wait == 0 })
}

func checkSecretName(name string) error {
	if name == "" || len(name) > 200 || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }) {
		return Errorf("%s is not the name of a secret; names have letters, digits and _", problem.Quote(name))
	}
	return nil
}

// stem begins every marker. The nonce is made after the data that it will stand
// among, which therefore cannot hold it.
func (s *Slots) stem() string {
	if s.Nonce == "" {
		s.Nonce = rand.Text()
	}
	return markerStart + s.Nonce
}

func (s *Slots) add(slot Slot) (marker string, err error) {
	if len(s.Slots) == MaxSlots {
		return "", Errorf("the request has more than %d placeholders", MaxSlots)
	}
	s.Slots = append(s.Slots, slot)
	return s.stem() + rawSign + strconv.Itoa(len(s.Slots)-1) + markerEnd, nil
}

// marker is one occurrence in a text.
type marker struct {
	number  int
	escaped bool
	offset  int // in the text as rewritten so far
}

// rewrite replaces each intact marker in one pass, so a value is never searched.
func (s *Slots) rewrite(text string, with func(marker) string) string {
	if s.Nonce == "" {
		return text
	}
	var out strings.Builder
	for stem := s.stem(); ; {
		before, rest, found := strings.Cut(text, stem)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		tail, raw := strings.CutPrefix(rest, rawSign)
		escaped := false
		if !raw {
			tail, escaped = strings.CutPrefix(rest, escapedSign)
		}
		after := strings.TrimLeft(tail, "0123456789")
		number, err := strconv.Atoi(tail[:len(tail)-len(after)])
		if (raw || escaped) && err == nil && number < len(s.Slots) && strings.HasPrefix(after, markerEnd) {
			out.WriteString(with(marker{number, escaped, out.Len()}))
			text = after[len(markerEnd):]
		} else {
			out.WriteString(stem)
			text = rest
		}
	}
}

// present says of each slot whether text holds its marker.
func (s *Slots) present(text string) []bool {
	seen := make([]bool, len(s.Slots))
	s.rewrite(text, func(m marker) string {
		seen[m.number] = true
		return ""
	})
	return seen
}

// only returns the slot of a text that is one marker and nothing else.
func (s *Slots) only(text string) (slot Slot, ok bool) {
	markers := 0
	rest := s.rewrite(text, func(m marker) string {
		slot, ok = s.Slots[m.number], !m.escaped
		markers++
		return ""
	})
	return slot, ok && markers == 1 && rest == ""
}

// Describe returns rendered JSON with each marker in words, for a dry run to show.
func (s *Slots) Describe(raw []byte) []byte { return []byte(s.describe(string(raw))) }

func (s *Slots) describe(text string) string {
	if s.Nonce != "" {
		text = strings.ReplaceAll(text, wholeURL+s.stem(), s.stem())
	}
	return s.rewrite(text, func(m marker) string {
		switch slot := s.Slots[m.number]; {
		case slot.Secret != "":
			return "<secret " + slot.Secret + ">"
		case slot.Party:
			return "<party>"
		case slot.Wait != 0:
			return fmt.Sprintf("<callback URL %d>", slot.Place+1)
		default:
			return "<callback URL>"
		}
	})
}

func jsonEscape(text string) string {
	quoted := jsonio.AppendString(nil, text)
	return string(quoted[1 : len(quoted)-1])
}
