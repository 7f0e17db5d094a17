package courier

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// pipes is a network in memory, on which a test's clock can run ahead.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return new(net.TCPAddr) }

// fadingConn loses all that is written once it is cut, as when a firewall forgets it.
type fadingConn struct {
	net.Conn
	cut atomic.Bool
}

func (c *fadingConn) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var onlyHTTP2 http.Protocols
		onlyHTTP2.SetUnencryptedHTTP2(true)
		network, receiver := make(pipes), &http.Server{Protocols: &onlyHTTP2, Handler: http.NotFoundHandler()}
		go func() { _ = receiver.Serve(network) }()
		defer receiver.Close()

		var latest *fadingConn
		c := &Courier{transport: newTransport(nil)}
		c.transport.Protocols = &onlyHTTP2
		c.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			network <- far
			latest = &fadingConn{Conn: near}
			return latest, nil
		}
		answered := func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
			defer cancel()
			request, _ := c.newRequest(ctx, http.MethodPost, "http://receiver.example", nil, []byte("{}"))
			answer, _ := c.exchange(request)
			return answer != nil
		}

		if !answered() {
			t.Fatal("the first attempt got no answer")
		}
		latest.cut.Store(true)
		for attempts := 1; !answered(); attempts++ {
			if attempts == 4 {
				t.Fatal("every retry went to the silent connection")
			}
		}
	})
}
