package body

import (
	"net/http"
	"sync"
	"time"
)

const sweepEvery = 50 * time.Millisecond

// readers are the requests that hold room in one pool, and are waiting for their
// senders. While others wait for that room, those that fall behind are dropped.
type readers struct {
	mu       sync.Mutex
	blocked  map[*http.Request]blockedRead
	waiting  int // for room
	sweeping bool
}

type blockedRead struct {
	w   http.ResponseWriter
	due time.Time
}

func (rs *readers) enter(w http.ResponseWriter, r *http.Request, due time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.blocked == nil {
		rs.blocked = map[*http.Request]blockedRead{}
	}
	rs.blocked[r] = blockedRead{w, due}
}

func (rs *readers) leave(r *http.Request) (dropped bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	_, kept := rs.blocked[r]
	delete(rs.blocked, r)
	return !kept
}

// hurry drops late senders until done is called.
func (rs *readers) hurry() (done func()) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.waiting++; !rs.sweeping {
		rs.sweeping = true
		time.AfterFunc(sweepEvery, rs.sweep)
	}
	return func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		rs.waiting--
	}
}

func (rs *readers) sweep() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.sweeping = rs.waiting > 0; !rs.sweeping {
		return
	}
	now := time.Now()
	for r, read := range rs.blocked {
		if now.After(read.due) {
			delete(rs.blocked, r)
			setReadDeadline(read.w, now)
		}
	}
	time.AfterFunc(sweepEvery, rs.sweep)
}
