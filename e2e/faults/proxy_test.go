//go:build unix

package faults

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
)

// proxy carries connections to PostgreSQL, and reads just enough of its
// answers to know where a transaction stands.
type proxy struct {
	address string
	// Both hold back the answer that would tell the client so.
	inTransaction, committed ambush[*link]

	mu     sync.Mutex
	target string // empty while it refuses connections
	links  map[*link]bool
}

// link is one connection through the proxy.
type link struct {
	client, server net.Conn
	backendPID     uint32
}

func (l *link) cut() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func newProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{address: listener.Addr().String(), target: target, links: map[*link]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.sever()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(client)
		}
	}()
	return p
}

// connect sends new connections to target.
func (p *proxy) connect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// sever cuts every connection, and refuses new ones until connect.
func (p *proxy) sever() (cut int) { return p.cutAll("") }

// cutAll cuts every connection, and sends new ones to target.
func (p *proxy) cutAll(target string) (cut int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	for l := range p.links {
		l.cut()
	}
	return len(p.links)
}

func (p *proxy) open(client net.Conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		return nil
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return nil
	}
	l := &link{client: client, server: server}
	p.links[l] = true
	return l
}

func (p *proxy) carry(client net.Conn) {
	l := p.open(client)
	if l == nil {
		_ = client.Close()
		return
	}
	go func() {
		_, _ = io.Copy(l.server, l.client)
		l.cut()
	}()
	p.relayAnswers(l)
	l.cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *proxy) relayAnswers(l *link) {
	const backendKeyData, commandComplete, readyForQuery = 'K', 'C', 'Z'
	from, to := bufio.NewReader(l.server), bufio.NewWriter(l.client)
	for {
		header, err := from.Peek(5) // a type, and a length that counts itself
		if err != nil {
			return
		}
		message := make([]byte, 1+binary.BigEndian.Uint32(header[1:]))
		if _, err := io.ReadFull(from, message); err != nil {
			return
		}
		switch kind, body := message[0], message[5:]; {
		case kind == backendKeyData:
			l.backendPID = binary.BigEndian.Uint32(body)
		case kind == readyForQuery && string(body) == "T":
			p.inTransaction.offer(l)
		case kind == commandComplete && string(body) == "COMMIT\x00":
			p.committed.offer(l)
		}
		if _, err := to.Write(message); err != nil || (from.Buffered() == 0 && to.Flush() != nil) {
			return
		}
	}
}
