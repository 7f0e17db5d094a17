package flow

import (
	"encoding/json"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// Row is a step instance, or, with no Seq, Status or State, a piece of data.
type Row struct {
	Path   string
	Seq    int // from 1, in the order in which the instances began
	Status tarry.StepStatus
	State  []byte // a small JSON object
	Output []byte // opaque text; in Changes, nil leaves the stored one as it is
}

// Live reports whether the row is an instance that is running or waiting.
func (r *Row) Live() bool { return r.Seq > 0 && !r.Status.Ended() }

// OutputReader reads the outputs of one run.
type OutputReader interface {
	// Output returns a row's Output, and nil if there is none or no such row.
	Output(path string) ([]byte, error)
}

// Source reads what is committed of one run, and of the server around it. Every
// prefix ends in "/" or is empty, and matches paths byte by byte.
type Source interface {
	OutputReader
	// Instance returns a row without its Output, and nil if there is none.
	Instance(path string) (*Row, error)
	// Live returns the first live rows under a prefix whose path is past after,
	// in the order of their paths, without their Output.
	Live(prefix, after string, limit int) ([]Row, error)
	// Outputs returns the Path and Output of every row under a prefix, in any order.
	Outputs(prefix string) ([]Row, error)
	// Wait returns the compact JSON of a tarry.Wait, with all of its pending.
	// One that was cleared has an empty id.
	Wait(id ids.ID, withCalls bool) ([]byte, error)

	Flows
	Vetter
}

// Flows finds the flows that call steps name.
type Flows interface {
	// Flow returns the newest version, and nil if there is no such flow.
	Flow(name string) (*Version, error)
}

// Vetter says whether this server would send something. A *tarry.Problem below
// 500 is a refusal, which takes the step's error exit. Any other error aborts the call.
type Vetter interface {
	VetWait(*Park) error
	VetRequest(*Request) error
}

// Start is what a run begins with.
type Start struct {
	Input    []byte // JSON; nil is null
	Metadata []byte // a JSON object, or nil
	Labels   map[string]string

	// The run's key is Key, or else the file's, or else FallbackKey.
	Key, FallbackKey string
}

// Wake tells a run that something has ended. It can be stored as JSON.
type Wake struct {
	Path string `json:"path,omitzero"` // as in the Park or Request
	ID   ids.ID `json:"id,omitzero"`   // of the wait, request or called run

	// Status is a wait's own. A request is complete, failed, or cancelled.
	Status tarry.Status `json:"status,omitzero"`
	Error  string       `json:"error,omitzero"` // why a request failed
	Reply  *Reply       `json:"reply,omitzero"` // the last that a request had, if any

	Call *callNote `json:"call,omitzero"` // only in a Signal, which is passed on as it is

	unsimulated string // in a dry run, the step whose answer is made up
}

// Reply is the answer to a Request, already redacted.
type Reply struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitzero"` // with names in lower case
	Body    json.RawMessage   `json:"body,omitzero"`    // as JSON, in the way of a callback's body
	Base64  bool              `json:"base64,omitzero"`
}

// Park is a wait to store. Its Plan's Run is set.
type Park struct {
	ID   ids.ID
	Path string
	Plan *wait.Plan
	// Slots fill Plan.Notify when it is vetted or sent. The wait package's own
	// templates must not be filled in it, as its body may hold data.
	Slots expr.Slots
}

// Signal is a wake-up for a run's caller, or for a run that it called.
type Signal struct {
	Run  ids.ID
	Wake Wake
}

// Changes is all that one call of a Stepper did.
type Changes struct {
	Header  Header
	Version *Version // of the flow that the run follows
	Put     []Row    // to insert or replace
	Delete  []string // prefixes whose rows go; nothing in Put is under them

	Park        []Park
	CancelWaits []ids.ID // some may have ended since
	Send        []Request
	Withdraw    []ids.ID // some may have ended since

	// Calls are new runs to insert. Each has only a Header, which is busy, and Put.
	Calls   []*Changes
	Signals []Signal

	Consumed int  // how many of the wake-ups, from the first, are done with
	More     bool // call Wake again
}
