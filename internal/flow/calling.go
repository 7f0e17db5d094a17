package flow

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
)

// order is what a caller tells a run that it called.
type order string

const (
	orderCancel order = "cancel"
	orderResume order = "resume" // undo the cancel; any other end is news to the caller
	orderRetry  order = "retry"  // the caller has seen how it ended, and wants another go
)

// callNote passes between a call step and its run: an order down, or an end up.
// Its attempt makes it safe to repeat and to overtake.
type callNote struct {
	Attempt int              `json:"attempt,omitzero"`
	Order   order            `json:"order,omitzero"`
	Exit    tarry.StepStatus `json:"exit,omitzero"`
	Output  json.RawMessage  `json:"output,omitzero"`
}

func (x *execution) beginCall(i *instance) error {
	raw, _, err := x.settings(i)
	if err != nil {
		return err
	}
	call, err := readCall(raw)
	if err != nil {
		return err
	}
	i.status, i.Attempt = tarry.StepWaiting, 0
	if x.trial.simulatesCall(i) {
		i.Run = x.NewID()
		x.trial.answerCall(i)
		return nil
	}
	h := x.header()
	if h.Caller.Depth >= MaxCallDepth {
		return fmt.Errorf("flows call each other more than %d levels deep", MaxCallDepth)
	}
	version, err := x.Source.Flow(call.Flow)
	if err := refusal(err); err != nil {
		return err
	}
	if version == nil {
		return fmt.Errorf("there is no flow named %q; store it with: tarry flows apply FILE", call.Flow)
	}
	if call.Input == nil {
		call.Input = x.payload(i.In)
	}
	stepper := Stepper{Version: version, Source: x.Source, Now: x.Now, NewID: x.NewID, Budget: Budget{Script: expr.MaxTime}, trial: x.trial}
	called, err := stepper.newRun(Start{Input: call.Input}, Caller{Run: h.ID, Path: i.path, Depth: h.Caller.Depth + 1})
	if err != nil {
		return fmt.Errorf("the flow %q cannot start: %w", call.Flow, err)
	}
	called.changes.More = true
	i.Run = called.header().ID
	x.changes.Calls = append(x.changes.Calls, called.seal())
	x.left.Bytes -= len(call.Input)
	x.left.Script -= stepper.Budget.Script - called.left.Script
	return nil
}

func (x *execution) callEnded(i *instance, w Wake) {
	switch {
	case !i.live() || w.Call.Attempt != i.Attempt:
	case w.Call.Exit == tarry.StepComplete:
		x.check(i, x.completeWith(i, w.Call.Output, w.unsimulated))
	default:
		x.settle(i, outcome{Status: w.Call.Exit, Message: w.Error})
	}
}

func (x *execution) signalCalled(i *instance, o order) {
	x.changes.Signals = append(x.changes.Signals, Signal{Run: i.Run, Wake: Wake{Call: &callNote{Attempt: i.Attempt, Order: o}}})
}

func (x *execution) cancelCall(i *instance) {
	if unqueue(&x.changes.Calls, i.Run, func(called *Changes) ids.ID { return called.Header.ID }) {
		i.Run = 0
		return
	}
	x.signalCalled(i, orderCancel)
}

// reviveCall takes up the same run again, so that its finished steps stand too.
func (x *execution) reviveCall(i *instance, aborted bool) {
	if i.Run == 0 {
		x.begin(i)
		return
	}
	i.status = tarry.StepWaiting
	if i.Attempt++; aborted {
		x.signalCalled(i, orderResume)
	} else {
		x.signalCalled(i, orderRetry)
	}
}

// obey carries out the caller's order.
func (x *execution) obey(note *callNote) {
	h := x.header()
	if note.Attempt < h.Caller.Attempt || note.Attempt == h.Caller.Attempt && note.Order != orderCancel {
		return
	}
	h.Caller.Attempt = note.Attempt
	switch {
	case note.Order == orderCancel:
		x.cancel("The step that called it was cancelled.")
	case !h.Status.Ended(): // the order has overtaken the cancel that it undoes
	case h.Status == tarry.RunCancelled,
		note.Order == orderRetry && h.Status != tarry.RunComplete && h.Ending.Cause.Exit != tarry.StepRejected:
		x.retry()
	default:
		x.reportToCaller()
	}
}

func (x *execution) reportToCaller() {
	h := x.header()
	note := &callNote{Attempt: h.Caller.Attempt, Exit: h.Ending.Cause.Exit}
	wake := Wake{Path: h.Caller.Path, ID: h.ID, Call: note, unsimulated: h.Ending.Output.Unsimulated}
	switch h.Status {
	case tarry.RunComplete:
		note.Exit, note.Output = tarry.StepComplete, x.payload(h.Ending.Output)
	case tarry.RunCancelled:
		wake.Error = strings.TrimSpace(fmt.Sprintf("Its run of the flow %q was cancelled. %s", h.Flow, h.Ending.Cause.Message))
	default:
		wake.Error = fmt.Sprintf("In the flow %q: %s", h.Flow, h.Ending.Cause)
	}
	x.changes.Signals = append(x.changes.Signals, Signal{Run: h.Caller.Run, Wake: wake})
}
