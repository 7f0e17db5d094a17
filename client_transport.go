package tarry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	replyTimeout    = time.Minute
	maxProblemBytes = 1 << 20
)

var errSilent = errors.New("the request timed out")

// request is one call, which may take several attempts.
type request struct {
	method string
	path   string
	query  url.Values
	header map[string]string // laid over the usual headers
	body   []byte

	// slowBy is how much longer than usual the server may take to begin its reply.
	slowBy time.Duration
	// ifRepeated rewords a refusal that an earlier attempt may have caused.
	ifRepeated func(refusal error) error
	// created, if set, learns whether the reply was a 201.
	created *bool
}

// call sends a request until it has a verdict, and returns the JSON reply.
func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	var value *T
	err := c.retry(ctx, r, func() (err error) {
		value, err = callOnce[T](ctx, c, r)
		return err
	})
	return value, err
}

// callWith is call with a body.
func callWith[T any](ctx context.Context, c *Client, r request, body any) (_ *T, err error) {
	if r.body, err = encode(body); err != nil {
		return nil, err
	}
	return call[T](ctx, c, r)
}

func callOnce[T any](ctx context.Context, c *Client, r request) (*T, error) {
	var value T
	err := c.attempt(ctx, r, func(reply *http.Response) error {
		raw, err := io.ReadAll(reply.Body)
		if err != nil {
			return networkFailure(err)
		}
		if !hasType(reply, "application/json") || json.Unmarshal(raw, &value) != nil || !isTarrys(&value) {
			return newReplyError(c.origin, reply)
		}
		if r.created != nil {
			*r.created = reply.StatusCode == http.StatusCreated
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &value, nil
}

// isTarrys keeps another service's 200, such as {"status": "ok"}, from passing
// for an acknowledgement or an ending.
func isTarrys(reply any) bool {
	switch reply := reply.(type) {
	case *Wait:
		return reply.ID != "" && reply.Status != ""
	case *Run:
		return (reply.ID != "" || reply.DryRun) && reply.Status != ""
	case *Flow:
		return reply.Name != ""
	case *Receipt:
		return reply.Status != "" && reply.Expected > 0
	default:
		return true
	}
}

// attempt sends a request once, and hands a 2xx reply to read.
func (c *Client) attempt(ctx context.Context, r request, read func(*http.Response) error) error {
	if c.unusable != nil {
		return c.unusable
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	outgoing, err := c.newHTTPRequest(ctx, r)
	if err != nil {
		return withoutURL(err)
	}

	// Only the start of the reply is timed: a large body takes as long as it takes.
	silence := time.AfterFunc(replyTimeout+r.slowBy, func() { cancel(errSilent) })
	reply, err := c.http.Do(outgoing)
	silence.Stop()
	if err != nil {
		return networkFailure(withoutURL(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 2 {
		return read(reply)
	}
	return c.refusal(reply)
}

func (c *Client) newHTTPRequest(ctx context.Context, r request) (*http.Request, error) {
	target := c.baseURL + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("User-Agent", "tarry-go")
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if c.apiKey != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.apiKey)
	}
	for name, value := range r.header {
		outgoing.Header.Set(name, value)
	}
	return outgoing, nil
}

func (c *Client) refusal(reply *http.Response) error {
	raw, err := io.ReadAll(io.LimitReader(reply.Body, maxProblemBytes))
	if err != nil {
		return networkFailure(err)
	}
	var problem Problem
	if hasType(reply, "application/problem+json") && json.Unmarshal(raw, &problem) == nil && problem.Detail != "" {
		problem.Status = reply.StatusCode
		return statusFailure(&problem, reply)
	}
	return statusFailure(newReplyError(c.origin, reply), reply)
}

func hasType(reply *http.Response, mediaType string) bool {
	return strings.HasPrefix(reply.Header.Get("Content-Type"), mediaType)
}

// withoutURL drops the URL that net/http puts in its errors: it may be a callback's.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return buffer.Bytes(), nil
}

// segment escapes an id for a path. What would name another path, such as ".."
// or nothing, is changed so that the server finds no such id.
func segment(id string) string {
	if strings.Trim(id, "./") == "" {
		id = `"` + id + `"`
	}
	return url.PathEscape(id)
}
