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
type AwaitOption func(*awaiting[Wait])

// OnProgress has AwaitWait call report about once a second, on the caller's
// goroutine: with the wait as it stands, without payloads, or with nil and the
// reason why the server cannot be read just now.
func OnProgress(report func(wait *Wait, outage error)) AwaitOption {
	return func(a *awaiting[Wait]) { a.report = report }
}

// AwaitRunOption changes what AwaitRun does.
type AwaitRunOption func(*awaiting[Run])

// OnRunProgress is OnProgress for AwaitRun. The run has its first steps.
func OnRunProgress(report func(run *Run, outage error)) AwaitRunOption {
	return func(a *awaiting[Run]) { a.report = report }
}

// awaitable is a Wait or a Run.
type awaitable interface{ ended() bool }

func (w Wait) ended() bool { return w.Status.Ended() }
func (r Run) ended() bool  { return r.Status.Ended() }

type awaiting[T awaitable] struct {
	client *Client
	report func(*T, error)
	seen   bool // the server has answered, so the URL is right
}

// AwaitWait blocks until the wait ends, and returns it whole. Every ending is a
// result, not an error: look at its Status. It carries on through restarts and
// outages of any length, until ctx is done; that does not cancel the wait.
func (c *Client) AwaitWait(ctx context.Context, id string, opts ...AwaitOption) (*Wait, error) {
	a := awaiting[Wait]{client: c}
	for _, opt := range opts {
		opt(&a)
	}
	// A short wait takes one request. A long one is not downloaded again and again.
	if a.report == nil {
		if wait, err := a.read(ctx, readRequest(id, Block(awaitBlock))); err != nil || wait.ended() {
			return wait, err
		}
	}
	if _, err := a.poll(ctx, readRequest(id, WithoutPayloads())); err != nil {
		return nil, err
	}
	return a.read(ctx, readRequest(id))
}

// AwaitRun is AwaitWait for a run. A failed run counts as ended.
func (c *Client) AwaitRun(ctx context.Context, id string, opts ...AwaitRunOption) (*Run, error) {
	a := awaiting[Run]{client: c}
	for _, opt := range opts {
		opt(&a)
	}
	return a.poll(ctx, runRequest(http.MethodGet, id, ""))
}

// poll repeats a read until it shows an ending. The first report comes at once.
func (a *awaiting[T]) poll(ctx context.Context, r request) (*T, error) {
	if a.report == nil {
		Block(awaitBlock)(&r)
	}
	for asked := (time.Time{}); ; {
		value, err := a.read(ctx, r)
		if err != nil || (*value).ended() {
			return value, err
		}
		if a.report != nil {
			a.report(value, nil)
			Block(progressBlock)(&r)
		}
		sleep(ctx, minPollGap-time.Since(asked))
		asked = time.Now()
	}
}

func (a *awaiting[T]) read(ctx context.Context, r request) (*T, error) {
	var pauses backoff
	for {
		value, err := callOnce[T](ctx, a.client, r)
		if err == nil {
			a.seen = true
			return value, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		var retryAfter time.Duration
		if failure, ok := errors.AsType[*transient](err); ok {
			err, retryAfter = failure.error, failure.retryAfter
		} else if _, foreign := errors.AsType[*ReplyError](err); !foreign || !a.seen {
			// A proxy whose server is away may say anything, even 404. Only Tarry's word is final.
			return nil, err
		}
		if a.report != nil {
			a.report(nil, err)
		}
		sleep(ctx, pauses.next(retryAfter))
	}
}
