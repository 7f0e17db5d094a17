package tarry

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
)

// transient is a failed attempt that is worth repeating.
type transient struct {
	error
	maybeApplied bool
	retryAfter   time.Duration
}

func (t *transient) Unwrap() error { return t.error }

func networkFailure(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	op, ok := errors.AsType[*net.OpError](err)
	neverConnected := ok && (op.Op == "dial" || op.Op == "proxyconnect")
	return &transient{error: err, maybeApplied: !neverConnected}
}

func statusFailure(err error, reply *http.Response) error {
	switch reply.StatusCode {
	case http.StatusTooManyRequests:
		return &transient{error: err, retryAfter: retryAfter(reply)}
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		// The server's own 503 may be a commit whose outcome it does not know.
		return &transient{error: err, maybeApplied: true, retryAfter: retryAfter(reply)}
	default:
		return err
	}
}

func retryAfter(reply *http.Response) time.Duration {
	value := reply.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if instant, err := http.ParseTime(value); err == nil {
		return max(time.Until(instant), 0)
	}
	return 0
}

// retry repeats attempt until it has a verdict or time runs out.
func (c *Client) retry(ctx context.Context, r request, attempt func() error) error {
	var (
		pauses       backoff
		giveUpAt     time.Time
		maybeApplied bool
	)
	for ctx.Err() == nil {
		err := attempt()
		failure, again := errors.AsType[*transient](err)
		if !again {
			if err != nil && maybeApplied && r.ifRepeated != nil {
				return r.ifRepeated(err)
			}
			return err
		}
		maybeApplied = maybeApplied || failure.maybeApplied
		if giveUpAt.IsZero() {
			giveUpAt = time.Now().Add(c.retryFor)
		}
		left := time.Until(giveUpAt)
		if left <= failure.retryAfter && ctx.Err() == nil {
			return &UnavailableError{Origin: c.origin, MaybeApplied: maybeApplied, Err: failure.error}
		}
		sleep(ctx, min(pauses.next(failure.retryAfter), left))
	}
	return &UnavailableError{Origin: c.origin, MaybeApplied: maybeApplied, Err: ctx.Err()}
}

// backoff makes pauses that double, with jitter, so that callers do not return in step.
type backoff struct{ ceiling time.Duration }

func (b *backoff) next(retryAfter time.Duration) time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstPause), maxPause)
	return max(b.ceiling/2, retryAfter) + rand.N(b.ceiling/2)
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
