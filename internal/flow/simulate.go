package flow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

const simulated = "This exit was simulated."

var simulatedExits = []tarry.StepStatus{tarry.StepComplete, tarry.StepTimeout, tarry.StepRejected, tarry.StepCancelled, tarry.StepError}

func simulateAdvice(key string) string {
	if key == "" {
		return ""
	}
	return fmt.Sprintf("a dry run has no real answer from %q, so give it one with --simulate %s=@answer.json", key, key)
}

func (d *dryRun) checkRequest(flow *Flow) error {
	if id := d.request.Step; id != "" && flow.Step(id) == nil {
		return unknownStep("step", id, flow)
	}
	for _, key := range slices.Sorted(maps.Keys(d.request.Simulate)) {
		if err := d.checkSimulation("simulate."+key, key, d.request.Simulate[key], flow); err != nil {
			return err
		}
	}
	return nil
}

func unknownStep(field, id string, flow *Flow) error {
	return problem.Invalid(field, "%s %s", problem.Quote(id), jsonio.UnknownName(id, "step", slices.Sorted(maps.Keys(flow.steps))))
}

func (d *dryRun) checkSimulation(field, key string, s tarry.Simulation, flow *Flow) error {
	id, inner, isInner := strings.Cut(key, ".")
	step := flow.Step(id)
	if step == nil {
		return unknownStep(field, id, flow)
	}
	if _, err := checkPayload(s.Body); err != nil {
		return problem.Invalid(field+".body", "%v", err)
	}
	switch exit := cmp.Or(s.Exit, tarry.StepComplete); {
	case !slices.Contains(simulatedExits, exit):
		return problem.Invalid(field, "%s is not an exit; it must be %s", problem.Quote(string(exit)), orList(simulatedExits))
	case isInner && step.Kind != KindCall:
		return problem.Invalid(field, "%q is not a call step, so it has no steps of another flow", id)
	case step.Kind != KindWait && step.Kind != KindHTTP && step.Kind != KindCall:
		return problem.Invalid(field, "%q is a %s step; only wait, http and call steps depend on the world outside", id, step.Kind)
	case step.Kind == KindHTTP && exit != tarry.StepComplete && exit != tarry.StepError:
		return problem.Invalid(field, "an http step cannot take the exit %s; simulate error", exit)
	case !isInner:
		return nil
	}
	name, isLiteral := jsonio.String(member(step.Settings, "flow").Literal)
	if !isLiteral {
		name, isLiteral = jsonio.String(jsonio.Child(step.Settings.Literal, "flow"))
	}
	if !isLiteral {
		return nil
	}
	called, err := d.Flow(name)
	if called == nil {
		return err
	}
	return d.checkSimulation(field, inner, s, called.Flow)
}

// key returns the name of a step in RunRequest.Simulate.
func (t *trial) key(path string) string {
	_, id := splitPath(path)
	return t.keyPrefix + id
}

// simulation returns what happens at a step, and its key if its answer is made up.
func (t *trial) simulation(path string) (s tarry.Simulation, unsimulated string) {
	s = t.request.Simulate[t.key(path)]
	if s.Body == nil {
		unsimulated = t.key(path)
	}
	s.Exit = cmp.Or(s.Exit, tarry.StepComplete)
	return s, unsimulated
}

func (t *trial) reply(request *Request) Wake {
	s, unsimulated := t.simulation(request.Path)
	wake := Wake{
		Path: request.Path, ID: request.ID, Status: tarry.StatusComplete,
		Reply: &Reply{Status: http.StatusOK, Body: s.Body}, unsimulated: unsimulated,
	}
	if s.Exit == tarry.StepError {
		wake.Status, wake.Error, wake.Reply.Status = tarry.StatusFailed, simulated, http.StatusInternalServerError
	}
	return wake
}

func (t *trial) simulatesCall(i *instance) bool {
	if t == nil {
		return false
	}
	_, ok := t.request.Simulate[t.key(i.path)]
	return ok
}

func (t *trial) answerCall(i *instance) {
	s, unsimulated := t.simulation(i.path)
	t.send(Wake{Path: i.path, ID: i.Run, Error: simulated, Call: &callNote{Exit: s.Exit, Output: s.Body}, unsimulated: unsimulated})
}

