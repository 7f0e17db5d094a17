package flow

import (
	"errors"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// IDPrefix starts the text of every run's id.
const IDPrefix = wait.RunPrefix

// Header is the part of a run that every call needs. It holds no payload, and
// does not grow with the run. Encode stores all of it; the store may copy
// fields to columns of its own, to list by.
type Header struct {
	ID      ids.ID            `json:"id"`
	Flow    string            `json:"flow"`
	Version int               `json:"version"` // of the flow
	Status  tarry.RunStatus   `json:"status"`
	Key     string            `json:"key,omitzero"`
	Labels  map[string]string `json:"labels,omitzero"`
	Caller  Caller            `json:"caller,omitzero"`

	StartedAt wait.Instant `json:"startedAt"`
	EndedAt   wait.Instant `json:"endedAt,omitzero"` // zero until it ends, and again after a retry
	Instances int          `json:"instances,omitzero"`

	progress
}

// Caller is the step that started a called run. It is zero for any other run.
type Caller struct {
	Run   ids.ID `json:"run"`
	Path  string `json:"path"`
	Depth int    `json:"depth"`
	// Attempt grows with each retry of the caller, and tells old signals from new.
	Attempt int `json:"attempt,omitzero"`
}

type progress struct {
	// Sweeps go before the agenda and any wake-up. So nothing
	// begins or goes on under a step that is being cancelled.
	Sweeps   []sweep `json:"sweeps,omitzero"`
	Agenda   []task  `json:"agenda,omitzero"` // a stack
	Requests int     `json:"requests,omitzero"`
	Retries  int     `json:"retries,omitzero"`
	// Ending becomes the run's status when the sweeps are done.
	Ending *ending `json:"ending,omitzero"`
}

// sweep cancels the live instances under a prefix.
type sweep struct {
	Prefix string `json:"prefix"`
	After  string `json:"after,omitzero"`
}

type verb string

const (
	doStart   verb = "start"   // a step that has no row
	doVisit   verb = "visit"   // after a retry, a step that may have one
	doProceed verb = "proceed" // a loop's next item or round, or a join
	doReopen  verb = "reopen"  // after a retry, the unfinished items from Index down
)

type task struct {
	Do    verb   `json:"do"`
	Path  string `json:"path"`
	Input ref    `json:"input,omitzero"`
	Index int    `json:"index,omitzero"`
	Left  int    `json:"left,omitzero"`
}

type ending struct {
	Status tarry.RunStatus `json:"status"`
	Cause  exit            `json:"cause,omitzero"`
	Output ref             `json:"output,omitzero"`
}

// Busy reports whether the run has work to do without any wake-up.
func (h *Header) Busy() bool { return len(h.Sweeps) > 0 || len(h.Agenda) > 0 }

// Encode writes the header as it is stored.
func (h *Header) Encode() []byte { return jsonio.Marshal(h) }

// DecodeHeader is the inverse of Encode.
func DecodeHeader(raw []byte) (h Header, err error) {
	if jsonio.Unmarshal(raw, &h) != nil || h.Status == "" || h.Status.Ended() && h.Ending == nil {
		return h, errors.New("its header is not readable")
	}
	return h, nil
}

// clone lets a call change the header and still be thrown away.
func (h Header) clone() Header {
	h.Sweeps, h.Agenda = slices.Clone(h.Sweeps), slices.Clone(h.Agenda)
	return h
}
