package tarry

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// NewIdempotencyKey returns a key that no other request has. Keys sort by
// time, so that the server's index of them appends.
func NewIdempotencyKey() string {
	return fmt.Sprintf("auto_%011x%s", time.Now().UnixMilli(), rand.Text()[:16])
}

// CreateWait parks a wait, and returns it with its callback URLs. A request
// without an IdempotencyKey is given one, so that retries make only one wait.
func (c *Client) CreateWait(ctx context.Context, req WaitRequest) (*Wait, error) {
	if req.IdempotencyKey == "" {
		req.IdempotencyKey = NewIdempotencyKey()
	}
	return callWith[Wait](ctx, c, createRequest(nil), req)
}

// CreateWaitJSON is CreateWait for a request that is already JSON. Only the
// server judges it, so a misspelt field is refused rather than dropped.
func (c *Client) CreateWaitJSON(ctx context.Context, req []byte) (*Wait, error) {
	return call[Wait](ctx, c, createRequest(withIdempotencyKey(req)))
}

// DryRunWait checks a request, and returns the wait as if it were complete.
// Nothing is stored or sent.
func (c *Client) DryRunWait(ctx context.Context, req WaitRequest) (*Wait, error) {
	return callWith[Wait](ctx, c, dryRunRequest(nil), req)
}

// DryRunWaitJSON is DryRunWait for a request that is already JSON.
func (c *Client) DryRunWaitJSON(ctx context.Context, req []byte) (*Wait, error) {
	return call[Wait](ctx, c, dryRunRequest(req))
}

func createRequest(body []byte) request {
	return request{method: http.MethodPost, path: waitsPath, body: body}
}

func dryRunRequest(body []byte) request {
	r := createRequest(body)
	r.query = url.Values{"dryRun": {"true"}}
	return r
}

// withIdempotencyKey gives a key to a JSON object whose own is absent or null,
// and changes nothing else. Anything but an object is left for the server to refuse.
func withIdempotencyKey(req []byte) []byte {
	const name = "idempotencyKey"
	object := bytes.TrimPrefix(req, []byte("\uFEFF"))
	if len(object) == 0 {
		object = []byte("{}")
	}
	members := json.NewDecoder(bytes.NewReader(object))
	if open, _ := members.Token(); open != json.Delim('{') || !json.Valid(object) {
		return req
	}
	key, comma := []byte(`"`+NewIdempotencyKey()+`"`), ""
	for ; members.More(); comma = "," {
		// Neither read can fail on a valid object.
		var value json.RawMessage
		member, _ := members.Token()
		_ = members.Decode(&value)
		if member != name {
			continue
		}
		if string(value) != "null" {
			return req
		}
		end := int(members.InputOffset())
		return slices.Concat(object[:end-len(value)], key, object[end:])
	}
	return fmt.Appendf(nil, "%s%s%q:%s}", object[:bytes.LastIndexByte(object, '}')], comma, name, key)
}
