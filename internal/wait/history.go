package wait

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

// How many of the latest records each stream keeps.
const (
	keptIgnored  = 10
	keptMoves    = 100
	keptAttempts = 100 // of each delivery

	maxIgnoredBodyBytes = 4 << 10
)

// The streams that are not a delivery's id.
const (
	ignoredStream ids.ID = iota + 1
	movedStream
)

// Record is a line of history that the state and the calls do not imply. Each
// stream is a ring of slots, so a heartbeat cannot grow a wait without bound.
type Record struct {
	Stream  ids.ID
	Slot    int
	Version int
	At      Instant
	Detail  []byte
}

type recordDetail struct {
	Place   int             `json:"place,omitzero"`
	Body    json.RawMessage `json:"body,omitzero"`
	DueAt   Instant         `json:"dueAt,omitzero"`
	Attempt *tarry.Attempt  `json:"attempt,omitzero"`
}

func ignoredRecord(s *Step, answer Answer) *Record {
	detail := recordDetail{Place: answer.Place}
	if len(answer.Call) <= 4*maxIgnoredBodyBytes {
		if body := callBody(answer.Call); len(body) <= maxIgnoredBodyBytes {
			detail.Body = body
		}
	}
	return &Record{ignoredStream, s.Ignored % keptIgnored, s.Version, s.Now, jsonio.Marshal(detail)}
}

func movedRecord(s *Step) *Record {
	return &Record{movedStream, s.Moves % keptMoves, s.Version, s.Now, jsonio.Marshal(recordDetail{Place: Everyone, DueAt: s.DueAt})}
}

// AttemptRecord records one try at a delivery.
func AttemptRecord(s *State, now Instant, delivery ids.ID, message Message, attempt tarry.Attempt) Record {
	attempt.Kind, attempt.Reminder = string(message.Channel), message.Channel != ByResume && message.Round > 0
	return Record{delivery, attempt.Number % keptAttempts, s.Version, now, jsonio.Marshal(recordDetail{Place: message.Place, Attempt: &attempt})}
}

// History puts all that happened to a wait in order.
func History(s *Summary, calls []StoredCall, records []Record) tarry.History {
	type line struct {
		at      Instant
		version int
		event   tarry.Event
	}
	lines := make([]line, 0, len(calls)+len(records)+2)
	add := func(at Instant, version int, event tarry.Event) {
		event.At = *at.Wire()
		lines = append(lines, line{at, version, event})
	}

	add(s.ParkedAt, 0, tarry.Event{Type: tarry.EventParked, Message: "Parked."})
	for _, call := range calls {
		verb := "answered"
		if s.No.Has(call.Place) {
			verb = "said no"
		} else if s.Spec.TakesNo() {
			verb = "said yes"
		}
		party := s.Spec.Parties[call.Place]
		add(call.At, call.Version, tarry.Event{Type: tarry.EventCall, Party: party, Message: party + " " + verb + "."})
	}
	for _, record := range records {
		var detail recordDetail
		if jsonio.Unmarshal(record.Detail, &detail) == nil {
			add(record.At, record.Version, detail.event(record.Stream, s.Spec))
		}
	}
	if s.Status.Ended() {
		add(s.EndedAt, s.Version+1, tarry.Event{Type: tarry.EventEnded, Status: s.Status, Message: s.Message()})
	}

	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Or(cmp.Compare(a.at, b.at), a.version-b.version) })
	history := tarry.History{Items: make([]tarry.Event, len(lines))}
	for i := range lines {
		history.Items[i] = lines[i].event
	}
	return history
}

func (d *recordDetail) event(stream ids.ID, spec *Spec) (event tarry.Event) {
	if d.Place >= 0 && d.Place < len(spec.Parties) {
		event.Party = spec.Parties[d.Place]
	}
	switch {
	case stream == ignoredStream:
		event.Type, event.Body = tarry.EventIgnored, d.Body
		event.Message = "A call from " + event.Party + " did not fit completeWhen, and was ignored."
	case d.Attempt != nil:
		event.Type, event.Delivery = tarry.EventDelivery, d.Attempt
		event.Message = attemptMessage(d.Attempt)
	case d.DueAt == Never:
		event.Type, event.Message = tarry.EventMoved, "The deadline was removed."
	default:
		event.Type, event.DueAt = tarry.EventMoved, d.DueAt.Wire()
		event.Message = "The deadline moved to " + event.DueAt.String() + "."
	}
	return event
}

// The results of an attempt.
const (
	Delivered = "delivered"
	Retry     = "retry"
	Failed    = "failed"
	Dropped   = "dropped"
)

func attemptMessage(attempt *tarry.Attempt) string {
	what := map[Channel]string{ByResume: "The result", ByNotify: "The notification", ByMail: "The mail"}[Channel(attempt.Kind)]
	if attempt.Reminder {
		what = "A reminder"
	}
	switch attempt.Result {
	case Delivered:
		return what + " was delivered."
	case Dropped:
		return fmt.Sprintf("%s was not delivered, and is no longer needed: %s", what, attempt.Error)
	case Retry:
		return fmt.Sprintf("%s was not delivered, and will be tried again: %s", what, attempt.Error)
	default:
		return fmt.Sprintf("%s was given up after %s: %s", what, plural(attempt.Number, "attempt"), attempt.Error)
	}
}
