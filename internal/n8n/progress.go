package n8n

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// flushBytes is how much of an answer is gathered before it is sent.
const flushBytes = 64 << 10

var errNoWait = problem.New(http.StatusNotFound, "This execution has no open wait: none was registered, or it has completed or was cleaned up.")

// progress is the part that the answers to callback and status share.
type progress struct {
	AllReceived   bool     `json:"allReceived"`
	TotalReceived int      `json:"totalReceived"`
	TotalExpected int      `json:"totalExpected"`
	Pending       []string `json:"pending"`
}

func progressOf(state *wait.State, spec *wait.Spec) progress {
	return progress{state.Status == tarry.StatusComplete, state.Received(), state.Expected, state.PendingNames(spec, wait.MaxParties)}
}

// find returns the wait of the execution that the path names.
func (p *Protocol) find(c *call) (ids.ID, error) {
	executionID := c.PathValue("executionId")
	if checkExecutionID(executionID) != nil {
		return 0, errNoWait
	}
	found, err := p.Store.FindWaits(c.Context(), store.Filter{Key: keyPrefix + executionID}, 0, 1)
	if err == nil && len(found) == 0 {
		err = errNoWait
	}
	if err != nil {
		return 0, err
	}
	return found[0], nil
}

// isTimer is true of a wait that takes no calls, which /v1/waits can make under the protocol's key.
func isTimer(spec *wait.Spec) bool { return len(spec.Parties) == 0 }

func (p *Protocol) status(c *call) error {
	id, err := p.find(c)
	if err != nil {
		return err
	}
	result, err := p.Engine.Read(c.Context(), id, true)
	if err != nil {
		return err
	}
	if result.Status.Ended() || isTimer(result.Spec) {
		return errNoWait
	}
	received := []string{}
	for place, key := range result.Spec.Parties {
		if result.Answered(place) {
			received = append(received, key)
		}
	}
	return c.answerWithCalls(struct {
		progress
		Received []string `json:"received"`
	}{progressOf(&result.State, result.Spec), received}, "receivedCalls", result)
}

func (p *Protocol) callback(c *call) error {
	key, err := text(c.body, "matchKey", "matchKey")
	if err != nil {
		return err
	}
	if key == "" {
		return problem.Invalid("matchKey", "is empty")
	}
	id, err := p.find(c)
	if err != nil {
		return err
	}
	spec, err := p.Engine.Spec(c.Context(), id)
	if err != nil {
		return err
	}
	if isTimer(spec) {
		return errNoWait
	}
	place := slices.Index(spec.Parties, key)
	event, err := answer(spec, place, jsonio.Child(c.body, "payload"))
	if err != nil {
		return err
	}
	switch step, err := p.Engine.Apply(c.Context(), id, event); {
	case problem.Is(err, http.StatusGone):
		return errNoWait
	case err != nil:
		return err
	case step.Status == tarry.StatusComplete:
		return p.answerCompleter(c, id, place)
	case step.Status.Ended():
		return errNoWait
	default:
		respond.JSON(c.ResponseWriter, http.StatusOK, struct {
			progress
			Calls *struct{} `json:"calls"`
		}{progress: progressOf(&step.State, spec)})
		return nil
	}
}

// answer makes a payload the body of a call. An unknown key changes nothing.
func answer(spec *wait.Spec, place int, payload []byte) (wait.Event, error) {
	switch {
	case place < 0:
		return wait.Tick{}, nil
	case len(payload) > spec.BodyLimit():
		return nil, problem.New(http.StatusRequestEntityTooLarge, "The payload has %d bytes. In a wait of %d calls, each may have %d.", len(payload), len(spec.Parties), spec.BodyLimit())
	case payload == nil:
		payload = []byte("null")
	}
	sent := wait.Call{Body: body.Decoded{JSON: payload}, Query: []byte("{}"), Headers: []byte("{}")}
	vote, err := spec.Judge(&sent)
	return wait.Answer{Place: place, Vote: vote, Call: sent.Encode()}, err
}

// answerCompleter tells only the key whose call completed the wait, because
// each one that hears of it resumes the execution.
func (p *Protocol) answerCompleter(c *call, id ids.ID, place int) error {
	result, err := p.Engine.Read(c.Context(), id, true)
	if err != nil {
		return err
	}
	switch completer, err := p.lastCaller(c.Context(), &result.State); {
	case err != nil:
		return err
	case completer != place:
		return errNoWait
	}
	return c.answerWithCalls(progressOf(&result.State, result.Spec), "calls", result)
}

// lastCaller comes from the stored calls, so every node agrees, before and after a restart.
func (p *Protocol) lastCaller(ctx context.Context, state *wait.State) (place int, err error) {
	calls, _, err := p.Store.CallHeads(ctx, state)
	if errors.Is(err, store.ErrNotFound) || (err == nil && len(calls) == 0) {
		return 0, errNoWait
	} else if err != nil {
		return 0, err
	}
	return slices.MaxFunc(calls, func(a, b wait.StoredCall) int { return a.Version - b.Version }).Place, nil
}

// answerWithCalls writes head with one more member, which maps each key to its payload as it was sent.
func (c *call) answerWithCalls(head any, member string, result *engine.Result) error {
	stream := respond.Stream{ResponseWriter: c.ResponseWriter, Status: http.StatusOK}
	before := jsonio.Marshal(head)
	// It passes a large payload on without a copy, and keeps its first error.
	out := bufio.NewWriterSize(&stream, len(before)+min(result.Bytes, flushBytes))
	_, _ = out.Write(append(before[:len(before)-1], `,"`+member+`":{`...))
	separator := ""
	err := result.EachCall(c.Context(), func(call *wait.StoredCall) error {
		_, _ = out.Write(append(jsonio.AppendString(append(out.AvailableBuffer(), separator...), result.Spec.Parties[call.Place]), ':'))
		_, err := out.Write(call.Body())
		separator = ","
		return err
	})
	if err == nil {
		_, _ = out.WriteString("}}")
		err = out.Flush()
	}
	return stream.Finish(err)
}
