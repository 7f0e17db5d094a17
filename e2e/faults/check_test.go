//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/tarry/tarry"
)

// rule is a way in which a promise can be broken.
type rule string

const (
	notLinearizable rule = "no order of the requests explains their answers"
	undecided       rule = "porcupine ran out of time"
	strangeAnswer   rule = "an answer is not in the contract"
	lost            rule = "something acknowledged was lost"
	twoForOneKey    rule = "one key made two"
	twoEndings      rule = "a wait ended twice"
	early           rule = "a wait ended before its deadline"
	late            rule = "a request took effect after the deadline"
	wrongClock      rule = "a time is not the database's"
	undelivered     rule = "a result was not delivered"
	unlikeCopies    rule = "the copies of a delivery differ"
	sharedID        rule = "two deliveries have one id"
	stuck           rule = "work never ended"
	paidTwice       rule = "a POST was sent twice"
	wrongOutput     rule = "a run's output is not what happened"
)

const outcomeUnknown = "outcome unknown"

type violation struct {
	rule   rule
	detail string
}

// story is the part of a history that concerns one wait or run.
type story struct {
	key      string
	plan     plan
	ops      []op
	views    []op // those that show the wait, and its results as they were delivered
	arrivals []arrival
	found    []violation
}

func (h *history) stories() []*story {
	byKey := map[string]*story{}
	of := func(key string) *story {
		if byKey[key] == nil {
			byKey[key] = &story{key: key, plan: h.Plans[key]}
		}
		return byKey[key]
	}
	for _, o := range h.Ops {
		of(o.Key).ops = append(of(o.Key).ops, o)
	}
	for _, a := range h.Arrivals {
		of(a.Key).arrivals = append(of(a.Key).arrivals, a)
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *story) int { return strings.Compare(a.key, b.key) })
}

// check returns the promises that a history breaks. Only stuck and undelivered
// need it to be finished.
func check(h history) (found []violation) {
	users := map[string]string{} // of each delivery id
	for _, s := range h.stories() {
		for _, a := range s.arrivals {
			if user := a.Key + " " + a.name(); a.ID == "" || !sameAsFirst(users, a.ID, user) {
				s.report(sharedID, "%q is on %s and on %s", a.ID, users[a.ID], user)
			}
		}
		found = append(found, s.check()...)
	}
	for gauge, value := range h.Leftovers {
		if value != 0 {
			found = append(found, violation{stuck, fmt.Sprint(gauge, " is ", value)})
		}
	}
	return found
}

func (a arrival) name() string { return string(a.Kind) + " " + a.Part }

func sameAsFirst(first map[string]string, key, value string) bool {
	if _, seen := first[key]; !seen {
		first[key] = value
	}
	return first[key] == value
}

func (s *story) report(broken rule, format string, args ...any) {
	if slices.ContainsFunc(s.found, func(v violation) bool { return v.rule == broken }) {
		return
	}
	lines := []string{s.key + ": " + fmt.Sprintf(format, args...)}
	for _, o := range s.ops {
		lines = append(lines, o.String())
	}
	s.found = append(s.found, violation{broken, strings.Join(lines, "\n\t")})
}

func (s *story) check() []violation {
	s.checkAnswers()
	s.checkCopies()
	if s.plan.Mode == "" {
		s.checkRun()
		return s.found
	}
	s.gatherViews()
	s.checkNothingLost()
	s.checkOneEnding()
	for _, view := range s.views {
		s.checkTimes(view)
	}
	s.checkWaitFinished()
	switch porcupine.CheckOperationsTimeout(s.plan.model(), s.operations(), patience) {
	case porcupine.Illegal:
		s.report(notLinearizable, "%+v", s.plan)
	case porcupine.Unknown:
		s.report(undecided, "%+v", s.plan)
	}
	return s.found
}

func (s *story) checkAnswers() {
	ids, created := map[string]string{}, 0
	for _, o := range s.ops {
		switch o.Status {
		case http.StatusCreated:
			created++
		case http.StatusNotFound: // nothing is cleared, and each id and URL came from the server
			s.report(lost, "%v", o)
		case noAnswer, notSent, http.StatusOK, http.StatusServiceUnavailable:
		default:
			if refusable := o.Kind == answer || o.Kind == move || o.Kind == cancel; !refusable || o.Status != http.StatusConflict && o.Status != http.StatusGone {
				s.report(strangeAnswer, "%v: %s", o, o.Problem.Detail)
			}
		}
		if created > 1 || o.Wait != nil && !sameAsFirst(ids, s.key, o.Wait.ID) || o.Run != nil && !sameAsFirst(ids, s.key, o.Run.ID) {
			s.report(twoForOneKey, "%v", o)
		}
	}
}

func (s *story) checkCopies() {
	copies := map[string]string{}
	for _, a := range s.arrivals {
		_, again := copies[a.name()]
		if again && a.Kind == payment {
			s.report(paidTwice, "item %s", a.Part)
		}
		content := a.ID + " " + a.Body
		if a.Kind == notification || a.Kind == job {
			content = a.ID // their links begin with the address of the node that sends them
		}
		if !sameAsFirst(copies, a.name(), content) {
			s.report(unlikeCopies, "%s, and then %s", copies[a.name()], content)
		}
	}
}

