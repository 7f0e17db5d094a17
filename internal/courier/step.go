package courier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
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
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	timed, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), step.Timeout)
	defer cancel()
	request, err := c.newRequest(timed, out.Method, out.URL, out.Headers, out.Body)
	if err != nil {
		tried.failure, tried.final = "its URL is not valid", true
		return tried, nil
	}
	transport := c.transport
	if !step.Idempotent {
		transport = c.freshTransport
	}
	response, err := transport.RoundTrip(request)
	release()
	switch {
	case err == nil:
		defer response.Body.Close()
		c.readStepReply(timed, lane, response, step, out.Redactor, &tried)
	case connected.Load() && !step.Idempotent && ctx.Err() != nil:
		tried.verdict = unknownOutcome("the server stopped during the attempt")
	case connected.Load() && !step.Idempotent:
		tried.verdict = unknownOutcome(out.Redactor.Text(describe(err)))
	case ctx.Err() != nil:
		return tried, ctx.Err()
	default:
		tried.failure = out.Redactor.Text(describe(err))
	}
	return tried, nil
}

func unknownOutcome(cause string) verdict {
	return verdict{final: true, failure: "outcome unknown: " + cause + "; the request may have taken effect, so it was not sent again (set idempotent: true if that is safe)"}
}

func (c *Courier) loadStep(ctx context.Context, delivery *store.Delivery, lane *lane) (step *flow.Request, release func(), err error) {
	size, raw, err := c.Store.RequestBytes(ctx, delivery.ID, largeBodyBytes)
	if errors.Is(err, store.ErrNotFound) {
		err = errVoid
	}
	if err != nil {
		return nil, nil, err
	}
	if release, err = c.makeRoom(ctx, lane, size); err != nil {
		return nil, nil, err
	}
	if raw == nil {
		_, raw, err = c.Store.RequestBytes(ctx, delivery.ID, size)
	}
	if step = new(flow.Request); err == nil && jsonio.Unmarshal(raw, step) != nil {
		err = &store.DamagedError{ID: delivery.Owner, Cause: errors.New("one of its requests is not readable"), IsRun: true}
	}
	if err != nil {
		release()
	}
	return step, release, err
}

func (c *Courier) readStepReply(ctx context.Context, lane *lane, response *http.Response, step *flow.Request, redactor *expr.Redactor, tried *outcome) {
	status := response.StatusCode
	tried.verdict = judgeNotify(&reply{status: status, header: response.Header}, time.Now())
	if !step.Idempotent && tried.failure != "" && status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		tried.final = true
	}
	kept := &flow.Reply{Status: status, Headers: map[string]string{}}
	for name, values := range response.Header {
		kept.Headers[strings.ToLower(name)] = redactor.Text(strings.Join(values, ", "))
	}
	tried.wake.Reply = kept

	var raw bytes.Buffer
	_, err := io.CopyN(&raw, response.Body, largeBodyBytes)
	if err == nil { // there is more, and it needs room until it is on disk
		if tried.release, err = c.makeRoom(ctx, lane, body.MaxBytes); err == nil {
			_, err = io.CopyN(&raw, response.Body, body.MaxBytes+1-largeBodyBytes)
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		decoded := decodeReply(response.Header.Get("Content-Type"), redactor.Body(raw.Bytes()))
		kept.Body, kept.Base64 = redactor.Body(decoded.JSON), decoded.Base64 // again, for an echo in another charset
	case tried.failure != "":
	case err == nil:
		tried.failure, tried.final = fmt.Sprintf("the receiver answered %d, but its reply is larger than %d MiB", status, body.MaxBytes>>20), true
	default:
		tried.failure, tried.final = fmt.Sprintf("the receiver answered %d, but its reply broke off: %s", status, redactor.Text(describe(err))), !step.Idempotent
	}
}

// decodeReply never refuses: the request has had its effect, whatever the label says.
func decodeReply(contentType string, raw []byte) body.Decoded {
	for _, label := range []string{contentType, "text/plain"} {
		if decoded, err := body.Decode(label, raw); err == nil {
			return decoded
		}
	}
	return body.Decoded{JSON: jsonio.Marshal(raw), Base64: true}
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
