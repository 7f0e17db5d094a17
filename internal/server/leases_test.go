package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// It rolls back every other transaction that writes to the outbox, as if it had
// lost to another node. The count is a sequence, which a rollback does not undo.
const loseEveryFirstTry = `
CREATE SEQUENCE tries;
CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF current_setting('test.counted', true) IS DISTINCT FROM 'yes' THEN
		PERFORM set_config('test.counted', 'yes', true);
		IF nextval('tries') % 2 = 1 THEN RAISE serialization_failure; END IF;
	END IF;
	RETURN NULL;
END $$;
CREATE TRIGGER lose AFTER INSERT OR UPDATE OR DELETE ON deliveries EXECUTE FUNCTION lose()`

func TestABatchThatIsRolledBackAndRetriedSendsEachAttemptOnce(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t, testkit.OnPostgres(testkit.PostgresURL(t)), testkit.StillClock), testkit.NewReceiver(t)
	_, err := s.SQL().Exec(loseEveryFirstTry)
	testkit.Same(t, err, nil)

	// A first attempt is leased as it is queued, and a second by a claim. There are
	// more waits than a host has senders, so senders that were not given back would show.
	waits := make([]tarry.Wait, 40)
	receiver.Reply(503, "")
	for i := range waits {
		waits[i] = s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, receiver.URL)
		awaitAttempts(s, waits[i].ID, 1)
	}
	receiver.Reply(200, "")
	s.Advance(time.Second) // less than a lease, so one that was lost is never made up for
	awaitEmptyOutbox(s)
	for _, w := range waits {
		var got []any
		for _, attempt := range awaitAttempts(s, w.ID, 2) {
			got = append(got, attempt.Delivery.Number, attempt.Delivery.Result)
		}
		testkit.Same(t, got, []any{1, "retry", 2, "delivered"})
	}
	s.Stop()
	testkit.Same(t, len(receiver.All()), 2*len(waits))
}

func TestAnAttemptWhoseLeaseHasPassedOnDecidesNothing(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver, takenOver := testkit.NewReceiver(t), make(chan struct{})
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request, _ testkit.Received) {
			<-takenOver
			w.WriteHeader(http.StatusGone)
		})
		w := s.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, receiver.URL)
		receiver.Next()
		_, err := s.SQL().Exec(`UPDATE deliveries SET attempts = attempts + 1`) // as another node's claim does
		close(takenOver)
		testkit.Same(t, err, nil)
		testkit.Same(t, awaitAttempts(s, w.ID, 1)[0].Delivery.Result, "retry")
		testkit.Same(t, s.Get(w.ID).Resume.Status, tarry.ResumePending)

		receiver.Reply(200, "")
		s.Advance(time.Minute) // that node never reports back
		awaitResume(s, w.ID, tarry.ResumeDelivered)
		testkit.Same(t, []int{len(receiver.All()), awaitAttempts(s, w.ID, 2)[1].Delivery.Number}, []int{2, 3})
	}, testkit.StillClock)
}
