package tarry

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// DefaultRetryFor is how long a call is retried unless WithRetryFor says otherwise.
const DefaultRetryFor = 30 * time.Second

const (
	maxIdleConnections = 512
	connectTimeout     = 5 * time.Second
)

// Clients share their connections, so one is cheap to make and needs no closing.
var defaultHTTPClient = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
	TLSHandshakeTimeout: connectTimeout,
	ForceAttemptHTTP2:   true,
	MaxIdleConns:        maxIdleConnections,
	MaxIdleConnsPerHost: maxIdleConnections,
	IdleConnTimeout:     time.Minute,
}}

// Client calls a Tarry server. It is safe for concurrent use.
//
// A call that the server refuses returns a [*Problem]. One that gets no verdict
// is retried, and returns an [*UnavailableError] when time runs out.
type Client struct {
	baseURL  string
	origin   string // all that errors show of the URL
	apiKey   string
	http     http.Client
	retryFor time.Duration
	unusable error // what is wrong with the URL or the key
}

// Option changes a default of a Client.
type Option func(*Client)

// WithHTTPClient sends requests through a copy of h that follows no redirects.
// A Timeout in h must be longer than the longest blocked read.
func WithHTTPClient(h *http.Client) Option {
	return func(c *Client) { c.http = *h }
}

// WithRetryFor sets how long a call is retried after its first failure. Zero
// turns retries off, except in AwaitWait and AwaitRun, which never give up.
func WithRetryFor(limit time.Duration) Option {
	return func(c *Client) { c.retryFor = limit }
}

// NewClient makes a client of the server at baseURL, which may have a path
// prefix. A malformed URL or key is reported by each call.
func NewClient(baseURL, apiKey string, opts ...Option) *Client {
	c := &Client{
		baseURL:  strings.TrimRight(strings.TrimSpace(baseURL), "/"),
		apiKey:   strings.TrimSpace(apiKey),
		http:     *defaultHTTPClient,
		retryFor: DefaultRetryFor,
	}
	for _, opt := range opts {
		opt(c)
	}
	// A redirect could take the key elsewhere, or turn a POST into a GET.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	switch parsed, err := url.Parse(c.baseURL); {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		c.unusable = errors.New("the URL must be http:// or https:// and a host, as in http://127.0.0.1:8277")
	case strings.ContainsFunc(c.apiKey, unicode.IsControl):
		c.unusable = errors.New("the API key has a line break or another control character in it")
	default:
		c.origin = origin(parsed)
	}
	return c
}

// String names the server, and keeps the key out of logs.
func (c *Client) String() string { return "tarry client of " + c.origin }

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }
