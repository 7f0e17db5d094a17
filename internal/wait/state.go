// Package wait holds the rules of a wait, as pure functions. It checks
// requests, decides what each event does, and words the result. It reads no
// clock and touches no store.
package wait

import (
	"errors"
	"math"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/when"
)

// IDPrefix starts the text of every wait's id.
const IDPrefix = "wait_"

// Instant is microseconds since 1970 on the database's clock.
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// At converts a time.
func At(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Time converts an Instant other than Never.
func (i Instant) Time() time.Time { return time.UnixMicro(int64(i)).UTC() }

// Add rounds up, so that a deadline is never early.
func (i Instant) Add(d time.Duration) Instant {
	return i + Instant((d+time.Microsecond-1)/time.Microsecond)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return i.Time().Sub(earlier.Time()) }

// Wire returns the instant as the API writes it, and nil for Never.
func (i Instant) Wire() *tarry.Time {
	if i == Never {
		return nil
	}
	return &tarry.Time{Time: i.Time()}
}

func dueAt(deadline when.Deadline, now Instant) Instant {
	switch {
	case deadline.Never:
		return Never
	case deadline.After > 0:
		return now.Add(deadline.After)
	default:
		return At(deadline.At)
	}
}

// State is the part of a wait that changes, with the few settings that the
// rules need. It holds no payloads or names, so it is small in any wait.
type State struct {
	ID       ids.ID
	Mode     tarry.Mode
	Status   tarry.Status
	Expected int
	Quorum   int
	Yes, No  Places
	Version  int // grows with each change
	Bytes    int // of everything stored with the wait, so that reads can be bounded

	ParkedAt Instant
	DueAt    Instant
	EndedAt  Instant // Never while waiting

	Resume tarry.ResumeStatus // empty without a target
	Extra
}

// Extra is the part of a State that most waits leave at zero.
type Extra struct {
	Veto     bool   `json:"veto,omitzero"`
	Notifies bool   `json:"notifies,omitzero"` // by webhook or mail
	Note     string `json:"note,omitzero"`     // why it was cancelled, or why a party was not reached
	Ignored  int    `json:"ignored,omitzero"`
	Moves    int    `json:"moves,omitzero"`

	ResumeOrigin string `json:"origin,omitzero"`
	ResumeDigest string `json:"digest,omitzero"` // tells the same target from another
	ResumeRound  int    `json:"round,omitzero"`  // only the latest round's delivery counts

	RemindEvery time.Duration `json:"remindEvery,omitzero"`
	RemindAt    Instant       `json:"remindAt,omitzero"` // zero when none is to come
	Reminders   int           `json:"reminders,omitzero"`

	HalfLost  Places `json:"halfLost,omitzero"` // one of a party's two channels gave up
	Reached   Places `json:"reached,omitzero"`  // though their first notice may yet be given up
	Unreached Places `json:"unreached,omitzero"`

	Run     ids.ID `json:"run,omitzero"`  // the run that owns the wait
	RunPath string `json:"path,omitzero"` // of its step there
}

// Received counts the answers, yes or no.
func (s *State) Received() int { return s.Yes.Len() + s.No.Len() }

// Answered reports whether a party has said yes or no.
func (s *State) Answered(place int) bool { return s.Yes.Has(place) || s.No.Has(place) }

// Overdue reports whether the deadline has passed on a wait that has not ended.
func (s *State) Overdue(now Instant) bool { return !s.Status.Ended() && now >= s.DueAt }

// WakeAt is when the wait next needs the timer.
func (s *State) WakeAt() Instant {
	switch {
	case s.Status.Ended():
		return Never
	case s.RemindAt != 0:
		return min(s.RemindAt, s.DueAt)
	default:
		return s.DueAt
	}
}

// ResumeOwed reports whether a receiver has yet to hear how the wait ended.
func (s *State) ResumeOwed() bool {
	return s.Resume == tarry.ResumeWaiting || s.Resume == tarry.ResumePending
}

// IdleSince is when retention starts to count, and Never while the wait must stay.
func (s *State) IdleSince() Instant {
	if s.ResumeOwed() || s.Run != 0 {
		return Never
	}
	return s.EndedAt
}

// Check finds a state that no rule could have made, as in a damaged row.
func (s *State) Check() error {
	switch {
	case s.Mode == "" || s.Status == "":
		return errors.New("its mode or status is unknown")
	case s.Status.Ended() != (s.EndedAt != Never):
		return errors.New("its status and its end disagree")
	case s.Quorum < 0 || s.Quorum > s.Expected || s.Received() > s.Expected || s.Expected > MaxParties:
		return errors.New("its counts disagree")
	case (s.Mode == tarry.ModeWebhook) != (s.Quorum > 0):
		return errors.New("its mode and its quorum disagree")
	}
	return nil
}