func (s *story) gatherViews() {
	for _, o := range s.ops {
		if o.Wait != nil {
			s.views = append(s.views, o)
		}
	}
	for _, a := range s.arrivals {
		if a.Kind != result {
			continue
		}
		view := op{Kind: read, Node: "receiver", Call: s.ops[0].Call, Return: a.At, Status: http.StatusOK}
		if json.Unmarshal([]byte(a.Body), &view.Wait) != nil || !view.Wait.Status.Ended() {
			s.report(strangeAnswer, "the result is %s", a.Body)
		} else {
			s.views = append(s.views, view)
		}
	}
}

func (s *story) checkNothingLost() {
	for _, view := range s.views {
		if string(view.Wait.Data) != encode(s.key) {
			s.report(lost, "its data is %s in %v", view.Wait.Data, view)
		}
		calls := marks(view.Wait)
		for _, o := range s.ops {
			if o.Return >= view.Call && !view.Wait.Status.Ended() {
				continue
			}
			if o.counted() && calls[o.Party] != o.Mark || o.Kind == cancel && o.acknowledged() && view.Wait.Status != tarry.StatusCancelled {
				s.report(lost, "%v is not in %v", o, view)
			}
		}
	}
}

func (s *story) checkOneEnding() {
	if n := countOf(s.ops, func(o op) bool { return o.counted() && o.Receipt.Status != tarry.ReceiptAccepted }); n > 1 {
		s.report(twoEndings, "%d answers were told that they ended it", n)
	}
	ending := func(w *tarry.Wait) string { return fmt.Sprint(w.Status, w.ResumedAt, w.DueAt, w.Reason, marks(w)) }
	for _, ended := range s.views {
		for _, other := range s.views {
			if ended.Wait.Status.Ended() && (other.Wait.Status.Ended() || other.Call > ended.Return) && ending(other.Wait) != ending(ended.Wait) {
				s.report(twoEndings, "%s, and %s", ending(ended.Wait), ending(other.Wait))
			}
		}
	}
}

// checkTimes holds the server's stamps against each other, and against this machine's clock.
func (s *story) checkTimes(view op) {
	w, due := view.Wait, never
	if w.DueAt != nil {
		due = instantOf(w.DueAt.Time)
	}
	// A move into the past leaves earlier calls standing. The model judges those.
	backdated := slices.ContainsFunc(s.ops, func(o op) bool { return o.Kind == move && o.Deadline.At == due && (o.unknown() || o.Return > due) })
	stamps := []tarry.Time{w.ParkedAt}
	for party, call := range w.Calls {
		if stamps = append(stamps, call.ReceivedAt); instantOf(call.ReceivedAt.Time) > due && !backdated {
			s.report(late, "%s was counted at %v in %v", party, call.ReceivedAt, view)
		}
	}
	if w.ResumedAt != nil {
		stamps = append(stamps, *w.ResumedAt)
		ended := instantOf(w.ResumedAt.Time)
		byTimer := w.Status == tarry.StatusTimeout || w.Status == tarry.StatusComplete && s.plan.Mode != tarry.ModeWebhook
		if byTimer && min(ended, view.Return) < due {
			s.report(early, "at %v in %v", w.ResumedAt, view)
		} else if !byTimer && ended > due {
			s.report(late, "it ended at %v in %v", w.ResumedAt, view)
		}
	}
	began := slices.MinFunc(s.ops, func(a, b op) int { return int(a.Call - b.Call) }).Call
	for _, stamp := range stamps {
		if at := instantOf(stamp.Time); at < began-precision || at > view.Return {
			s.report(wrongClock, "%v in %v", stamp, view)
		}
	}
}

func (s *story) final() op {
	for _, o := range s.ops {
		if o.Final && o.acknowledged() {
			return o
		}
	}
	return op{}
}

func (s *story) checkWaitFinished() {
	w := s.final().Wait
	if w == nil || !w.Status.Ended() {
		s.report(stuck, "the wait has not ended")
		return
	}
	arrived := slices.ContainsFunc(s.arrivals, func(a arrival) bool { return a.Kind == result && a.Accepted })
	if s.plan.Resume && (!arrived || w.Resume == nil || w.Resume.Status != tarry.ResumeDelivered) {
		s.report(undelivered, "arrived: %v; the server says %+v", arrived, w.Resume)
	}
}

func (s *story) checkRun() {
	run := s.final().Run
	if run == nil || !run.Status.Ended() {
		s.report(stuck, "the run has not ended: %s", encode(run))
		return
	}
	var output struct {
		Nonce   string
		Charges []string
	}
	if run.Status != tarry.RunComplete || json.Unmarshal(run.Output, &output) != nil || len(output.Charges) != itemsPerOrder {
		s.report(wrongOutput, "%s", encode(run))
	}
	for item, charge := range output.Charges {
		find := func(kind arrivalKind) int {
			return slices.IndexFunc(s.arrivals, func(a arrival) bool { return a.Kind == kind && a.Part == fmt.Sprint(item) })
		}
		switch bank := find(payment); {
		case find(job) < 0:
			s.report(wrongOutput, "item %d passed its wait, and nobody was asked", item)
		case bank >= 0 && s.arrivals[bank].Body != encode(output.Nonce):
			s.report(wrongOutput, "item %d was paid with %s, and the run has %s", item, s.arrivals[bank].Body, output.Nonce)
		case !strings.HasPrefix(charge, outcomeUnknown) && (charge != paid || bank < 0):
			s.report(wrongOutput, "item %d is %q; the bank got it: %v", item, charge, bank >= 0)
		}
	}
}

func breaks(found []violation, broken rule) bool {
	return slices.ContainsFunc(found, func(v violation) bool { return v.rule == broken })
}
