package courier

import (
	"net/http"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

func TestBackoffDoublesUpToTenMinutes(t *testing.T) {
	for attempts, least := range map[int]time.Duration{1: 100 * time.Millisecond, 2: 200 * time.Millisecond, 8: 12800 * time.Millisecond, 14: 8 * time.Minute, 5000: 8 * time.Minute} {
		seen := map[time.Duration]bool{}
		for range 50 {
			delay := backoff(attempts)
			if seen[delay] = true; delay < least || delay > least*5/4 {
				t.Fatalf("after %d attempts: %s", attempts, delay)
			}
		}
		if len(seen) == 1 {
			t.Errorf("no jitter after %d attempts", attempts)
		}
	}
}

func TestRetryAfterAndTheLastAttempt(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	first, hour := wait.At(start), wait.At(start.Add(time.Hour))
	for _, c := range []struct {
		now        wait.Instant
		retryAfter string
		want       wait.Instant
	}{
		{first, "120", first.Add(2 * time.Minute)},
		{first, "Tue, 01 Jan 2030 00:30:00 GMT", first.Add(30 * time.Minute)},
		{first, "18446744073709551615", hour},
		{hour - 1, "soon", hour},
		{hour, "", wait.Never},
	} {
		answer := &reply{status: http.StatusServiceUnavailable, header: http.Header{"Retry-After": {c.retryAfter}}}
		tried := &outcome{verdict: judgeResume(answer, start), retryFor: time.Hour}
		if got := nextAttempt(c.now, &store.Delivery{Attempts: 1, FirstAt: first}, tried); got != c.want {
			t.Errorf("Retry-After %q: %d, want %d", c.retryAfter, got, c.want)
		}
	}
}

func TestWhichRepliesStopANotification(t *testing.T) {
	for status, final := range map[int]bool{400: true, 401: true, 410: true, 422: true, 404: false, 408: false, 409: false, 425: false, 429: false, 301: false, 500: false} {
		if got := judgeNotify(&reply{status: status}, time.Time{}); got.final != final || got.failure == "" {
			t.Errorf("%d: %+v", status, got)
		}
	}
}
