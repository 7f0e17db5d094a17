package flow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/wait"
)

// MaxViewBytes bounds the inputs and outputs in one list of steps.
const MaxViewBytes = 16 << 20

// Wire returns the run as a list shows it, without its output and steps.
func (h *Header) Wire() tarry.Run {
	run := tarry.Run{
		ID: h.ID.Text(IDPrefix), Flow: h.Flow, Version: h.Version, Status: h.Status,
		Labels: h.Labels, IdempotencyKey: h.Key, Retries: h.Retries,
		StartedAt: *h.StartedAt.Wire(), EndedAt: wireTime(h.EndedAt),
	}
	if run.Labels == nil {
		run.Labels = map[string]string{}
	}
	if h.Caller.Run != 0 {
		run.CalledBy = h.Caller.Run.Text(IDPrefix)
	}
	switch h.Status {
	case tarry.RunRunning:
		run.Message = "Running."
	case tarry.RunWaiting:
		run.Message = "Waiting."
	case tarry.RunComplete:
		run.Message = "Completed."
	case tarry.RunCancelled:
		run.Message, run.Reason = "Cancelled.", h.Ending.Cause.Message
	case tarry.RunStopped:
		cause := h.Ending.Cause
		run.StoppedBy = &tarry.StepExit{Step: cause.stepID(), Exit: cause.Exit}
		run.Message = fmt.Sprintf("Stopped by the %s handler of the step %q.", cause.Exit, cause.stepID())
	case tarry.RunFailed:
		cause := h.Ending.Cause
		run.FailedBy = &tarry.StepExit{Step: cause.stepID(), Exit: cause.Exit}
		run.Message, run.Error = fmt.Sprintf("Failed at the step %q.", cause.stepID()), cause.String()
	}
	return run
}

func wireTime(at wait.Instant) *tarry.Time {
	if at == 0 {
		return nil
	}
	return at.Wire()
}

// View returns the run with its output, which costs one read once it has one,
// and with the steps of these rows.
func View(h *Header, rows []Row, outputs OutputReader, withValues bool) (run tarry.Run, err error) {
	run = h.Wire()
	if h.Status == tarry.RunComplete || h.Status == tarry.RunStopped {
		if run.Output, err = h.Ending.Output.payload(outputs); err != nil {
			return run, err
		}
	}
	if !withValues {
		outputs = nil
	}
	run.Steps, err = ViewSteps(rows, outputs)
	return run, err
}

// ViewSteps returns the instances among rows, by Seq. With outputs, it also
// reads their inputs and outputs, up to MaxViewBytes.
func ViewSteps(rows []Row, outputs OutputReader) ([]tarry.RunStep, error) {
	room := MaxViewBytes
	if len(rows) == 1 {
		room = 2 * MaxPayloadBytes // so that any value can be read somehow
	}
	return (&viewer{outputs: outputs, room: room}).steps(rows)
}

type viewer struct {
	outputs OutputReader
	room    int
	read    map[string][]byte
}

// Output implements OutputReader. A step's output is the next one's input, so
// each is read once.
func (v *viewer) Output(path string) (output []byte, err error) {
	if v.read[path] == nil {
		v.read[path], err = v.outputs.Output(path)
	}
	return v.read[path], err
}

func (v *viewer) steps(rows []Row) ([]tarry.RunStep, error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Seq == 0 })
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Seq, b.Seq) })
	steps := make([]tarry.RunStep, len(rows))
	if v.outputs != nil {
		v.read = map[string][]byte{}
	}
	for n := range rows {
		i, err := decodeInstance(&rows[n])
		if err != nil {
			return nil, err
		}
		if steps[n] = i.wire(); v.outputs == nil {
			continue
		}
		if steps[n].Input, err = v.value(i.In, &steps[n]); err != nil {
			return nil, err
		}
		if output := i.shownOutput(); output != nil {
			if steps[n].Output, err = v.value(*output, &steps[n]); err != nil {
				return nil, err
			}
		}
	}
	return steps, nil
}

func (v *viewer) value(r ref, step *tarry.RunStep) ([]byte, error) {
	if v.room >= 0 {
		payload, err := r.payload(v)
		if v.room -= len(payload); v.room >= 0 {
			return payload, err
		}
	}
	step.Truncated = true
	return nil, nil
}

func (i *instance) shownOutput() *ref {
	switch {
	case i.Late != nil:
		return i.Late.Output
	case i.live(), i.Aborted:
		return nil
	default:
		return &i.Out
	}
}

func (i *instance) wire() tarry.RunStep {
	_, id := splitPath(i.path)
	step := tarry.RunStep{
		ID: id, Path: i.path, Kind: string(i.Kind), Status: i.status, Error: i.Error,
		StartedAt: *i.Began.Wire(), EndedAt: wireTime(i.Ended),
	}
	if i.Wait != 0 {
		step.WaitID = i.Wait.Text(wait.IDPrefix)
	}
	if i.Run != 0 {
		step.RunID = i.Run.Text(IDPrefix)
	}
	switch {
	case i.Kind == KindEach && i.Limit > 0:
		step.Done, step.Total = &i.Done, &i.Total
	case i.Kind == KindRepeat:
		step.Done = &i.Done
	case i.Kind == KindParallel:
		step.Done = new(len(i.Results))
	case i.Late == nil:
	case i.Late.Status == tarry.StepComplete:
		step.Error = "Its request was already on its way, and succeeded."
	case i.Late.Status == tarry.StepError:
		step.Error = "Its request was already on its way, and failed: " + i.Late.Message
	}
	return step
}
