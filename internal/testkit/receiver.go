package testkit

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
)

// Received is one request that a Receiver got.
type Received struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Receiver is a loopback server that keeps what it is sent. It answers 200 until told otherwise.
type Receiver struct {
	URL string

	t       testing.TB
	mu      sync.Mutex
	all     []Received
	taken   int
	handler func(http.ResponseWriter, *http.Request, Received)
}

// NewReceiver starts a receiver, and stops it when the test ends.
func NewReceiver(t testing.TB) *Receiver { return NewReceiverOn(t, nil) }

// NewReceiverOn is NewReceiver on a listener of the test's choice.
func NewReceiverOn(t testing.TB, listener net.Listener) *Receiver {
	r := &Receiver{t: t}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		received := Received{request.Method, request.URL, request.Header, body}
		r.mu.Lock()
		r.all = append(r.all, received)
		handler := r.handler
		r.mu.Unlock()
		if handler != nil {
			handler(w, request, received)
		}
	}))
	if listener != nil {
		_ = server.Listener.Close()
		server.Listener = listener
	}
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

// Handle sets how later requests are answered.
func (r *Receiver) Handle(handler func(http.ResponseWriter, *http.Request, Received)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// Reply answers later requests with this status and body. Headers come as name, value.
func (r *Receiver) Reply(status int, body string, headers ...string) {
	r.Handle(func(w http.ResponseWriter, _ *http.Request, _ Received) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// All returns every request so far.
func (r *Receiver) All() []Received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.all[:len(r.all):len(r.all)]
}

// Next waits for the first request that Next has not yet returned.
func (r *Receiver) Next() Received {
	r.t.Helper()
	Eventually(r.t, "the receiver gets a request", func() bool { return len(r.All()) > r.taken })
	r.taken++
	return r.All()[r.taken-1]
}
