package courier

import (
	"context"
	"errors"
	"io"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// sendStep makes one attempt at the request of an http step. One that is not
// idempotent is sent again only when it is certain to have had no effect.
func (c *Courier) sendStep(ctx context.Context, delivery *store.Delivery, lane *lane) (tried outcome, err error) {
	step, release, err := c.loadStep(ctx, delivery, lane)
	if err != nil {
		return tried, err
	}
	defer release()
	tried = outcome{retryFor: step.Target.RetryFor, wake: &flow.Wake{Path: step.Path, ID: step.ID}}
	switch {
	case delivery.Orphaned && !step.Idempotent:
		tried.verdict = unknownOutcome("the server stopped during the attempt")
		return tried, nil
	case delivery.Withdrawn:
		tried.failure = "its run withdrew it"
		return tried, nil
	}

	out, err := step.Prepare(c.values())
	if err != nil {
		tried.failure, tried.final = err.Error(), true
		return tried, nil
	}
	step.Target.Body = nil
	if !step.Idempotent {
		ctx = c.draining
	}
	var connected atomic.Bool
	timed, cancel := context.WithCancelCause(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	defer cancel(nil)
	request, err := c.newRequest(timed, out.Method, out.URL, out.Headers, out.Body)
	if err != nil {
		tried.failure, tried.final = "its URL is not valid", true
		return tried, nil
	}
	if request.GetBody = nil; len(out.Body) > 0 {
		request.Body, out.Body = &sentBody{out.Body, release}, nil
	}
	tried.to = out.Redactor.Text((&wait.Target{URL: out.URL}).Origin())
	attempt := &stepAttempt{
		Request: step, ctx: timed, lane: lane, redactor: out.Redactor,
		timeout: startCountdown(step.Timeout, func() { cancel(context.DeadlineExceeded) }),
	}
	defer attempt.timeout.Stop()
	transport := c.transport
	if !step.Idempotent {
		transport = c.freshTransport
	}
	response, err := transport.RoundTrip(request)
	release()
	switch {
	case err == nil:
		defer response.Body.Close()
		c.readStepReply(attempt, response, &tried)
	case connected.Load() && !step.Idempotent && ctx.Err() != nil:
		tried.verdict = unknownOutcome("the server stopped during the attempt")
	case connected.Load() && !step.Idempotent:
		tried.verdict = unknownOutcome(attempt.redactor.Text(describe(err)))
	case ctx.Err() != nil:
		return tried, ctx.Err()
	default:
		tried.failure = attempt.redactor.Text(describe(err))
	}
	return tried, nil
}

// sentBody lets go of its bytes, and of their room, once they are on the wire.
// The answer may take many minutes more.
type sentBody struct {
	rest    []byte
	release func()
}

func (b *sentBody) Read(into []byte) (int, error) {
	n := copy(into, b.rest)
	if b.rest = b.rest[n:]; len(b.rest) > 0 {
		return n, nil
	}
	b.rest = nil
	b.release()
	return n, io.EOF
}

func (*sentBody) Close() error { return nil }

func unknownOutcome(cause string) verdict {
	return verdict{final: true, failure: "outcome unknown: " + cause + "; the request may have taken effect, so it was not sent again (set idempotent: true if that is safe)"}
}

// loadStep also learns whether the request has been withdrawn since its lease.
func (c *Courier) loadStep(ctx context.Context, delivery *store.Delivery, lane *lane) (step *flow.Request, release func(), err error) {
	stored, err := c.Store.Request(ctx, delivery.ID, largeBodyBytes)
	if errors.Is(err, store.ErrNotFound) {
		err = errVoid
	}
	if err != nil {
		return nil, nil, err
	}
	if release, err = c.makeRoom(ctx, lane, stored.Bytes); err != nil {
		return nil, nil, err
	}
	if stored.Payload == nil {
		stored, err = c.Store.Request(ctx, delivery.ID, stored.Bytes)
	}
	if step = new(flow.Request); err == nil && jsonio.Unmarshal(stored.Payload, step) != nil {
		err = &store.DamagedError{ID: delivery.Owner, Cause: errors.New("one of its requests is not readable"), IsRun: true}
	}
	if delivery.Withdrawn = stored.Withdrawn; err != nil {
		release()
	}
	return step, release, err
}

// stepWake returns how a step's request ended, or nil if it is to be tried again.
func stepWake(tried *outcome, held *store.Delivery, retrying bool) *flow.Wake {
	wake := *tried.wake
	switch {
	case tried.failure == "":
		wake.Status = tarry.StatusComplete
	case held.Withdrawn && !tried.final: // it had no effect, or may safely be sent again
		wake.Status, wake.Reply = tarry.StatusCancelled, nil
	case retrying:
		return nil
	default:
		wake.Status, wake.Error = tarry.StatusFailed, tried.failure
	}
	return &wake
}
