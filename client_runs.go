package tarry

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

const (
	runsPath          = "/v1/runs"
	fallbackKeyHeader = "Idempotency-Key"
)

func runPath(id string) string { return runsPath + "/" + segment(id) }

func runRequest(method, id, action string) request {
	return request{method: method, path: runPath(id) + action, query: url.Values{}}
}

// StartOption changes what StartRun does.
type StartOption func(*request)

// WithFallbackKey sets the run's key for the case that neither the request nor
// the flow's file gives one. The default is a NewIdempotencyKey for each call.
func WithFallbackKey(key string) StartOption {
	return func(r *request) { r.header[fallbackKeyHeader] = key }
}

// StartRun starts a run of a flow's newest version. Steps that are already
// parked have their callback URLs.
//
// Its key is the request's, or else the file's, or else a fallback, so retries
// make only one run. isNew is false when the key had started the run before,
// if only in an attempt whose answer was lost.
func (c *Client) StartRun(ctx context.Context, flow string, req RunRequest, opts ...StartOption) (run *Run, isNew bool, err error) {
	r := flowRequest(http.MethodPost, flow, "/runs")
	// In the body, this key would replace the file's.
	r.header, r.created = map[string]string{fallbackKeyHeader: NewIdempotencyKey()}, &isNew
	for _, opt := range opts {
		opt(&r)
	}
	run, err = callWith[Run](ctx, c, r, req)
	return run, isNew, err
}

// DryRunFlow steps a stored flow to its end. Nothing is stored or sent.
func (c *Client) DryRunFlow(ctx context.Context, flow string, req RunRequest) (*Run, error) {
	r := flowRequest(http.MethodPost, flow, "/runs")
	r.query.Set("dryRun", "true")
	return callWith[Run](ctx, c, r, req)
}

// WithValues makes GetRun add each step's Input and Output.
func WithValues() ReadOption {
	return func(r *request) { r.query.Set("values", "true") }
}

// GetRun reads a run with its first 1,000 steps. NextSteps is the Cursor of the rest.
func (c *Client) GetRun(ctx context.Context, id string, opts ...ReadOption) (*Run, error) {
	return call[Run](ctx, c, runRequest(http.MethodGet, id, "").with(opts))
}

// RunFilter selects the runs that fit all of its fields. The zero value selects all.
type RunFilter struct {
	Flow           string
	Status         RunStatus
	Labels         map[string]string
	IdempotencyKey string

	Limit  int    // the size of a page, up to 1,000; the default is 50
	Cursor string // the Next of the page before
}

func (f RunFilter) request() request {
	filters := map[string]string{"flow": f.Flow, "status": string(f.Status), "idempotencyKey": f.IdempotencyKey}
	return listRequest(runsPath, Paging{f.Limit, f.Cursor}, filters, f.Labels)
}

// ListRuns returns one page of runs, newest first, without outputs and steps.
func (c *Client) ListRuns(ctx context.Context, filter RunFilter) (*RunPage, error) {
	return call[RunPage](ctx, c, filter.request())
}

// AllRuns yields the runs of every page, as AllWaits does.
func (c *Client) AllRuns(ctx context.Context, filter RunFilter) iter.Seq2[*Run, error] {
	return allPages[Run](ctx, c, filter.request())
}

// StepFilter selects a run's steps. The zero value selects all, without values.
type StepFilter struct {
	Values bool // add each step's Input and Output
	Live   bool // only one page, of those that have not ended; not with Values or Cursor

	Limit  int    // the size of a page, up to the default of 1,000
	Cursor string // the Next of the page before, or a run's NextSteps
}

func (f StepFilter) request(id string) request {
	r := listRequest(runPath(id)+"/steps", Paging{f.Limit, f.Cursor}, nil, nil)
	if f.Values {
		WithValues()(&r)
	}
	if f.Live {
		r.query.Set("live", "true")
	}
	return r
}

// ListRunSteps returns one page of a run's steps, in the order in which they began.
func (c *Client) ListRunSteps(ctx context.Context, id string, filter StepFilter) (*StepPage, error) {
	return call[StepPage](ctx, c, filter.request(id))
}

// AllRunSteps yields the steps of every page, as AllWaits does.
func (c *Client) AllRunSteps(ctx context.Context, id string, filter StepFilter) iter.Seq2[*RunStep, error] {
	return allPages[RunStep](ctx, c, filter.request(id))
}

// CancelRun cancels a run with its waits, requests and called runs. It succeeds
// on a run that is already cancelled. Any other ending is a 409.
func (c *Client) CancelRun(ctx context.Context, id, reason string) (*Run, error) {
	return callWith[Run](ctx, c, runRequest(http.MethodPost, id, "/cancel"), CancelRequest{Reason: reason})
}

// CancelRuns is CancelWaits for runs.
func (c *Client) CancelRuns(ctx context.Context, labels map[string]string, reason string) (int, error) {
	return c.cancelMatching(ctx, runsPath, labels, reason)
}

// RetryRun takes a failed run up again at the step that failed.
//
// It reads the run first, and names its Retries in the request. A repeated
// request therefore cannot retry a run that has meanwhile failed once more.
func (c *Client) RetryRun(ctx context.Context, id string) (*Run, error) {
	before, err := c.GetRun(ctx, id)
	if err != nil {
		return nil, err
	}
	r := runRequest(http.MethodPost, id, "/retry")
	r.query.Set("retries", strconv.Itoa(before.Retries))
	return call[Run](ctx, c, r)
}
