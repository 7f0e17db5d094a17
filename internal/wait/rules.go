package wait

import (
	"net/http"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/when"
)

// Event is something that happens to a wait.
type Event interface{ apply(*Step) error }

// Step is what an event did: the next state, and what must be written with it.
type Step struct {
	State
	Now Instant

	Ended    bool                // it ended in this step
	Receipt  tarry.ReceiptStatus // for an Answer
	Call     *StoredCall         // an answer that was counted
	Record   *Record             // a line for the history
	Retarget []byte              // a new resume target to keep
	Messages []Message           // deliveries to queue
	Withdraw bool                // earlier deliveries that are still queued are void
	Reminds  bool                // so are earlier reminders
}

// Apply decides what an event does. The deadline goes first, so a late timer
// never lets a late event in. The step stands even when the event is refused.
func Apply(state State, event Event, now Instant) (Step, error) {
	step := Step{State: state, Now: now}
	step.expire()
	err := event.apply(&step)
	return step, err
}

// Park makes a new wait's first step.
func Park(id ids.ID, plan *Plan, now Instant) Step {
	step := Step{Now: now, State: State{
		ID: id, Mode: plan.Mode, Status: tarry.StatusWaiting, Version: 1, Bytes: plan.Bytes(),
		Expected: len(plan.Spec.Parties), Quorum: plan.Quorum,
		ParkedAt: now, DueAt: dueAt(plan.Deadline, now), EndedAt: Never,
		Extra: Extra{Veto: plan.Spec.Approval != nil && plan.Spec.Approval.Veto, Run: plan.Run, RunPath: plan.RunPath},
	}}
	if plan.Resume.Target != nil {
		step.Resume, step.ResumeOrigin, step.ResumeDigest = tarry.ResumeWaiting, plan.Resume.Origin(), plan.Resume.digest
	}
	step.expire()
	if !step.Ended {
		step.notify(plan.Spec)
		step.Notifies = len(step.Messages) > 0
		step.RemindEvery = plan.Remind
		step.planReminder()
	}
	return step
}

func (s *Step) expire() {
	switch {
	case !s.Overdue(s.Now):
	case s.Mode == tarry.ModeWebhook:
		s.end(tarry.StatusTimeout, "")
	default:
		s.end(tarry.StatusComplete, "")
	}
}

func (s *Step) end(status tarry.Status, note string) {
	s.Version++
	s.Status, s.EndedAt, s.Note, s.Ended = status, s.Now, note, true
	s.RemindAt, s.Withdraw = 0, s.Notifies
	if s.Resume != "" {
		s.sendResume()
	}
}

// tally ends the wait if its quorum is met or out of reach.
func (s *Step) tally() {
	canSayYes := s.Expected - s.No.Len()
	switch {
	case s.Yes.Len() >= s.Quorum:
		s.end(tarry.StatusComplete, "")
	case canSayYes < s.Quorum, s.Veto && s.No.Len() > 0:
		s.end(tarry.StatusRejected, "")
	case canSayYes-s.Unreached.Len() < s.Quorum:
		s.end(tarry.StatusFailed, s.Note)
	}
}

func (s *Step) tooLate(httpStatus int, consequence string) error {
	return problem.Ended(httpStatus, s.Status, "The wait has already ended as %s, so %s.", s.Status, consequence)
}

// Tick is the timer's event. It ends a wait that is overdue, and nothing else.
type Tick struct{}

func (Tick) apply(*Step) error { return nil }

// Vote is what a call amounts to.
type Vote int

// The votes.
const (
	Yes Vote = iota
	No
	Abstain // the call failed completeWhen
)

// Answer is a call to a party's URL.
type Answer struct {
	Place int
	Vote  Vote
	Call  []byte // as Call.Encode writes it
}

