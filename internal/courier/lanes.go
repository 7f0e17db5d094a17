package courier

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarry/tarry/internal/alarm"
	"github.com/tarry/tarry/internal/wait"
)

const (
	connectionsPerLane = 32
	mailConnections    = 4 // relays allow few

	// A sender is a leased delivery, which may be waiting for a connection. A
	// lane starts with one for each connection, and gains one with each success,
	// so that a quick host need not wait for a commit between deliveries.
	mostSendersPerLane = 512
	maxSenders         = 4096
	// Once half of all senders are busy, a lane gets only this many, so that it
	// takes a thousand more dead hosts to use them up.
	sendersWhenCrowded = 2

	maxLanes   = 8192
	laneMemory = 5 * time.Second // an idle lane is forgotten unless it is due this soon

	memoryBytes     = 256 << 20 // of large bodies in flight
	laneMemoryBytes = 16 << 20
	largeBodyBytes  = 32 << 10
)

// lanes shares the senders out among receiving hosts, so that one that hangs
// holds up only its own deliveries.
type lanes struct {
	alarm *alarm.Alarm
	sends *sync.WaitGroup // counts each reserved sender until its delivery is settled

	mu     sync.Mutex
	byID   map[wait.Lane]*lane
	busy   int
	closed bool
}

type lane struct {
	busy   int
	gained int
	dueAt  wait.Instant // of its earliest delivery that is not being sent, as far as we know

	connections, memory *semaphore.Weighted
}

type reservation struct {
	lane    wait.Lane
	senders int
}

// get returns nil when too many lanes are known. A sweep brings that one back.
func (ls *lanes) get(id wait.Lane) *lane {
	if ls.byID[id] == nil && len(ls.byID) < maxLanes {
		ls.byID[id] = &lane{dueAt: wait.Never, connections: semaphore.NewWeighted(int64(connectionsOf(id))), memory: semaphore.NewWeighted(laneMemoryBytes)}
	}
	return ls.byID[id]
}

func connectionsOf(id wait.Lane) int {
	if id == wait.MailLane {
		return mailConnections
	}
	return connectionsPerLane
}

func (ls *lanes) free(id wait.Lane, l *lane) int {
	share := min(connectionsOf(id)+l.gained, mostSendersPerLane)
	switch {
	case ls.closed:
		return 0
	case ls.busy >= maxSenders/2:
		share = sendersWhenCrowded
	}
	return min(share-l.busy, maxSenders-ls.busy)
}

func (ls *lanes) take(l *lane, senders int) {
	l.busy += senders
	ls.busy += senders
	ls.sends.Add(senders)
}

// reserveIfClear takes one sender, unless older deliveries are waiting for it.
func (ls *lanes) reserveIfClear(id wait.Lane, now wait.Instant) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(id)
	if l == nil || l.dueAt <= now || ls.free(id, l) <= 0 {
		return false
	}
	ls.take(l, 1)
	return true
}

// reserveDue takes the free senders of each lane that has something due.
func (ls *lanes) reserveDue(now wait.Instant) (reserved []reservation) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for id, l := range ls.byID {
		switch senders := ls.free(id, l); {
		case l.busy == 0 && l.dueAt > now.Add(laneMemory):
			delete(ls.byID, id)
		case l.dueAt > now:
			ls.alarm.Lower(l.dueAt)
		case senders > 0:
			ls.take(l, senders)
			l.dueAt = wait.Never
			reserved = append(reserved, reservation{id, senders})
		}
	}
	return reserved
}

// expect notes that a lane has a delivery due.
func (ls *lanes) expect(id wait.Lane, dueAt wait.Instant) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.get(id); l != nil {
		l.dueAt = min(l.dueAt, dueAt)
		if ls.free(id, l) > 0 {
			ls.alarm.Lower(l.dueAt)
		}
	}
}

func (ls *lanes) release(l *lane, senders int) {
	l.busy -= senders
	ls.busy -= senders
	if l.busy <= connectionsPerLane+l.gained/2 { // fewer, larger claims
		ls.alarm.Lower(l.dueAt)
	}
}

// finish frees the sender of an attempt that is over.
func (ls *lanes) finish(l *lane, quickSuccess bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.gained = min(l.gained+1, mostSendersPerLane); !quickSuccess {
		l.gained = 0
	}
	ls.release(l, 1)
}

// unreserve gives back senders that were not used.
func (ls *lanes) unreserve(id wait.Lane, senders int) {
	if senders > 0 {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		ls.release(ls.byID[id], senders)
		ls.sends.Add(-senders)
	}
}

// of is for a caller that holds one of the lane's senders.
func (ls *lanes) of(id wait.Lane) *lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byID[id]
}

func (ls *lanes) close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.closed = true
}
