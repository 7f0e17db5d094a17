package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func (o *operator) comesToSay(path, phrase string) {
	o.T.Helper()
	testkit.Eventually(o.T, "the page says "+phrase, func() bool { return strings.Contains(o.get(path).Is(200).Body, phrase) })
}

func TestRemindersHideNothingThatIsDue(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		receiver := testkit.NewReceiver(t)
		for range 101 {
			o.Create(`{"remind": "1h", "notify": {"url": %q}}`, receiver.URL)
		}
		o.get("").Is(200, "Nothing is due", `#due">0<`)
		timer := o.Create(`{"duration": "2h"}`)
		o.get("").Is(200, "due-"+timer.ID, `#due">1<`)

		// Only their place in the timers' index matters.
		_, err := o.SQL().Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
			INSERT INTO waits (id, version, bytes, resume, status, due_at, wake_at, mode, expected, quorum, parked_at)
			SELECT i, version, bytes, resume, status, due_at, wake_at, mode, expected, quorum, parked_at
			FROM n, (SELECT * FROM waits ORDER BY wake_at LIMIT 1) reminding`)
		testkit.Same(t, err, nil)
		lacks(o.get("").Is(200, "Too many reminders", `#due">0&#43;<`), "Nothing is due")
	}, testkit.StillClock)
}

func TestAPartyNotReachedNeedsAttentionWhileTheWaitGoesOn(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		receiver := testkit.NewReceiver(t)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
			if strings.Contains(string(got.Body), `"name":"lost"`) {
				w.WriteHeader(http.StatusBadRequest)
			}
		})
		o.Create(`{}`)
		var waits []tarry.Wait
		for range 4 {
			w := o.Create(`{"callbacks": ["ann", "bob", "lost"], "quorum": 2, "approval": {"title": "Pay?"}, "notify": {"url": %q}}`, receiver.URL)
			o.comesToSay("", "unreached-"+w.ID)
			waits = append(waits, w)
		}
		o.get("").Is(200, "Could not reach lost: Pay?", "(lost not reached)", "More waits with a party not reached")
		testkit.Same(t, len(listed(o.get("waits?notify=failed").Is(200, "(lost not reached)"))), 4)

		o.Answer(waits[0].CallbackURLs["lost"], `{"decision": "approved"}`).Is(200)
		o.Answer(waits[1].CallbackURLs["ann"], `{"decision": "approved"}`).Is(200)
		o.act("waits/" + waits[2].ID + "/cancel")
		o.act("waits/"+waits[3].ID+"/clear", "force", "on")
		testkit.Same(t, listed(o.get("waits?notify=failed")), []string{waits[1].ID})
		o.Answer(waits[1].CallbackURLs["bob"], `{"decision": "approved"}`).Is(200)
		lacks(o.get(""), "Could not reach", "not reached")
	})
}

func TestFailingHostsAreRankedAndTheRestCounted(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		fail := func() string {
			down := testkit.NewReceiver(t)
			down.Reply(503, "", "Retry-After", "600")
			w := o.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, down.URL)
			o.comesToSay("waits/"+w.ID, "Attempt 1 ")
			return down.URL
		}
		var want []string
		for attempts := 2; attempts <= 3; attempts++ {
			want = append(want, fail())
			o.Advance(20 * time.Minute)
			for i := range want {
				o.comesToSay("", fmt.Sprint(attempts-i, " attempts so far"))
			}
		}
		for range 6 {
			fail()
		}
		hosts := matches(o.get("").Is(200, "And 2 more failing hosts"), `A delivery to (\S+) keeps failing`)
		testkit.Same(t, len(hosts), 6)
		testkit.Same(t, hosts[:2], want)
	}, testkit.StillClock)
}
