//go:build unix

package faults

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
)

// corruption makes the good history of one wait or run tell of a bug.
type corruption struct {
	name   string
	breaks []rule
	apply  func(h *history, final *op) (applies bool)
}

func onOp(matches func(op) bool, change func(o, final *op)) func(*history, *op) bool {
	return func(h *history, final *op) bool {
		i := slices.IndexFunc(h.Ops, matches)
		if i >= 0 {
			change(&h.Ops[i], final)
		}
		return i >= 0
	}
}

func onEnding(status tarry.Status, change func(*tarry.Wait)) func(*history, *op) bool {
	return onOp(func(o op) bool { return o.Final && o.Wait != nil && o.Wait.Status == status && o.Wait.DueAt != nil },
		func(o, _ *op) { change(o.Wait) })
}

func onRun(change func(*tarry.Run)) func(*history, *op) bool {
	return onOp(func(o op) bool {
		return o.Final && o.Run != nil && !strings.Contains(string(o.Run.Output), outcomeUnknown)
	},
		func(o, _ *op) { change(o.Run) })
}

// onArrival adds a changed copy of an arrival.
func onArrival(kind arrivalKind, change func(*arrival)) func(*history, *op) bool {
	return func(h *history, _ *op) bool {
		i := slices.IndexFunc(h.Arrivals, func(a arrival) bool { return a.Kind == kind })
		if i >= 0 {
			again := h.Arrivals[i]
			change(&again)
			h.Arrivals = append(h.Arrivals, again)
		}
		return i >= 0
	}
}

func without(kind arrivalKind) func(*history, *op) bool {
	return func(h *history, final *op) bool {
		before := len(h.Arrivals)
		h.Arrivals = slices.DeleteFunc(h.Arrivals, func(a arrival) bool { return a.Kind == kind })
		return len(h.Arrivals) < before && (final.Run == nil || strings.Contains(string(final.Run.Output), encode(paid)))
	}
}

func is(kind opKind, status int) func(op) bool {
	return func(o op) bool { return o.Kind == kind && o.Status == status }
}

func shifted(t *tarry.Time, by time.Duration) *tarry.Time { return &tarry.Time{Time: t.Add(by)} }