func (a Answer) apply(s *Step) error {
	switch {
	case a.Place >= s.Expected:
		return ErrNoSuchURL
	case a.Vote == Yes && s.No.Has(a.Place), a.Vote == No && s.Yes.Has(a.Place):
		return problem.New(http.StatusConflict, "This party has already given the opposite answer, and the first answer stands.")
	case s.Answered(a.Place):
		s.Receipt = tarry.ReceiptDuplicate
		return nil
	case s.Status.Ended():
		return s.tooLate(http.StatusGone, "this answer was not counted")
	}

	s.Version++
	s.Unreached = s.Unreached.Without(a.Place)
	switch a.Vote {
	case Abstain:
		s.Ignored++
		s.reach(a.Place)
		s.Receipt, s.Record = tarry.ReceiptIgnored, ignoredRecord(s, a)
		return nil
	case Yes:
		s.Yes = s.Yes.With(a.Place)
	case No:
		s.No = s.No.With(a.Place)
	}
	s.Bytes += len(a.Call)
	s.Call = &StoredCall{Place: a.Place, Version: s.Version, At: s.Now, JSON: a.Call}
	s.tally()
	switch s.Status {
	case tarry.StatusWaiting:
		s.Receipt = tarry.ReceiptAccepted
	case tarry.StatusComplete:
		s.Receipt = tarry.ReceiptComplete
	default:
		s.Receipt = tarry.ReceiptRejected
	}
	return nil
}

// ErrNoSuchURL is the one answer to a forged, cleared or purged token.
var ErrNoSuchURL = problem.New(http.StatusNotFound, "This callback URL is not known. It may be mistyped or cut short, or its wait was cleared.")

// Cancel ends a wait on its owner's word.
type Cancel struct{ Reason string }

func (c Cancel) apply(s *Step) error {
	switch s.Status {
	case tarry.StatusWaiting:
		s.end(tarry.StatusCancelled, c.Reason)
	case tarry.StatusCancelled:
	default:
		return s.tooLate(http.StatusConflict, "it cannot be cancelled")
	}
	return nil
}

// Update moves the deadline, sets the resume target, or does both or neither.
type Update struct {
	Mode     tarry.Mode // the mode whose field set Deadline; empty to leave it
	Deadline when.Deadline
	Resume   ResumeTarget // zero to leave it
}

var deadlineFields = map[tarry.Mode]string{tarry.ModeWebhook: "timeout", tarry.ModeDuration: "duration", tarry.ModeTimestamp: "until"}

func (u Update) apply(s *Step) error {
	switch {
	case u.Resume.Target != nil && s.Run != 0:
		return s.ownedByRun("its result goes to that run")
	case u.Mode == "":
	case u.Mode != s.Mode:
		return problem.Invalid(deadlineFields[u.Mode], "does not apply to a wait of mode %s; move its deadline with %q", s.Mode, deadlineFields[s.Mode])
	case s.Status.Ended():
		return s.tooLate(http.StatusConflict, "its deadline cannot move")
	}
	if u.Resume.Target != nil && u.Resume.digest != s.ResumeDigest {
		s.retarget(u.Resume)
	}
	if u.Mode != "" {
		s.Version++
		s.Moves++
		s.DueAt = dueAt(u.Deadline, s.Now)
		s.Record = movedRecord(s)
		s.expire()
	}
	return nil
}

// Clear readies a wait to be erased: it has ended, and owes nothing.
type Clear struct{ Force bool }

func (c Clear) apply(s *Step) error {
	switch {
	case c.Force:
	case s.Run != 0:
		return s.ownedByRun("cancel the run, or clear the wait with force=true")
	case s.ResumeOwed():
		return problem.New(http.StatusConflict, "The wait's result is still owed to its resume target. Cancel the wait and let the result arrive, or clear it with force=true.")
	}
	if !s.Status.Ended() {
		s.end(tarry.StatusCancelled, "cleared")
	}
	if s.ResumeOwed() {
		s.Version++
		s.Resume, s.Messages, s.Withdraw = tarry.ResumeFailed, nil, true
	}
	return nil
}

func (s *Step) ownedByRun(advice string) error {
	return problem.New(http.StatusConflict, "The wait belongs to %s: %s.", s.Run.Text(RunPrefix), advice)
}

// RunPrefix starts the text of every run's id.
const RunPrefix = "run_"

// NotFound is the answer for a wait that is not in the store.
func NotFound(idText string) error {
	return problem.New(http.StatusNotFound, "There is no wait %s. It may have been cleared, or purged after its retention.", problem.Quote(idText))
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
