package flow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// instance is a step's row, decoded.
type instance struct {
	path   string
	seq    int
	status tarry.StepStatus
	step   *Step
	state
}

type state struct {
	Kind  Kind         `json:"kind"`
	Began wait.Instant `json:"began"`
	Ended wait.Instant `json:"ended,omitzero"`
	In    ref          `json:"in,omitzero"`
	Out   ref          `json:"out,omitzero"`
	Error string       `json:"error,omitzero"`

	Aborted bool           `json:"aborted,omitzero"` // it was cancelled from outside, and took no exit
	Handler handlerPhase   `json:"handler,omitzero"`
	Passed  *ref           `json:"passed,omitzero"` // what its handler gave the next step
	Again   map[string]int `json:"again,omitzero"`  // by key, how often a retry has begun a block anew

	Wait        ids.ID           `json:"wait,omitzero"`
	Outcome     tarry.StepStatus `json:"outcome,omitzero"` // of the wait, which may end before its ask
	Asking      bool             `json:"asking,omitzero"`
	Parties     int              `json:"parties,omitzero"` // only with an ask
	Unsimulated string           `json:"unsimulated,omitzero"`

	Request   ids.ID   `json:"request,omitzero"`
	Withdrawn bool     `json:"withdrawn,omitzero"`
	Late      *outcome `json:"late,omitzero"` // how the request ended, after its step was aborted

	Run     ids.ID `json:"run,omitzero"`
	Attempt int    `json:"attempt,omitzero"`

	Case string `json:"case,omitzero"`

	Results map[string]ref `json:"results,omitzero"` // of the branches that have ended
	Winner  string         `json:"winner,omitzero"`

	Total     int  `json:"total,omitzero"` // items, or the rounds that one go allows
	Limit     int  `json:"limit,omitzero"` // items at once, or rounds in all; zero until the loop begins
	Next      int  `json:"next,omitzero"`
	Done      int  `json:"done,omitzero"`
	PerChunk  int  `json:"perChunk,omitzero"`
	Bytes     int  `json:"bytes,omitzero"` // of the items' results so far
	Last      ref  `json:"last,omitzero"`  // the output of the last round
	Exhausted bool `json:"exhausted,omitzero"`
}

type handlerPhase string

const (
	handlerRunning handlerPhase = "running"
	handlerDone    handlerPhase = "done"
)

func decodeInstance(row *Row) (*instance, error) {
	i := &instance{path: row.Path, seq: row.Seq, status: row.Status}
	if jsonio.Unmarshal(row.State, &i.state) != nil {
		return nil, fmt.Errorf("the state of its step %s is not readable", row.Path)
	}
	return i, nil
}

func (i *instance) live() bool { return !i.status.Ended() }

// passedOn returns the next step's input, if the run has gone past this step.
func (i *instance) passedOn() (ref, bool) {
	if i.Passed != nil {
		return *i.Passed, true
	}
	return i.Out, i.status == tarry.StepComplete
}

// passThrough returns the step's input as its output.
func (i *instance) passThrough() ref {
	out := i.In
	if i.Wait != 0 {
		out.Wait = i.Wait
	}
	return out
}

// prefix begins the paths of the steps in one of its blocks, other than a loop's.
func (i *instance) prefix(block *Block) string {
	if again := i.Again[block.Key]; again > 0 {
		return i.path + "/" + block.Key + "~" + strconv.Itoa(again+1) + "/"
	}
	return i.path + "/" + block.Key + "/"
}

func (i *instance) loopPrefix(index int) string { return i.path + "/" + strconv.Itoa(index) + "/" }

// beginAnew gives a block new paths, so that its finished steps stay on record
// and its http steps get new keys.
func (i *instance) beginAnew(block *Block) {
	if i.Again == nil {
		i.Again = map[string]int{}
	}
	i.Again[block.Key]++
}

// The rows of data under a step. No block's key begins with "=".
func (i *instance) chunkPath(chunk int) string { return i.path + "/=items/" + strconv.Itoa(chunk) }
func (i *instance) resultsPrefix() string      { return i.path + "/=results/" }
func (i *instance) resultPath(index int) string {
	return i.resultsPrefix() + strconv.Itoa(index)
}
func (i *instance) bucketPath(bucket int) string { return i.path + "/=parties/" + strconv.Itoa(bucket) }

// splitPath returns all up to and with the last "/", and the rest.
func splitPath(path string) (prefix, last string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:slash+1], path[slash+1:]
}

// splitPrefix returns the path of the step that owns a block, and the block's key.
func splitPrefix(prefix string) (owner, key string) {
	owner, key = splitPath(strings.TrimSuffix(prefix, "/"))
	return strings.TrimSuffix(owner, "/"), key
}
