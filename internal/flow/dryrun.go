package flow

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// Limits of a dry run, with the runs that it calls.
const (
	MaxDryRunSteps = 50_000
	MaxDryRunBytes = 128 << 20
	MaxDryRunTime  = 30 * time.Second
	MaxDryRunYears = 1000 // on its own clock, whose instants must stay writable
)

// DryRunOptions are a dry run's view of the world.
type DryRunOptions struct {
	Now    time.Time // at its start
	Flows  Flows     // nil knows no flow
	Vetter Vetter    // nil lets everything pass
}

// DryRun steps a flow to its end in memory. It stores and sends nothing. A
// request that makes no sense for the flow is a 422, and so is a run past the limits.
func DryRun(ctx context.Context, version *Version, request tarry.RunRequest, options DryRunOptions) (*tarry.Run, error) {
	d := &dryRun{
		memory:  newMemory(cmp.Or[Flows](options.Flows, offline{}), cmp.Or[Vetter](options.Vetter, offline{})),
		request: request, began: options.Now, now: options.Now, ids: ids.NewSource(0), trials: map[ids.ID]*trial{},
	}
	if err := d.checkRequest(version.Flow); err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeoutCause(ctx, MaxDryRunTime, tooMuch("takes longer than "+MaxDryRunTime.String()))
	defer stop()

	top := &trial{dryRun: d, run: d.newRun(version), stopAfter: request.Step}
	changes, err := top.stepper().Start(Start{Input: request.Input, Key: request.IdempotencyKey, Labels: request.Labels})
	for current := top; ; {
		if err == nil {
			err = cmp.Or(current.commit(changes), context.Cause(ctx))
		}
		if err != nil {
			return nil, err
		}
		next, ok := d.next()
		if !ok {
			return top.view()
		}
		current = next.trial
		var wakes []Wake
		if wakes, err = next.happen(); err == nil {
			changes, err = current.stepper().Wake(current.run.header, wakes)
		}
		if err == nil && changes.Consumed < len(wakes) {
			current.send(wakes...)
		}
	}
}

func tooMuch(what string) error {
	return problem.New(http.StatusUnprocessableEntity, "The dry run %s. Try a smaller input, or stop earlier with --step.", what)
}

// offline is a world with no other flows, and no rules about what is sent.
type offline struct{}

func (offline) Flow(string) (*Version, error) { return nil, nil }
func (offline) VetWait(*Park) error           { return nil }
func (offline) VetRequest(*Request) error     { return nil }

type dryRun struct {
	*memory
	request tarry.RunRequest
	began   time.Time
	now     time.Time // jumps to each deadline in turn
	ids     *ids.Source
	trials  map[ids.ID]*trial
	steps   int

	// Answers come at once, and deadlines after them in their order. So a race
	// between people and a timer goes to the people.
	answers   []event
	deadlines []event
}

type event struct {
	trial  *trial
	at     wait.Instant
	happen func() ([]Wake, error)
}

func (d *dryRun) next() (next event, ok bool) {
	switch {
	case len(d.answers) > 0:
		next, d.answers = d.answers[0], d.answers[1:]
	case len(d.deadlines) > 0:
		next, d.deadlines = d.deadlines[0], d.deadlines[1:]
		if due := next.at.Time(); due.After(d.now) {
			d.now = due
		}
	default:
		return next, false
	}
	return next, true
}

// trial is one run in a dry run. A live run's Stepper has a nil one.
type trial struct {
	*dryRun
	run       *memoryRun
	keyPrefix string // of its steps in RunRequest.Simulate
	stopAfter string
	reached   bool

	settings map[string][]byte
	called   map[string]*trial
	dueAt    map[string]wait.Instant
}

func (t *trial) stepper() Stepper {
	return Stepper{Version: t.run.version, Source: t.run, Now: t.now, NewID: func() ids.ID { return t.ids.Next(t.began) }, trial: t}
}

