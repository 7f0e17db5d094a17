package server_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

// model is the contract of a wait, written without the server's code.
type model struct {
	tarry.Wait // as created

	veto    bool
	status  tarry.Status
	due     time.Time
	votes   map[string]string
	bodies  map[string]string
	cleared bool
}

func (m *model) expire(now time.Time) {
	if m.status == tarry.StatusWaiting && !now.Before(m.due) {
		m.status = map[bool]tarry.Status{true: tarry.StatusTimeout, false: tarry.StatusComplete}[m.Mode == tarry.ModeWebhook]
	}
}

func (m *model) answer(party, vote, body string) (int, tarry.ReceiptStatus) {
	earlier := m.votes[party]
	switch {
	case earlier != "" && vote != "progress" && vote != earlier:
		return 409, ""
	case earlier != "":
		return 200, "duplicate"
	case m.status != tarry.StatusWaiting:
		return 410, ""
	case vote == "progress":
		return 200, "ignored"
	}
	m.votes[party], m.bodies[party] = vote, body
	count := map[string]int{}
	for _, vote := range m.votes {
		count[vote]++
	}
	switch {
	case count["approved"] == m.Quorum:
		m.status = tarry.StatusComplete
	case m.Expected-count["rejected"] < m.Quorum, m.veto && vote == "rejected":
		m.status = tarry.StatusRejected
	default:
		return 200, "accepted"
	}
	return 200, tarry.ReceiptStatus(m.status)
}

func (m *model) check(t *testing.T, got tarry.Wait) {
	t.Helper()
	pending, bodies := []string{}, map[string]string{}
	for _, party := range m.Pending {
		if m.votes[party] == "" {
			pending = append(pending, party)
		}
	}
	for party, call := range got.Calls {
		bodies[party] = string(call.Body)
	}
	testkit.Same(t, []any{got.Status, got.Pending, got.Received, bodies, got.DueAt.Time}, []any{m.status, pending, len(m.votes), m.bodies, m.due})
	if got.ResumedBy == "timer" && got.ResumedAt.Before(m.due) {
		t.Fatalf("it ended at %s, before %s", got.ResumedAt, m.due)
	}
}

// world drives one server with a clock that stands still between steps, so
// that deadlines are met to the millisecond.
type world struct {
	*testkit.Server
	t     *testing.T
	dice  *rand.Rand
	clock *atomic.Int64
	waits []*model
}

func (w *world) now() time.Time { return time.UnixMilli(w.clock.Load()).UTC() }

func (w *world) create() {
	length, parties := 1+w.dice.IntN(12), 1+w.dice.IntN(4)
	m := &model{status: tarry.StatusWaiting, due: w.now().Add(time.Duration(length) * time.Millisecond), votes: map[string]string{}, bodies: map[string]string{}}
	callbacks := fmt.Sprintf(`"timeout": "%dms", "callbacks": %s, "quorum": %d`, length, names(parties, "p%d"), 1+w.dice.IntN(parties))
	switch w.dice.IntN(6) {
	case 0:
		m.Wait = w.Create(`{"duration": "%dms"}`, length)
	case 1, 2:
		m.veto = w.dice.IntN(2) == 0
		m.Wait = w.Create(`{%s, "approval": {"title": "t", "veto": %t}}`, callbacks, m.veto)
	default:
		m.Wait = w.Create(`{%s, "completeWhen": {"body.decision": ["approved"]}, "rejectWhen": {"body.decision": ["rejected"]}}`, callbacks)
	}
	w.waits = append(w.waits[max(0, len(w.waits)-2):], m)
}

func (w *world) step(number int) {
	m := w.waits[w.dice.IntN(len(w.waits))]
	m.expire(w.now())
	path := "/v1/waits/" + m.ID
	expect := func(reply testkit.Reply, status int) testkit.Reply {
		w.t.Helper()
		if m.cleared {
			status = 404
		}
		return reply.Is(status)
	}
	unlessEnded := map[bool]int{true: 200, false: 409}
	switch roll := w.dice.IntN(100); {
	case roll < 15:
		w.create()
	case roll < 65 && m.Expected > 0:
		party, vote := m.Pending[w.dice.IntN(m.Expected)], []string{"approved", "approved", "rejected", "progress"}[w.dice.IntN(4)]
		if vote == "progress" && m.Title != "" {
			vote = "approved"
		}
		body := fmt.Sprintf(`{"decision":%q,"comment":"%d"}`, vote, number)
		status, receipt := m.answer(party, vote, body)
		if reply := expect(w.Answer(m.CallbackURLs[party], body), status); reply.Status == 200 {
			testkit.Same(w.t, reply.Receipt().Status, receipt)
		}
	case roll < 80:
		w.clock.Add(int64(1 + w.dice.IntN(2)))
		if w.dice.IntN(2) == 0 { // or else the timer loop may be late
			w.Advance(0)
		}
	case roll < 87:
		field, length := map[bool]string{true: "timeout", false: "duration"}[m.Expected > 0], 1+w.dice.IntN(8)
		expect(w.Call("PATCH", path, fmt.Sprintf(`{%q: "%dms"}`, field, length)), unlessEnded[m.status == tarry.StatusWaiting])
		if m.status == tarry.StatusWaiting {
			m.due = w.now().Add(time.Duration(length) * time.Millisecond)
		}
	case roll < 90:
		if m.status == tarry.StatusWaiting {
			m.status = tarry.StatusCancelled
		}
		expect(w.Call("POST", path+"/cancel", ""), unlessEnded[m.status == tarry.StatusCancelled])
	case roll < 92:
		if m.status == tarry.StatusWaiting {
			m.status = tarry.StatusCancelled
		}
		if reply := expect(w.Call("DELETE", path, ""), 200); !m.cleared {
			m.check(w.t, reply.Wait())
		}
		m.cleared = true
	case roll < 93 && w.dice.IntN(3) == 0:
		w.Restart()
	}
	if m.expire(w.now()); !m.cleared && w.dice.IntN(2) == 0 {
		m.check(w.t, w.Get(m.ID))
	}
}

func TestBothStoresAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testkit.EachStore(t, func(t *testing.T, postgresURL string) {
				w := &world{t: t, dice: rand.New(rand.NewPCG(seed, seed)), clock: new(atomic.Int64)}
				w.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
				w.Server = testkit.NewServer(t, testkit.OnPostgres(postgresURL), func(c *server.Config) { c.Clock = w.now })
				w.create()
				for number := range 800 {
					w.step(number)
				}
				w.clock.Add(1000)
				w.Advance(0)
				awaitTimer(w.Server, 0)
			})
		})
	}
}
