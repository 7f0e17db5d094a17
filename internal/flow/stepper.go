package flow

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// Budget bounds the work of one call. It is looked at between steps, and a call
// always does one, so a large step can overdraw it. A zero field has its default.
type Budget struct {
	Steps  int           // begun, woken or cancelled; 500
	Bytes  int           // read and written; 8 MiB
	Script time.Duration // in JavaScript; 250 ms
}

// Stepper decides what one run does next. Its methods change nothing that they
// are given, so their Changes can be thrown away.
type Stepper struct {
	Version *Version // that the run began with
	Source  Source
	Now     time.Time
	NewID   func() ids.ID
	Budget  Budget

	trial *trial
}

// LabelError refuses a start whose key is known. If the flow has seen that key,
// the start is a repeat, which needs no labels.
type LabelError struct {
	Key string
	error
}

func (e *LabelError) Unwrap() error { return e.error }

// Start begins a run, and steps it as far as the budget goes, which is at least
// its first step. If the flow has seen Header.Key, throw the Changes away. A key
// or label that cannot be made is a 422, which for a label of the file is in a
// *LabelError. Start reads no rows.
func (s Stepper) Start(start Start) (changes *Changes, err error) {
	defer catch(&err)
	x, err := s.newRun(start, Caller{})
	if err != nil {
		return nil, err
	}
	return x.run(nil), nil
}

// Wake goes on with a run's own work, and then with the wake-ups, in order. One
// that is stale or repeated is consumed without effect.
func (s Stepper) Wake(header Header, wakes []Wake) (changes *Changes, err error) {
	defer catch(&err)
	x := s.load(header)
	for _, wake := range wakes { // a busy run must not begin more work ahead of its cancel
		if wake.Call != nil && wake.Call.Order == orderCancel {
			x.obey(wake.Call)
		}
	}
	return x.run(wakes), nil
}

// Cancel ends a run and all that is live in it. Again it changes nothing, and a
// run that has ended otherwise is a 409.
func (s Stepper) Cancel(header Header, reason string) (changes *Changes, err error) {
	defer catch(&err)
	if header.Ending != nil && header.Ending.Status != tarry.RunCancelled {
		return nil, problem.New(http.StatusConflict, "The run has already ended as %s, so it cannot be cancelled.", header.Ending.Status)
	}
	x := s.load(header)
	x.cancel(reason)
	return x.run(nil), nil
}

// Retry takes a failed run up again. Any other run is a 409, and so is one that
// failed by a rejection or was called by another.
func (s Stepper) Retry(header Header) (changes *Changes, err error) {
	defer catch(&err)
	switch {
	case header.Status != tarry.RunFailed:
		return nil, problem.New(http.StatusConflict, "The run is %s, and only a failed run can be retried.", header.Status)
	case header.Ending.Cause.Exit == tarry.StepRejected:
		return nil, problem.New(http.StatusConflict, "The run failed because the step %q was rejected, and a retry cannot overrule a no. Start a new run to ask again.", header.Ending.Cause.stepID())
	case header.Caller.Run != 0:
		return nil, problem.New(http.StatusConflict, "The run was called by %s. Retry that run, which takes this one up again.", header.Caller.Run.Text(IDPrefix))
	}
	x := s.load(header)
	x.retry()
	return x.run(nil), nil
}

// newRun makes a run whose first step is on its agenda.
func (s Stepper) newRun(start Start, caller Caller) (*execution, error) {
	x := s.load(Header{
		ID: s.NewID(), Flow: s.Version.Name, Version: s.Version.Number, Status: tarry.RunRunning,
		Caller: caller, StartedAt: wait.At(s.Now),
	})
	x.isNew = true
	input, err := checkPayload(start.Input)
	if err != nil {
		return nil, problem.Invalid("input", "%v", err)
	}
	if len(start.Metadata) > 0 {
		if start.Metadata, err = checkPayload(start.Metadata); err != nil {
			return nil, problem.Invalid("metadata", "%v", err)
		}
	}
	trigger := x.keep(triggerName, start.Metadata, input)
	if err := x.identify(start, trigger); err != nil {
		return nil, err
	}
	x.enter(doStart, s.Version.Flow.Body, "", trigger)
	return x, nil
}

// identify gives a new run its key and labels. The file's are only defaults, so
// one that the start replaces is not evaluated.
func (x *execution) identify(start Start, trigger ref) error {
	flow, h := x.Version.Flow, &x.changes.Header
	renderer := (&scope{x: x, block: flow.Body, input: trigger}).renderer()
	text := func(field string, value *expr.Value) (string, error) {
		raw, err := x.render(renderer, value)
		if fault, ok := errors.AsType[*expr.Error](err); ok {
			return "", problem.Invalid(field, "the flow's template failed: %s", fault.Message)
		}
		if text, ok := jsonio.String(raw); ok {
			return text, nil
		}
		return "", problem.Invalid(field, "the flow's template must yield text or a number, not %s", jsonio.Describe(raw))
	}

	var err error
	// A called run belongs to its caller alone, so it has no key to share.
	fromFile := start.Key == "" && flow.IdempotencyKey != nil && h.Caller.Run == 0
	if h.Key = cmp.Or(start.Key, start.FallbackKey); fromFile {
		if h.Key, err = text("idempotencyKey", flow.IdempotencyKey); err != nil {
			return err
		}
	}
	if h.Key != "" || fromFile {
		if err := wait.CheckName("idempotencyKey", h.Key); err != nil {
			return err
		}
	}
	if len(start.Labels)+len(flow.Labels) == 0 {
		return nil
	}
	if err := wait.CheckLabels(start.Labels); err != nil {
		return err
	}
	h.Labels = map[string]string{}
	maps.Copy(h.Labels, start.Labels)
	for _, label := range flow.Labels {
		if _, given := h.Labels[label.Name]; given {
			continue
		}
		if h.Labels[label.Name], err = text("labels."+label.Name, label.Value); err != nil {
			return &LabelError{h.Key, err}
		}
	}
	if err := wait.CheckLabels(h.Labels); err != nil {
		return &LabelError{h.Key, err}
	}
	return nil
}