func (t *trial) soon(happen func() ([]Wake, error)) {
	t.answers = append(t.answers, event{trial: t, happen: happen})
}

func (t *trial) send(wakes ...Wake) { t.soon(func() ([]Wake, error) { return wakes, nil }) }

func (t *trial) at(due wait.Instant, happen func() ([]Wake, error)) {
	place, _ := slices.BinarySearchFunc(t.deadlines, due, func(e event, due wait.Instant) int { return cmp.Or(cmp.Compare(e.at, due), -1) })
	t.deadlines = slices.Insert(t.deadlines, place, event{t, due, happen})
}

func (t *trial) stopsAfter(i *instance) bool {
	if t == nil || t.stopAfter != i.step.ID {
		return false
	}
	t.reached = true
	return true
}

func (t *trial) noteSettings(i *instance, slots *expr.Slots, raw []byte) {
	if t != nil {
		t.settings = put(t.settings, i.path, slots.Describe(raw))
		t.bytes += len(raw)
	}
}

func put[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// commit stores changes, and plans what the world does about them.
func (t *trial) commit(c *Changes) error {
	t.steps += c.Header.Instances - t.run.header.Instances
	t.trials[c.Header.ID] = t
	t.run.commit(c, wait.At(t.now))
	switch {
	case t.steps > MaxDryRunSteps:
		return tooMuch(fmt.Sprintf("has more than %d steps", MaxDryRunSteps))
	case t.bytes > MaxDryRunBytes:
		return tooLarge()
	case t.now.Year()-t.began.Year() > MaxDryRunYears:
		return tooMuch(fmt.Sprintf("waits for more than %d years", MaxDryRunYears))
	}
	for _, request := range c.Send {
		t.send(t.reply(&request))
	}
	for _, park := range c.Park {
		if err := t.planAnswers(t.waits[park.ID]); err != nil {
			return err
		}
	}
	for _, started := range c.Calls {
		h := started.Header
		called := &trial{dryRun: t.dryRun, run: t.runs[h.ID], keyPrefix: t.key(h.Caller.Path) + "."}
		t.trials[h.ID], t.called = called, put(t.called, h.Caller.Path, called)
		called.send()
	}
	for _, signal := range c.Signals {
		if receiver := t.trials[signal.Run]; receiver != nil { // a simulated call has no run
			receiver.send(signal.Wake)
		}
	}
	if c.Header.Busy() {
		t.send()
	}
	return nil
}

func tooLarge() error { return tooMuch(fmt.Sprintf("holds more than %d MiB", MaxDryRunBytes>>20)) }

func (t *trial) view() (*tarry.Run, error) {
	run, err := View(&t.run.header, nil, t.run, false)
	if err != nil {
		return nil, err
	}
	run.DryRun = true
	switch {
	case t.stopAfter == "":
	case !t.reached:
		run.Message += fmt.Sprintf(" The step %q was not tested, as the run did not come to its end.", t.stopAfter)
	case run.Status == tarry.RunComplete:
		run.Message = fmt.Sprintf("Completed as far as the step %q.", t.stopAfter)
	}
	run.Steps, err = t.appendSteps(run.Steps, "", &viewer{room: MaxViewBytes})
	return &run, err
}

// appendSteps puts the steps of a called run after the step that called it.
func (t *trial) appendSteps(all []tarry.RunStep, prefix string, v *viewer) ([]tarry.RunStep, error) {
	v.outputs = t.run
	steps, err := v.steps(t.run.allRows())
	for _, step := range steps {
		path := step.Path
		step.Path, step.WaitID, step.RunID, step.Settings = prefix+path, "", "", t.settings[path]
		step.DueAt = wireTime(t.dueAt[path])
		if all = append(all, step); t.called[path] != nil {
			if all, err = t.called[path].appendSteps(all, step.Path+"/call/", v); err != nil {
				break
			}
		}
	}
	return all, err
}
