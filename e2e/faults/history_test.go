//go:build unix

package faults

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tarry/tarry"
)

// instant is microseconds on this machine's clock, which is the database's too.
type instant int64

const (
	never instant = math.MaxInt64 / 2
	// The API shows whole milliseconds.
	precision instant = 1000
)

func now() instant                             { return instantOf(time.Now()) }
func instantOf(t time.Time) instant            { return instant(t.UnixMicro()) }
func (i instant) time() time.Time              { return time.UnixMicro(int64(i)).UTC() }
func (i instant) String() string               { return i.time().Format("15:04:05.000") }
func (i instant) add(by time.Duration) instant { return i + instant(by.Microseconds()) }

// history is all that clients and receivers saw. The checks read nothing else.
type history struct {
	Seed      uint64
	Plans     map[string]plan // by idempotency key
	Ops       []op
	Arrivals  []arrival
	Strikes   []strike
	Leftovers map[string]float64 // the gauges of open work, after the end
}

// plan is a wait as it was asked for.
type plan struct {
	Mode                           tarry.Mode
	Parties                        []string
	Quorum                         int
	Approval, Veto, Resume, Notify bool
}

// deadline is a duration, an instant, or neither for no deadline at all.
type deadline struct {
	After time.Duration `json:",omitzero"`
	At    instant       `json:",omitzero"`
}

type opKind string

const (
	create   opKind = "create"
	answer   opKind = "answer"
	move     opKind = "move"
	cancel   opKind = "cancel"
	read     opKind = "read"
	startRun opKind = "start run"
	readRun  opKind = "read run"
)

// Statuses that are not HTTP's.
const (
	noAnswer = 0
	notSent  = -1 // the connection was refused
)

// op is one request and what came of it.
type op struct {
	Key      string // of its wait or run
	Kind     opKind
	Party    string   `json:",omitzero"`
	No       bool     `json:",omitzero"`
	Mark     string   `json:",omitzero"` // unique to this answer or cancel
	Deadline deadline `json:",omitzero"`
	Final    bool     `json:",omitzero"` // a read after the faults are over

	Node         string
	Call, Return instant
	Status       int
	Receipt      tarry.Receipt `json:",omitzero"`
	Problem      tarry.Problem `json:",omitzero"`
	Wait         *tarry.Wait   `json:",omitzero"`
	Run          *tarry.Run    `json:",omitzero"`
}

// unknown says that the request may have taken effect, or may yet.
func (o op) unknown() bool { return o.Status == noAnswer || o.Status == http.StatusServiceUnavailable }

func (o op) answered() bool     { return o.Status != notSent && !o.unknown() }
func (o op) acknowledged() bool { return o.Status/100 == 2 }

func (o op) counted() bool {
	return o.Kind == answer && o.acknowledged() && o.Receipt.Status != tarry.ReceiptDuplicate
}

func (o op) String() string {
	text := fmt.Sprintf("%s..%s %s %s %s %s", o.Call, o.Return, o.Node, o.Kind, o.Party, o.Mark)
	if o.No {
		text += " no"
	}
	if o.Deadline != (deadline{}) {
		text += " " + o.Deadline.text()
	}
	text += fmt.Sprintf(" -> %d %s%s", o.Status, o.Receipt.Status, o.Problem.WaitStatus)
	if o.Wait != nil {
		text += fmt.Sprint(o.Wait.Status, " due ", o.Wait.DueAt, " ", marks(o.Wait))
	}
	return text
}

type arrivalKind string

const (
	result       arrivalKind = "resume"
	notification arrivalKind = "notify"
	job          arrivalKind = "job"
	payment      arrivalKind = "pay"
)

// arrival is a request that a node sent to the outside world.
type arrival struct {
	Kind     arrivalKind
	Key      string
	Part     string // the party or item
	ID       string // its webhook-id or Idempotency-Key
	Body     string
	At       instant
	Accepted bool
}

// strike is one fault, and what it hit.
type strike struct {
	Fault, Node string
	From, To    instant
	Hits        int
}

// recorder gathers a history. A request counts as unknown until its answer is
// in, so a snapshot is sound at any moment.
type recorder struct {
	mu sync.Mutex
	history
}

func (r *recorder) with(use func(*history)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}

func (r *recorder) snapshot() (copied history) {
	r.with(func(h *history) {
		copied = history{h.Seed, maps.Clone(h.Plans), slices.Clone(h.Ops), slices.Clone(h.Arrivals), slices.Clone(h.Strikes), h.Leftovers}
	})
	return copied
}

// count is how many requests that returned since then match.
func (r *recorder) count(since instant, matches func(op) bool) (n int) {
	r.with(func(h *history) {
		n = countOf(h.Ops, func(o op) bool { return o.Return >= since && matches(o) })
	})
	return n
}

func countOf[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}
