package flow

import (
	"cmp"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
	"github.com/tarry/tarry/internal/when"
)

// Times of an http step.
const (
	DefaultHTTPTimeout  = 2 * time.Minute
	MaxHTTPTimeout      = 15 * time.Minute
	DefaultHTTPRetryFor = 15 * time.Minute
)

const (
	contentTypeHeader = "content-type"
	formType          = "application/x-www-form-urlencoded"
)

var httpMethods = []string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead, http.MethodOptions,
}

// Request is what an http step sends. It is stored as JSON.
type Request struct {
	ID   ids.ID `json:"id"`
	Path string `json:"path"`

	// Target always has its Method and RetryFor, and header names in lower case.
	// It may hold markers, so only what Prepare returns can be sent or vetted.
	Target wait.Target `json:"target"`
	Slots  expr.Slots  `json:"slots,omitzero"`

	Timeout time.Duration `json:"timeout"`
	// Idempotent is set if the file says so, or the method is neither POST nor PATCH.
	Idempotent bool `json:"idempotent,omitzero"`
	// IdempotencyKey is the same in every attempt, and after a retry of the run.
	IdempotencyKey string `json:"idempotencyKey"`
}

// Outgoing is a Request as it goes on the wire. It must not be stored.
type Outgoing struct {
	Method, URL string
	Headers     map[string]string // with idempotency-key, and content-type for a body
	Body        []byte
	Redactor    *expr.Redactor // for the reply, and for any error
}

// Prepare fills in secrets and callback URLs, and encodes the body. An error is
// a 422, and no later attempt will do better.
func (r *Request) Prepare(values expr.Values) (*Outgoing, error) {
	target, redactor, err := r.Slots.Fill(&r.Target, values)
	if err != nil {
		return nil, err
	}
	out := &Outgoing{
		Method: target.Method, URL: target.URL, Redactor: redactor,
		Headers: map[string]string{"idempotency-key": r.IdempotencyKey},
	}
	if target.Body != nil {
		out.Headers[contentTypeHeader] = "application/json"
	}
	maps.Copy(out.Headers, target.Headers)
	out.Body, err = encodeBody(target.Body, out.Headers[contentTypeHeader])
	return out, err
}

// encodeBody sends JSON unless the file names another type: then a string is
// sent as it is, and an object as a form, or as JSON if the type is akin to it.
func encodeBody(body []byte, contentType string) ([]byte, error) {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	text, isText := jsonio.String(body)
	switch {
	case body == nil, contentType == "", strings.HasSuffix(mediaType, "/json"), strings.HasSuffix(mediaType, "+json"):
		return body, nil
	case isText:
		return []byte(text), nil
	case strings.Contains(mediaType, "json"):
		return body, nil
	case mediaType != formType || body[0] != '{':
		return nil, problem.Invalid("body", "must be a string for this content-type, or an object for %s", formType)
	}
	var pairs []string
	for name, member := range jsonio.Members(body) {
		values := [][]byte{member}
		if member[0] == '[' {
			values = slices.Collect(jsonio.Elements(member))
		}
		for _, value := range values {
			if string(value) == "null" {
				value = nil
			}
			pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(expr.Text(value)))
		}
	}
	return []byte(strings.Join(pairs, "&")), nil
}

func readRequest(raw []byte) (*Request, error) {
	var fields httpFields
	if err := settingsDecoder().Decode(raw, &fields); err != nil {
		return nil, err
	}
	parsed, err := wait.ParseURL("url", fields.URL)
	if err != nil {
		return nil, err
	}
	r := &Request{Target: wait.Target{URL: parsed.String(), Method: http.MethodGet}}
	target := &r.Target
	if fields.Body != nil && string(fields.Body) != "null" {
		target.Body, target.Method = fields.Body, http.MethodPost
	}
	target.Method = cmp.Or(strings.ToUpper(fields.Method), target.Method)
	switch {
	case !slices.Contains(httpMethods, target.Method):
		return nil, problem.Invalid("method", "is %s; it must be %s", problem.Quote(fields.Method), orList(httpMethods))
	case target.Body != nil && (target.Method == http.MethodGet || target.Method == http.MethodHead):
		return nil, problem.Invalid("body", "cannot be sent with %s; use POST, or put the values in the URL", target.Method)
	}
	r.Idempotent = fields.Idempotent || target.Method != http.MethodPost && target.Method != http.MethodPatch

	if err := wait.CheckHeaders("headers", fields.Headers); err != nil {
		return nil, err
	}
	for name, value := range fields.Headers {
		if target.Headers == nil {
			target.Headers = map[string]string{}
		}
		target.Headers[strings.ToLower(name)] = value
	}
	if r.Timeout, err = readDuration("timeout", fields.Timeout, DefaultHTTPTimeout); err != nil {
		return nil, err
	}
	if r.Timeout > MaxHTTPTimeout {
		return nil, problem.Invalid("timeout", "is more than %s; for longer work, use a wait whose ask step starts it", when.Describe(MaxHTTPTimeout))
	}
	target.RetryFor, err = readDuration("retryFor", fields.RetryFor, DefaultHTTPRetryFor)
	return r, err
}

func readDuration(field, text string, standard time.Duration) (time.Duration, error) {
	if text == "" {
		return standard, nil
	}
	duration, err := when.ParseDuration(text)
	if err != nil {
		return 0, problem.Invalid(field, "%v", err)
	}
	return duration, nil
}
