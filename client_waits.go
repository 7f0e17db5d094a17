package tarry

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

const waitsPath = "/v1/waits"

func waitRequest(method, id, action string) request {
	return request{method: method, path: waitsPath + "/" + segment(id) + action, query: url.Values{}}
}

// ReadOption changes what GetWait or GetRun asks for.
type ReadOption func(*request)

// Block makes a read answer as soon as the wait or run ends, or else after
// limit (up to 5 minutes) with it as it stands.
func Block(limit time.Duration) ReadOption {
	return func(r *request) {
		if limit = limit.Truncate(time.Millisecond); limit > 0 {
			r.query.Set("block", limit.String())
			r.slowBy = limit
		}
	}
}

// WithoutPayloads leaves out a wait's Calls and Data, and all but the first 100 of Pending.
func WithoutPayloads() ReadOption {
	return func(r *request) { r.query.Set("payloads", "false") }
}

// GetWait reads a wait.
func (c *Client) GetWait(ctx context.Context, id string, opts ...ReadOption) (*Wait, error) {
	return call[Wait](ctx, c, readRequest(id, opts...))
}

func readRequest(id string, opts ...ReadOption) request {
	return waitRequest(http.MethodGet, id, "").with(opts)
}

func (r request) with(opts []ReadOption) request {
	for _, opt := range opts {
		opt(&r)
	}
	return r
}

// WaitURLs returns the callback URLs that the wait was created with.
func (c *Client) WaitURLs(ctx context.Context, id string) (*URLs, error) {
	return call[URLs](ctx, c, waitRequest(http.MethodGet, id, "/urls"))
}

// WaitHistory returns what happened to a wait, oldest first.
func (c *Client) WaitHistory(ctx context.Context, id string) (*History, error) {
	return call[History](ctx, c, waitRequest(http.MethodGet, id, "/history"))
}

// UpdateWait moves a wait's deadline, sets where its result goes, or both. A
// duration counts from the attempt that succeeds.
func (c *Client) UpdateWait(ctx context.Context, id string, update Update) (*Wait, error) {
	return callWith[Wait](ctx, c, waitRequest(http.MethodPatch, id, ""), update)
}

// CancelWait ends a wait as cancelled, with an optional reason. It succeeds on
// a wait that is already cancelled. Any other ending is a 409 with WaitStatus.
func (c *Client) CancelWait(ctx context.Context, id, reason string) (*Wait, error) {
	return callWith[Wait](ctx, c, waitRequest(http.MethodPost, id, "/cancel"), CancelRequest{Reason: reason})
}

// CancelWaits cancels every wait that has all of the labels, and counts them.
// The count leaves out those ended by an attempt whose answer was lost.
func (c *Client) CancelWaits(ctx context.Context, labels map[string]string, reason string) (int, error) {
	return c.cancelMatching(ctx, waitsPath, labels, reason)
}

func (c *Client) cancelMatching(ctx context.Context, path string, labels map[string]string, reason string) (int, error) {
	r := request{method: http.MethodPost, path: path + "/cancel"}
	result, err := callWith[Cancelled](ctx, c, r, CancelMatchingRequest{Labels: labels, Reason: reason})
	if err != nil {
		return 0, err
	}
	return result.Cancelled, nil
}

// ClearWait erases a wait, frees its idempotency key and returns its last
// state. If a retry finds the wait gone, the error is [ErrStateLost]. A wait
// whose result is still owed to its resume target is a 409.
func (c *Client) ClearWait(ctx context.Context, id string) (*Wait, error) {
	return call[Wait](ctx, c, clearRequest(id))
}

// ForceClearWait is ClearWait that also drops a result that is still owed.
func (c *Client) ForceClearWait(ctx context.Context, id string) (*Wait, error) {
	r := clearRequest(id)
	r.query.Set("force", "true")
	return call[Wait](ctx, c, r)
}

func clearRequest(id string) request {
	r := waitRequest(http.MethodDelete, id, "")
	r.ifRepeated = stateLostIfGone
	return r
}

func stateLostIfGone(refusal error) error {
	if IsStatus(refusal, http.StatusNotFound) {
		return ErrStateLost
	}
	return refusal
}

// Redeliver sends an ended wait's result to its resume target again. Like every
// delivery, it arrives at least once.
func (c *Client) Redeliver(ctx context.Context, id string) (*Wait, error) {
	return call[Wait](ctx, c, waitRequest(http.MethodPost, id, "/redeliver"))
}
