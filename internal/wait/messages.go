package wait

import (
	"fmt"
	"hash/fnv"
	"net/http"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/problem"
)

// MaxReminders is how often one wait reminds at most.
const MaxReminders = 100

// Channel is the way and purpose of a Message.
type Channel string

// The channels.
const (
	ByResume Channel = "resume"
	ByNotify Channel = "notify"
	ByMail   Channel = "mail"
	// ByRequest is the request of a run's http step, which no wait owes.
	ByRequest Channel = "request"
)

// Everyone is the place of a Message that is not for one party.
const Everyone = -1

// Lane stands for a receiving host. Each has its own share of senders.
type Lane int64

// MailLane is the lane of the server's SMTP relay.
const MailLane Lane = 1

// LaneOf returns the lane of an origin.
func LaneOf(origin string) Lane {
	hash := fnv.New64a()
	hash.Write([]byte(origin))
	return MailLane + 1 + Lane(hash.Sum64()>>24) // 40 bits are enough, and small on disk
}

// Message is a delivery that a wait owes. Its content is made when it is sent,
// so the outbox holds no callback URL.
type Message struct {
	Channel Channel
	Lane    Lane
	Place   int
	Round   int // which reminder, from 0 for the first notice, or which resume
}

// Owes reports whether a queued message should still be sent.
func (s *State) Owes(m Message) bool {
	if m.Channel == ByResume {
		return s.Resume == tarry.ResumePending && m.Round == s.ResumeRound
	}
	stale := m.Round > 0 && m.Round < s.Reminders
	return !s.Status.Ended() && !stale && (m.Place == Everyone || !s.Answered(m.Place))
}

func (s *Step) sendResume() {
	s.Withdraw = s.Withdraw || s.Resume == tarry.ResumePending
	s.Resume = tarry.ResumePending
	s.ResumeRound++
	s.Messages = []Message{{Channel: ByResume, Lane: LaneOf(s.ResumeOrigin), Place: Everyone, Round: s.ResumeRound}}
}

func (s *Step) retarget(target ResumeTarget) {
	s.Version++
	s.Bytes += len(target.JSON)
	s.Retarget, s.ResumeOrigin, s.ResumeDigest = target.JSON, target.Origin(), target.digest
	if s.Status.Ended() {
		s.sendResume()
	} else {
		s.Resume = tarry.ResumeWaiting
	}
}

// notify queues a message on each channel for those who have not answered.
func (s *Step) notify(spec *Spec) {
	if spec.Notify != nil && !spec.Notify.Each {
		s.Messages = append(s.Messages, Message{ByNotify, spec.Notify.Lane, Everyone, s.Reminders})
	}
	for place := range s.pending() {
		if spec.Notify != nil && spec.Notify.Each {
			s.Messages = append(s.Messages, Message{ByNotify, spec.Notify.Lane, place, s.Reminders})
		}
		if spec.Emails[place] != "" {
			s.Messages = append(s.Messages, Message{ByMail, MailLane, place, s.Reminders})
		}
	}
}

// planReminder counts from now, so reminders missed in downtime become one.
func (s *Step) planReminder() {
	s.RemindAt = 0
	if s.RemindEvery > 0 && s.Reminders < MaxReminders {
		s.RemindAt = s.Now.Add(s.RemindEvery)
	}
}

// Remind is the timer's event for a wait whose reminder may be due.
type Remind struct{ Spec *Spec }

func (r Remind) apply(s *Step) error {
	if s.RemindAt == 0 || s.Now < s.RemindAt {
		return nil
	}
	s.Version++
	s.Reminds = s.Reminders > 0
	s.Reminders++
	s.notify(r.Spec)
	s.planReminder()
	return nil
}

// Redeliver sends an ended wait's result again.
type Redeliver struct{}

func (Redeliver) apply(s *Step) error {
	switch {
	case s.Resume == "":
		return problem.New(http.StatusConflict, "The wait has no resume target. Set \"resume\" with PATCH /v1/waits/{id}, which delivers the result at once.")
	case !s.Status.Ended():
		return problem.New(http.StatusConflict, "The wait has not ended, so there is no result to deliver yet.")
	case !s.Ended:
		s.Version++
		s.sendResume()
	}
	return nil
}

// Settle is the end of a delivery: it arrived, or was given up.
type Settle struct {
	Message
	Spec    *Spec
	Failure string // empty when it arrived
}

func (e Settle) apply(s *Step) error {
	switch {
	case !s.Owes(e.Message):
	case e.Channel == ByResume:
		s.Version++
		s.Resume = tarry.ResumeDelivered
		if e.Failure != "" {
			s.Resume = tarry.ResumeFailed
		}
	case e.Failure == "":
		if e.Round > 0 { // a first notice that arrives is never given up
			e.eachParty(s, s.reach)
		}
	case e.Round == 0 && s.Mode == tarry.ModeWebhook:
		s.Version++
		e.eachParty(s, func(place int) {
			hasTwoChannels := e.Spec.Notify != nil && e.Spec.Emails[place] != ""
			switch {
			case s.Reached.Has(place):
			case hasTwoChannels && !s.HalfLost.Has(place):
				s.HalfLost = s.HalfLost.With(place)
			default:
				s.Unreached = s.Unreached.With(place)
			}
		})
		who := "the parties"
		if e.Place != Everyone {
			who = problem.Quote(e.Spec.Parties[e.Place])
		}
		s.Note = fmt.Sprintf("Could not reach %s by %s: %s", who, e.Channel, e.Failure)
		s.tally()
	}
	return nil
}

// reach notes proof that a party has its URL.
func (s *Step) reach(place int) {
	if s.Notifies && !s.Reached.Has(place) {
		s.Version++
		s.Reached, s.Unreached = s.Reached.With(place), s.Unreached.Without(place)
	}
}

func (e Settle) eachParty(s *Step, do func(place int)) {
	if e.Place != Everyone {
		do(e.Place)
		return
	}
	for place := range s.pending() {
		do(place)
	}
}
