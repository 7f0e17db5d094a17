package tarry

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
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

// withIdempotencyKey gives a key to a JSON object that has none. Anything but
// an object is left for the server to refuse.
func withIdempotencyKey(req []byte) []byte {
	const name = "idempotencyKey"
	object := bytes.TrimPrefix(req, []byte("\uFEFF"))
	if len(object) == 0 {
		object = []byte("{}")
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		return req
	}
	if key := string(members[name]); key != "" && key != "null" && key != `""` {
		return req
	}
	// It goes last, where it wins over a null or empty one.
	keyed := bytes.Clone(object[:bytes.LastIndexByte(object, '}')])
	if len(members) > 0 {
		keyed = append(keyed, ',')
	}
	return fmt.Appendf(keyed, "%q:%q}", name, NewIdempotencyKey())
}
