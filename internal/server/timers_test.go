package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func TestDurationCompletesWithItsData(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const data = `{"z":8202522731445525542,"a":"\u0000<\ud800","n":1.10}`
		w := s.Create(`{"duration": "15 minutes", "data": %s}`, data)
		testkit.Same(t, w.Mode, tarry.ModeDuration)
		testkit.Same(t, w.DueAt.Sub(w.ParkedAt.Time), 15*time.Minute)
		testkit.Same(t, w.URLs, tarry.URLs{})

		s.Advance(14 * time.Minute)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
		s.Advance(time.Minute)
		awaitTimer(s, 0)
		got := s.Get(w.ID)
		testkit.Same(t, []string{string(got.Status), got.ResumedBy, string(got.Data)}, []string{"complete", "timer", data})
		testkit.Same(t, *got.WaitedMs, got.ResumedAt.Sub(got.ParkedAt.Time).Milliseconds())
		testkit.Same(t, s.Metric("tarry_timer_lateness_seconds_count"), 1)
	})
}

func TestTimersAreNeverEarlyOnTheDatabasesOwnClock(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		atOnce(40, func(i int) {
			length, started := time.Duration(i+1)*time.Millisecond, time.Now()
			w := s.Await(s.Create(`{"duration": "%s"}`, length).ID)
			if w.Status != tarry.StatusComplete || time.Since(started) < length || w.ResumedAt.Before(w.DueAt.Time) {
				t.Errorf("a wait of %s is %s after %s", length, w.Status, time.Since(started))
			}
		})
	}, func(c *server.Config) { c.Clock = nil })
}

func TestInstants(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		for _, past := range []string{"2020-02-29T10:00:00.000Z", "0001-01-01T00:00:00.000Z", "1970-01-01T00:00:00.000Z"} {
			w := s.Create(`{"until": %q}`, past)
			testkit.Same(t, []string{string(w.Status), s.Get(w.ID).DueAt.String()}, []string{"complete", past})
		}
		testkit.Same(t, s.Create(`{"timeout": "2020-01-01"}`).Status, tarry.StatusTimeout)

		year := s.Now().AddDate(1, 0, 0).Format("2006")
		w := s.Create(`{"until": "%s-07-01 09:00", "timezone": "Europe/Berlin"}`, year)
		testkit.Same(t, w.DueAt.String(), year+"-07-01T07:00:00.000Z")
		moved := s.Call("PATCH", "/v1/waits/"+w.ID, `{"until": "`+year+`-07-02 09:00"}`).Is(200).Wait()
		testkit.Same(t, moved.DueAt.String(), year+"-07-02T07:00:00.000Z")
	})
}

func TestLongWaitsNeverWrapRound(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		for length, want := range map[string]time.Duration{"2147483648ms": 2147483648 * time.Millisecond, "364d": 364 * 24 * time.Hour} {
			w := s.Get(s.Create(`{"duration": %q}`, length).ID)
			testkit.Same(t, w.Status, tarry.StatusWaiting)
			testkit.Same(t, w.DueAt.Sub(w.ParkedAt.Time), want)
		}
		s.Call("POST", "/v1/waits", `{"duration": "300000d"}`).Is(422, "10 years")

		usual, endless := s.Create(`{}`), s.Create(`{"timeout": "never"}`)
		testkit.Same(t, usual.DueAt.Sub(usual.ParkedAt.Time), 30*24*time.Hour)
		testkit.Same(t, endless.DueAt, nil)
		s.Advance(20 * 365 * 24 * time.Hour)
		awaitTimer(s, 1)
		testkit.Same(t, s.Get(endless.ID).Status, tarry.StatusWaiting)
	})
}

func TestAnAnswerOutlastsItsTimeout(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"timeout": "10m"}`)
		s.Advance(2 * time.Minute)
		s.Answer(w.CallbackURL, `{"ok":true}`).Is(200)
		s.Advance(13 * time.Minute)
		got := s.Get(w.ID)
		testkit.Same(t, []string{string(got.Status), got.ResumedBy, string(got.Calls["default"].Body)}, []string{"complete", "webhook", `{"ok":true}`})
	})
}

func TestTimeoutKeepsPartialResults(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["alice", "bob"], "timeout": "1h"}`)
		s.Answer(w.CallbackURLs["alice"], `1`).Is(200)
		s.Advance(time.Hour)
		s.Answer(w.CallbackURLs["bob"], `2`).Is(410, `"waitStatus":"timeout"`)
		testkit.Same(t, s.Answer(w.CallbackURLs["alice"], `3`).Receipt().Status, tarry.ReceiptDuplicate)

		got := s.Get(w.ID)
		testkit.Same(t, []string{string(got.Status), got.Message, string(got.Calls["alice"].Body)}, []string{"timeout", "Timed out with 1 of 2 callbacks.", "1"})
		testkit.Same(t, got.Pending, []string{"bob"})
	})
}

func TestMovedDeadlineHoldsAcrossARestart(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w, control := s.Create(`{"timeout": "3m"}`), s.Create(`{"timeout": "3m"}`)
		s.Call("PATCH", "/v1/waits/"+w.ID, `{"timeout": "10m"}`).Is(200)
		s.Restart()
		s.Advance(4 * time.Minute)
		awaitTimer(s, 1)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
		s.Call("PATCH", "/v1/waits/"+control.ID, `{"timeout": "1h"}`).Is(409, `"waitStatus":"timeout"`)

		s.Advance(6 * time.Minute)
		awaitTimer(s, 0)
		testkit.Same(t, eventTypes(s.History(w.ID)), []tarry.EventType{"parked", "moved", "ended"})
	})
}

