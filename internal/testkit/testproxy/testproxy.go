// Package testproxy stands between a client under test and a real server, and
// spoils chosen exchanges.
package testproxy

import (
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Fault handles one request in place of the proxy. It may pass it on to server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy forwards requests, and answers 502 while its server is away.
type Proxy struct {
	URL string
	// Requests and Connections count what clients have sent and opened.
	Requests, Connections atomic.Int64

	mu      sync.Mutex
	planned []plan
}

type plan struct {
	method, pathSuffix string
	fault              Fault
}

// New starts a proxy that lasts as long as the test.
func New(t *testing.T, serverURL string) *Proxy {
	t.Helper()
	target, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }

	p := &Proxy{}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.Requests.Add(1)
		p.take(r)(w, r, forward)
	}))
	front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.Connections.Add(1)
		}
	}
	front.Start()
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	p.URL = front.URL
	return p
}

// Spoil gives each fault, in turn, to one later request with this method and end of path.
func (p *Proxy) Spoil(method, pathSuffix string, faults ...Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, fault := range faults {
		p.planned = append(p.planned, plan{method, pathSuffix, fault})
	}
}

func (p *Proxy) take(r *http.Request) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, plan := range p.planned {
		if plan.method == r.Method && strings.HasSuffix(r.URL.Path, plan.pathSuffix) {
			p.planned = slices.Delete(p.planned, i, i+1)
			return plan.fault
		}
	}
	return Pass
}

// Pass does no harm.
func Pass(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

// LoseAnswer lets the server act, and then drops the connection.
func LoseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// CutAnswer drops the connection halfway through the server's answer.
func CutAnswer(w http.ResponseWriter, r *http.Request, server http.Handler) {
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, r)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// Page answers as web servers do, with HTML that repeats the request. The
// headers are pairs of a name and a value.
func Page(status int, headers ...string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		request, _ := httputil.DumpRequest(r, false)
		_, _ = w.Write(append([]byte("<pre>"), request...))
	}
}
