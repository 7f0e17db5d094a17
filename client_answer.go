package tarry

import (
	"context"
	"net/http"
	"strings"
)

// Answer posts body, as JSON, to a callback URL. The URL is the credential, so
// there is no API key. An approval takes {"decision": "approved"} or "rejected".
//
// It is retried like any call. If an attempt counted but its answer was lost,
// the receipt says ReceiptDuplicate. A wait that ended without this party is a
// [*Problem] with status 410.
func Answer(ctx context.Context, callbackURL string, body any, opts ...Option) (*Receipt, error) {
	c := NewClient(callbackURL, "", opts...)
	c.baseURL = strings.TrimSpace(callbackURL) // a trailing slash may be part of a query value
	return callWith[Receipt](ctx, c, request{method: http.MethodPost}, body)
}
