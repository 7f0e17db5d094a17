package wait

import (
	"errors"
	"sync"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/when"
)

// Limits of one wait.
const (
	MaxParties     = 10_000
	MaxNameRunes   = 500
	MaxLabels      = 32
	maxAnswerBytes = 256 << 20 // of all its callbacks together
)

// Spec is the part of a wait that never changes, so any node may cache it.
type Spec struct {
	Parties []string       `json:"parties,omitzero"`
	Emails  map[int]string `json:"emails,omitzero"`
	// OnePair marks the names whose "&" is part of a queryValue, not a separator.
	OnePair Places `json:"onePair,omitzero"`

	CompleteWhen Condition       `json:"completeWhen,omitzero"`
	RejectWhen   Condition       `json:"rejectWhen,omitzero"`
	Approval     *tarry.Approval `json:"approval,omitzero"`
	SharedURL    bool            `json:"sharedUrl,omitzero"`
	Reveal       bool            `json:"reveal,omitzero"`
	Timezone     string          `json:"timezone,omitzero"`

	Notify *NotifySummary    `json:"notify,omitzero"`
	Labels map[string]string `json:"labels,omitzero"`

	indexOnce sync.Once
	byPair    map[pair][]int
}

// NotifySummary is what the rules and the API need of a notify target.
type NotifySummary struct {
	Origin string `json:"origin"`
	Lane   Lane   `json:"lane"`
	Each   bool   `json:"each,omitzero"`
}

// DecodeSpec reads the stored spec of a wait.
func DecodeSpec(raw []byte, state *State) (*Spec, error) {
	spec := new(Spec)
	if err := jsonio.Unmarshal(raw, spec); err != nil {
		return nil, errors.New("its settings are not readable")
	}
	if len(spec.Parties) != state.Expected {
		return nil, errors.New("its parties and its counts disagree")
	}
	return spec, nil
}

// BodyLimit is the most that one party may send. The shares are equal, so that
// none can use up another's room.
func (s *Spec) BodyLimit() int {
	return min(body.MaxBytes, maxAnswerBytes/max(len(s.Parties), 1))
}

// LocalTime writes an instant for people, in the wait's zone. Never is empty.
func (s *Spec) LocalTime(at Instant) string {
	if at == Never {
		return ""
	}
	zone, err := when.ParseZone(s.Timezone)
	if err != nil {
		zone = time.UTC
	}
	return at.Time().In(zone).Format("Mon 2 Jan 2006, 15:04 MST")
}

// TakesNo reports whether an answer can be a no.
func (s *Spec) TakesNo() bool { return s.Approval != nil || s.RejectWhen != nil }

// Judge says what a call amounts to. For an approval it also checks the
// answer, and puts its clean form in the call.
func (s *Spec) Judge(call *Call) (Vote, error) {
	switch {
	case s.Approval != nil:
		return judgeApproval(s.Approval, call)
	case s.RejectWhen != nil && s.RejectWhen.holds(call):
		return No, nil
	case !s.CompleteWhen.holds(call):
		return Abstain, nil
	default:
		return Yes, nil
	}
}
