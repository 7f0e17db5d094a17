package tarry

import (
	"context"
	"errors"
	"net/http"
	"time"
)

const (
	// awaitBlock is shorter than the idle timeouts of common proxies.
	awaitBlock    = 25 * time.Second
	progressBlock = time.Second
	// minPollGap keeps a stopping server, which answers at once, from being hammered.
	minPollGap = 250 * time.Millisecond
)

// AwaitOption changes what AwaitWait does.
type AwaitOption func(*awaiting)

// OnProgress has AwaitWait call report about once a second, on the caller's
// goroutine: with the wait as it stands, without payloads, or with nil and the
// reason why the server cannot be read just now.
func OnProgress(report func(wait *Wait, outage error)) AwaitOption {
	return func(a *awaiting) { a.report = report }
}

type awaiting struct {
	client *Client
	report func(*Wait, error)
	seen   bool // the server has answered, so the URL is right
}

// AwaitWait blocks until the wait ends, and returns it whole. Every ending is a
// result, not an error: look at its Status. It carries on through restarts and
// outages of any length, until ctx is done; that does not cancel the wait.
func (c *Client) AwaitWait(ctx context.Context, id string, opts ...AwaitOption) (*Wait, error) {
	a := awaiting{client: c}
	for _, opt := range opts {
		opt(&a)
	}
	// A short wait takes one request. A long one is not downloaded again and again.
	first, block := Block(awaitBlock), awaitBlock
	if a.report != nil {
		first, block = WithoutPayloads(), progressBlock
	}
	wait, err := a.read(ctx, readRequest(id, first))
	if err == nil && wait.Status.Ended() && a.report == nil {
		return wait, nil
	}
	for asked := (time.Time{}); err == nil && !wait.Status.Ended(); {
		a.tell(wait, nil)
		sleep(ctx, minPollGap-time.Since(asked))
		asked = time.Now()
		wait, err = a.read(ctx, readRequest(id, Block(block), WithoutPayloads()))
	}
	if err != nil {
		return nil, err
	}
	return a.read(ctx, readRequest(id))
}

func (a *awaiting) read(ctx context.Context, r request) (*Wait, error) {
	var pauses backoff
	for {
		wait, err := callOnce[Wait](ctx, a.client, r)
		switch {
		case err == nil && wait.Status != "":
			a.seen = true
			return wait, nil
		case err == nil:
			// Someone else's JSON has no status, which must not pass for an ending.
			err = &ReplyError{Origin: a.client.origin, Status: http.StatusOK}
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		var retryAfter time.Duration
		if failure, ok := errors.AsType[*transient](err); ok {
			err, retryAfter = failure.error, failure.retryAfter
		} else if _, foreign := errors.AsType[*ReplyError](err); !foreign || !a.seen {
			// A proxy whose server is away may say anything, even 404. Only Tarry's word is final.
			return nil, err
		}
		a.tell(nil, err)
		sleep(ctx, pauses.next(retryAfter))
	}
}

func (a *awaiting) tell(wait *Wait, outage error) {
	if a.report != nil {
		a.report(wait, outage)
	}
}
