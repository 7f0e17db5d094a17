package courier

import (
	"math/rand/v2"
	"time"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	firstRetryDelay   = 100 * time.Millisecond
	longestRetryDelay = 10 * time.Minute

	noticeRetryFor = 15 * time.Minute
	resumeRetryFor = 3 * 24 * time.Hour
)

// nextAttempt returns when to try a failed delivery again, and Never to give it up.
func nextAttempt(now wait.Instant, delivery *store.Delivery, tried *outcome) wait.Instant {
	// It counts from the first attempt, so that downtime and queues do not use it up.
	giveUpAt := delivery.FirstAt.Add(tried.retryFor)
	notBefore := now.Add(tried.retryAfter)
	if tried.final || now >= giveUpAt {
		return wait.Never
	}
	return min(max(now.Add(backoff(delivery.Attempts)), notBefore), giveUpAt)
}

// backoff doubles with each attempt. Its jitter keeps the deliveries that
// failed together from coming back together.
func backoff(attempts int) time.Duration {
	delay := min(firstRetryDelay<<min(attempts-1, 20), longestRetryDelay*4/5)
	return delay + rand.N(delay/4)
}