var corruptions = []corruption{
	{"a wait vanishes", []rule{lost}, onOp(is(create, http.StatusCreated), func(_, final *op) { final.Status, final.Wait = http.StatusNotFound, nil })},
	{"a run vanishes", []rule{lost}, onOp(is(startRun, http.StatusCreated), func(_, final *op) { final.Status, final.Run = http.StatusNotFound, nil })},
	{"its data vanishes", []rule{lost}, onEnding(tarry.StatusComplete, func(w *tarry.Wait) { w.Data = nil })},
	{"a counted call vanishes", []rule{lost, notLinearizable}, onOp(op.counted, func(o, final *op) { delete(final.Wait.Calls, o.Party) })},
	{"a cancel is undone", []rule{lost, twoEndings, notLinearizable}, onOp(is(cancel, http.StatusOK), func(_, final *op) { final.Wait.Status = tarry.StatusTimeout })},
	{"a move is ignored", []rule{notLinearizable}, func(h *history, final *op) bool {
		return countOf(h.Ops, func(o op) bool { return o.Kind == move }) == 1 &&
			onOp(is(move, http.StatusOK), func(o, _ *op) { o.Deadline = deadline{After: time.Hour} })(h, final)
	}},
	{"a call that nobody sent is counted", []rule{notLinearizable}, onOp(op.counted, func(o, _ *op) { o.Status = notSent })},
	{"a refused call is acknowledged", []rule{lost, notLinearizable}, onOp(is(answer, http.StatusGone), func(o, _ *op) {
		o.Status, o.Problem, o.Receipt = http.StatusOK, tarry.Problem{}, tarry.Receipt{Status: tarry.ReceiptAccepted, Received: 1}
	})},
	{"a no completes a wait", []rule{notLinearizable}, onOp(func(o op) bool { return o.Receipt.Status == tarry.ReceiptComplete }, func(o, _ *op) { o.No = true })},
	{"a read is stale", []rule{twoEndings, notLinearizable}, func(h *history, final *op) bool {
		return onOp(func(o op) bool { return o.Wait != nil && !o.Wait.Status.Ended() }, func(o, _ *op) {
			h.Ops = append(h.Ops, op{Key: o.Key, Kind: read, Status: http.StatusOK, Wait: o.Wait, Call: final.Return + 1, Return: final.Return + 2})
		})(h, final)
	}},
	{"two answers end a wait", []rule{twoEndings, notLinearizable}, func(h *history, final *op) bool {
		return onOp(func(o op) bool { return o.Receipt.Status == tarry.ReceiptComplete }, func(o, _ *op) { h.Ops = append(h.Ops, *o) })(h, final)
	}},
	{"a key makes a second wait", []rule{twoForOneKey}, onOp(is(create, http.StatusOK), func(o, _ *op) { o.Wait.ID += "2" })},
	{"a key makes a second run", []rule{twoForOneKey}, onRun(func(run *tarry.Run) { run.ID += "2" })},
	{"a timeout is a millisecond early", []rule{early}, onEnding(tarry.StatusTimeout, func(w *tarry.Wait) { w.ResumedAt = shifted(w.DueAt, -time.Millisecond) })},
	{"a cancel is a millisecond late", []rule{late}, onEnding(tarry.StatusCancelled, func(w *tarry.Wait) { w.ResumedAt = shifted(w.DueAt, time.Millisecond) })},
	{"a call is a millisecond late", []rule{late}, func(h *history, final *op) bool {
		unmoved := countOf(h.Ops, func(o op) bool { return o.Kind == move }) == 0
		return unmoved && onEnding(tarry.StatusRejected, func(w *tarry.Wait) {
			for party, call := range w.Calls {
				call.ReceivedAt = *shifted(w.DueAt, time.Millisecond)
				w.Calls[party] = call
			}
		})(h, final)
	}},
	{"a stamp is an hour behind", []rule{wrongClock}, onEnding(tarry.StatusComplete, func(w *tarry.Wait) { w.ParkedAt = *shifted(&w.ParkedAt, -time.Hour) })},
	{"an answer is a 500", []rule{strangeAnswer}, onOp(op.counted, func(o, _ *op) { o.Status = http.StatusInternalServerError })},
	{"a wait never ends", []rule{stuck}, onEnding(tarry.StatusTimeout, func(w *tarry.Wait) { w.Status = tarry.StatusWaiting })},
	{"a run never ends", []rule{stuck}, onRun(func(run *tarry.Run) { run.Status = tarry.RunWaiting })},
	{"a delivery is left over", []rule{stuck}, func(h *history, _ *op) bool {
		h.Leftovers = map[string]float64{"tarry_deliveries_pending": 1}
		return true
	}},
	{"a result never arrives", []rule{undelivered}, without(result)},
	{"a result comes with another id", []rule{unlikeCopies}, onArrival(result, func(a *arrival) { a.ID += "2" })},
	{"a result comes with another body", []rule{unlikeCopies}, onArrival(result, func(a *arrival) { a.Body += " " })},
	{"a notification comes with another id", []rule{unlikeCopies}, onArrival(notification, func(a *arrival) { a.ID += "2" })},
	{"two parties' notifications have one id", []rule{sharedID}, onArrival(notification, func(a *arrival) { a.Part += "2" })},
	{"a payment is sent twice", []rule{paidTwice}, onArrival(payment, func(*arrival) {})},
	{"a payment is reported but not sent", []rule{wrongOutput}, without(payment)},
	{"a run passes a wait that nobody answered", []rule{wrongOutput}, without(job)},
	{"a finished step runs again", []rule{wrongOutput}, onRun(func(run *tarry.Run) {
		run.Output = json.RawMessage(encode(object{"nonce": "another", "charges": []string{paid, paid}}))
	})},
}

func testCorruptionsAreCaught(t *testing.T, good history) {
	var excerpts []string // as JSON, so that each corruption gets a deep copy
	for _, s := range good.stories() {
		excerpts = append(excerpts, encode(history{Plans: map[string]plan{s.key: s.plan}, Ops: s.ops, Arrivals: s.arrivals}))
	}
	for _, c := range corruptions {
		t.Run(c.name, func(t *testing.T) {
			for _, excerpt := range excerpts {
				var h history
				must(t, json.Unmarshal([]byte(excerpt), &h))
				if !c.apply(&h, &h.Ops[slices.IndexFunc(h.Ops, func(o op) bool { return o.Final && o.acknowledged() })]) {
					continue
				}
				found := check(h)
				for _, expected := range c.breaks {
					if !breaks(found, expected) {
						t.Errorf("the checker missed that %s; it found %v", expected, found)
					}
				}
				return
			}
			t.Fatal("the history has nothing to corrupt in this way")
		})
	}
}