func TestDeadlineMovesOnlyWithinItsMode(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		callback, timer := "/v1/waits/"+s.Create(`{}`).ID, "/v1/waits/"+s.Create(`{"duration": "1h"}`).ID
		s.Call("PATCH", callback, `{"duration": "1ms"}`).Is(422, "timeout")
		s.Call("PATCH", callback, `{"until": "2020-01-01"}`).Is(422, "timeout")
		s.Call("PATCH", timer, `{"timeout": "1h"}`).Is(422, "duration")
		s.Call("PATCH", timer, `{}`).Is(422, "changes nothing")
		s.Call("PATCH", timer, `{"duration": null}`).Is(422, "null")
		testkit.Same(t, s.Call("PATCH", callback, `{"timeout": "never"}`).Is(200).Wait().DueAt, nil)
		testkit.Same(t, s.Call("PATCH", callback, `{"timeout": "2020-01-01"}`).Is(200).Wait().Status, tarry.StatusTimeout)

		s.Call("PATCH", timer, `{"duration": "1ms"}`).Is(200)
		awaitTimer(s, 0)
	})
}

func TestHeartbeatsKeepABoundedHistory(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"timeout": "1m"}`)
		for range 120 {
			s.Advance(20 * time.Second)
			s.Call("PATCH", "/v1/waits/"+w.ID, `{"timeout": "1m"}`).Is(200)
		}
		history := s.History(w.ID)
		testkit.Same(t, len(history), 101)
		testkit.Same(t, history[100].DueAt, s.Get(w.ID).DueAt)
	})
}

func TestManyTimersAtOneInstantEndOnceEach(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		until := s.Now().Add(time.Hour).Format(time.RFC3339)
		inTurns(1200, 32, func(int) { s.Create(`{"until": %q}`, until) })
		s.Advance(time.Hour)
		awaitTimer(s, 0)
		s.Stop() // lets the counters catch up
		testkit.Same(t, strings.Count(s.Log(), `"msg":"a wait ended"`), 1200)
	})
}

func TestRetentionCountsFromTheEnd(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		long := s.Create(`{"timeout": "10m"}`)
		done := s.Create(`{"idempotencyKey": "k", "labels": {"a": "b"}, "completeWhen": {"body": 1}}`)
		s.Answer(done.CallbackURL, `0`).Is(200)
		s.Answer(done.CallbackURL, `1`).Is(200)
		s.Advance(5 * time.Minute)
		testkit.Eventually(t, "the ended wait is purged", func() bool { return s.Call("GET", "/v1/waits/"+done.ID, "").Status == 404 })
		s.Answer(done.CallbackURL, `1`).Is(404)
		testkit.Same(t, s.Get(long.ID).Status, tarry.StatusWaiting)

		var rows int
		err := s.SQL().QueryRow(`SELECT (SELECT count(*) FROM wait_details) + (SELECT count(*) FROM calls) + (SELECT count(*) FROM records) + (SELECT count(*) FROM wait_labels)`).Scan(&rows)
		testkit.Same(t, err, nil)
		testkit.Same(t, rows, 1)
		s.Create(`{"idempotencyKey": "k"}`)
	}, func(c *server.Config) { c.Retention = "1m" })
}

func TestOneDamagedRowHoldsUpNothingElse(t *testing.T) {
	for _, damage := range []string{`UPDATE waits SET mode = 99`, `UPDATE waits SET quorum = 7`} {
		t.Run(damage, func(t *testing.T) {
			testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
				damaged := s.Create(`{"duration": "1m"}`)
				_, err := s.SQL().Exec(damage)
				testkit.Same(t, err, nil)
				sound := s.Create(`{"duration": "2m"}`)
				s.Advance(3 * time.Minute)
				awaitTimer(s, 1)
				testkit.Same(t, s.Get(sound.ID).Status, tarry.StatusComplete)

				testkit.Eventually(t, "the damage is logged", func() bool { return strings.Contains(s.Log(), `"msg":"a stored wait is damaged","wait":"`+damaged.ID) })
				s.Call("GET", "/v1/waits/"+damaged.ID, "").Is(500, "damaged")
				s.Call("GET", "/v1/waits", "").Is(200, sound.ID, damaged.ID, "damaged")
				s.Call("DELETE", "/v1/waits/"+damaged.ID+"?force=true", "").Is(200, damaged.ID)
				testkit.Same(t, s.Metric("tarry_waits_waiting"), 0)
			})
		})
	}
}

func TestDamagedSettingsDoNotStopTheDeadline(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"timeout": "1m"}`)
		_, err := s.SQL().Exec(`UPDATE wait_details SET spec = $1`, []byte("{garbage"))
		testkit.Same(t, err, nil)
		s.Restart()
		s.Answer(w.CallbackURL, `1`).Is(500, "damaged")
		s.Advance(time.Minute)
		awaitTimer(s, 0)
	})
}

func TestARowThatCannotBeWrittenFailsOnlyItself(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		s := testkit.NewServer(t, testkit.OnPostgres(postgresURL))
		trap := `CREATE TRIGGER trap BEFORE UPDATE ON waits WHEN old.expected = 3 BEGIN SELECT RAISE(ABORT, 'stuck'); END`
		if postgresURL != "" {
			trap = `ALTER TABLE waits ADD CHECK (expected <> 3 OR version = 1)`
		}
		_, err := s.SQL().Exec(trap)
		testkit.Same(t, err, nil)
		stuck := s.Create(`{"callbacks": ["a", "b", "c"], "timeout": "1m"}`)
		for range 20 {
			s.Create(`{"duration": "1m"}`)
		}
		s.Advance(2 * time.Minute)
		awaitTimer(s, 1)
		testkit.Eventually(t, "it is set aside", func() bool { return strings.Contains(s.Log(), `will be tried again","wait":"`+stuck.ID) })
	})
}