// planAnswers decides when a wait ends. The wait's own rules decide how.
func (t *trial) planAnswers(w *memoryWait) error {
	s, unsimulated := t.simulation(w.Path)
	field, spec, isTimer := "simulate."+t.key(w.Path), w.Plan.Spec, w.Plan.Mode != tarry.ModeWebhook
	switch {
	case isTimer && (s.Body != nil || s.Exit != tarry.StepComplete && s.Exit != tarry.StepCancelled):
		return problem.Invalid(field, "this wait is for a time, so it takes no answer, and can only complete or be cancelled")
	case s.Exit == tarry.StepRejected && !spec.TakesNo():
		return problem.Invalid(field, "this wait has no approval or rejectWhen, so nobody can reject it")
	case s.Exit == tarry.StepTimeout && w.state.DueAt == wait.Never:
		return problem.Invalid(field, "this wait's timeout is never")
	}
	t.dueAt = put(t.dueAt, w.Path, w.state.DueAt)
	end := func() ([]Wake, error) {
		var err error
		if !w.state.Status.Ended() {
			err = t.end(w, s, field)
		}
		return []Wake{{Path: w.Path, ID: w.ID, Status: w.state.Status, unsimulated: unsimulated}}, err
	}
	if s.Exit == tarry.StepTimeout || isTimer && s.Exit == tarry.StepComplete {
		t.at(w.state.DueAt, end)
	} else {
		t.soon(end)
	}
	return nil
}

func (t *trial) end(w *memoryWait, s tarry.Simulation, field string) error {
	now := wait.At(t.now)
	switch {
	case s.Exit == tarry.StepCancelled:
		return w.apply(wait.Cancel{Reason: simulated}, now)
	case s.Exit == tarry.StepError:
		w.state.Status, w.state.EndedAt, w.state.Note = tarry.StatusFailed, now, simulated
		return nil
	case s.Exit == tarry.StepTimeout, w.Plan.Mode != tarry.ModeWebhook:
		return w.apply(wait.Tick{}, now)
	case s.Exit == tarry.StepComplete && s.Body == nil:
		var summary wait.Summary
		summary, w.calls = wait.DryRun(w.Plan, now)
		w.state = summary.State
		w.state.ID = w.ID
		return nil
	}
	answer, err := simulatedAnswer(w.Plan.Spec, s)
	if err != nil {
		return problem.Invalid(field+".body", "%v", err)
	}
	if t.bytes += len(answer.Call) * w.state.Expected; t.bytes > MaxDryRunBytes {
		return tooLarge()
	}
	for ; answer.Place < w.state.Expected && !w.state.Status.Ended(); answer.Place++ {
		if err := w.apply(answer, now); err != nil {
			return err
		}
	}
	return nil
}

// simulatedAnswer returns what every party says.
func simulatedAnswer(spec *wait.Spec, s tarry.Simulation) (answer wait.Answer, err error) {
	call := wait.Call{Query: []byte("{}"), Headers: []byte("{}")}
	if call.Body.JSON, err = checkPayload(s.Body); err != nil {
		return answer, err
	}
	if spec.Approval != nil && jsonio.Child(call.Body.JSON, wait.DecisionField) == nil {
		decision := wait.Approved
		if s.Exit == tarry.StepRejected {
			decision = wait.Rejected
		}
		call.Body.JSON = withMember(call.Body.JSON, wait.DecisionField, jsonio.AppendString(nil, decision))
	}
	if answer.Vote, err = spec.Judge(&call); err != nil {
		return answer, err
	}
	switch {
	case s.Exit == tarry.StepRejected:
		answer.Vote = wait.No
	case answer.Vote == wait.Abstain && onlyReadsBody(spec.CompleteWhen):
		return answer, errors.New("does not fit the wait's completeWhen, so the wait would ignore it")
	case answer.Vote == wait.Abstain: // a simulation has no query or headers to fit with
		answer.Vote = wait.Yes
	}
	answer.Call = call.Encode()
	return answer, nil
}

func onlyReadsBody(condition wait.Condition) bool {
	for path := range condition {
		if !strings.HasPrefix(path, "body") {
			return false
		}
	}
	return true
}
