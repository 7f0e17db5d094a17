//go:build unix

package faults

import (
	"maps"
	"net/http"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/tarry/tarry"
)

// state is a wait as the manual describes it. The model shares no code with the server.
type state struct {
	status tarry.Status // empty until it is created
	votes  [maxParties]vote
	reason string
	// A duration counts from some moment during its request, so the deadline is
	// a range until a view shows it.
	dueFrom, dueTo instant
}

type vote struct {
	mark string
	no   bool
}

// outcome is what a client is told, apart from the view.
type outcome struct {
	status   int
	receipt  tarry.ReceiptStatus
	received int
	endedAs  tarry.Status
}

// sight is a view of the wait, in an answer or a delivery.
type sight struct{ op }

// operations turns a wait's story into porcupine's terms. A change and the view
// in its answer are two operations, as the view may be read after the commit.
func (s *story) operations() (operations []porcupine.Operation) {
	for _, o := range s.ops {
		if o.Kind == read || o.Status == notSent || o.unknown() && s.explainsNothing(o) {
			continue
		}
		if o.unknown() {
			o.Return = never // and taking effect after everything else is the same as never doing so
		}
		operations = append(operations, porcupine.Operation{Input: o, Call: int64(o.Call), Return: int64(o.Return)})
	}
	for _, o := range s.views {
		operations = append(operations, porcupine.Operation{Input: sight{o}, Call: int64(o.Call), Return: int64(o.Return)})
	}
	return operations
}

// explainsNothing picks the requests of unknown outcome that can be taken to have
// had no effect, since each one that is kept doubles the search. Leaving one out
// could make a good history fail, but never a bad one pass.
func (s *story) explainsNothing(o op) bool {
	if o.Kind == create { // the first can do all that a later copy could
		return slices.ContainsFunc(s.ops, func(other op) bool {
			return other.Kind == create && (other.Status == http.StatusCreated || other.unknown() && other.Call < o.Call)
		})
	}
	return o.Mark != "" && slices.ContainsFunc(s.views, func(view op) bool {
		return view.Wait.Status.Ended() && view.Wait.Reason != o.Mark && marks(view.Wait)[o.Party] != o.Mark
	})
}

func (p plan) model() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{state{}} },
		Step: func(current, input, _ any) (possible []any) {
			if view, ok := input.(sight); ok {
				return p.see(current.(state), view.op)
			}
			return p.change(current.(state), input.(op))
		},
	}
	return model.ToModel()
}

func (p plan) change(current state, o op) (possible []any) {
	before := p.expiries(current, o)
	if current.status != tarry.StatusWaiting || o.Call < current.dueTo || o.Kind == create {
		before = append(before, current) // otherwise it began after the deadline, which decides
	}
	told := outcome{o.Status, o.Receipt.Status, o.Receipt.Received, o.Problem.WaitStatus}
	for _, s := range before {
		if next, expected := p.apply(s, o); o.unknown() || told == expected {
			possible = append(possible, next)
		}
	}
	return possible
}

// expiries is the state once the deadline has ended it, if that can be so before o returns.
func (p plan) expiries(s state, o op) []state {
	if s.status != tarry.StatusWaiting || s.dueFrom == never || o.Return < s.dueFrom {
		return nil
	}
	if s.status = tarry.StatusComplete; p.Mode == tarry.ModeWebhook {
		s.status = tarry.StatusTimeout
	}
	return []state{s}
}

func (p plan) apply(s state, o op) (state, outcome) {
	switch {
	case o.Kind == create && s.status == "":
		s.status = tarry.StatusWaiting
		return s.due(o), outcome{status: http.StatusCreated}
	case s.status == "":
		return s, outcome{status: http.StatusNotFound}
	case o.Kind == create, o.Kind == cancel && s.status == tarry.StatusCancelled:
	case o.Kind == answer:
		return p.answer(s, o)
	case s.status != tarry.StatusWaiting:
		return s, outcome{status: http.StatusConflict, endedAs: s.status}
	case o.Kind == cancel:
		s.status, s.reason = tarry.StatusCancelled, o.Mark
	case o.Kind == move:
		s = s.due(o)
	}
	return s, outcome{status: http.StatusOK}
}

func (s state) due(o op) state {
	switch d := o.Deadline; {
	case d.After != 0:
		s.dueFrom, s.dueTo = o.Call.add(d.After)-precision, o.Return.add(d.After)+precision
	case d.At != 0:
		s.dueFrom, s.dueTo = d.At, d.At
	default:
		s.dueFrom, s.dueTo = never, never
	}
	return s
}

func (s state) count() (yes, no int) {
	no = countOf(s.votes[:], func(v vote) bool { return v.no })
	return countOf(s.votes[:], func(v vote) bool { return v.mark != "" }) - no, no
}

func (p plan) answer(s state, o op) (state, outcome) {
	place := slices.Index(p.Parties, o.Party)
	receipt := tarry.ReceiptDuplicate
	switch earlier := s.votes[place]; {
	case earlier.mark != "" && earlier.no != o.No:
		return s, outcome{status: http.StatusConflict}
	case earlier.mark != "":
	case s.status != tarry.StatusWaiting:
		return s, outcome{status: http.StatusGone, endedAs: s.status}
	default:
		s.votes[place], receipt = vote{o.Mark, o.No}, tarry.ReceiptAccepted
		if yes, no := s.count(); yes >= p.Quorum {
			s.status, receipt = tarry.StatusComplete, tarry.ReceiptComplete
		} else if len(p.Parties)-no < p.Quorum || p.Veto && no > 0 {
			s.status, receipt = tarry.StatusRejected, tarry.ReceiptRejected
		}
	}
	yes, no := s.count()
	return s, outcome{status: http.StatusOK, receipt: receipt, received: yes + no}
}

// see allows an overdue wait to be shown as waiting: a timer may be late.
func (p plan) see(s state, o op) (possible []any) {
	w, voted, pending := o.Wait, map[string]string{}, []string{}
	for place, party := range p.Parties {
		if mark := s.votes[place].mark; mark != "" {
			voted[party] = mark
		} else {
			pending = append(pending, party)
		}
	}
	yes, no := s.count()
	if !maps.Equal(marks(w), voted) || !slices.Equal(w.Pending, pending) || w.Received != yes+no || w.Reason != s.reason ||
		p.Approval && (w.Approved == nil || *w.Approved != yes) {
		return nil
	}

	shownFrom, shownTo := never, never
	if w.DueAt != nil {
		shownFrom = instantOf(w.DueAt.Time)
		shownTo = shownFrom + precision - 1
	}
	if s.dueFrom, s.dueTo = max(s.dueFrom, shownFrom), min(s.dueTo, shownTo); s.dueFrom > s.dueTo {
		return nil
	}
	for _, next := range append(p.expiries(s, o), s) {
		if next.status == w.Status {
			possible = append(possible, next)
		}
	}
	return possible
}
