package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// trial is the form of a dry run, and its result. Nothing is stored, so choosing
// another step of the result submits the form again.
type trial struct {
	form
	Href        string
	Simulations []simulation

	Run     *tarry.Run
	Diagram *diagram
	Panel   *panel
	Values  []*value
	Log     []stepRow
	Unshown int
}

type simulation struct {
	ID         string
	Exit, Body *field
}

// SimulationsOpen reports whether the folded fields hold anything to see.
func (t *trial) SimulationsOpen() bool {
	return t.Run != nil && t.Run.Status == tarry.RunFailed || slices.ContainsFunc(t.Simulations, func(s simulation) bool {
		return s.Exit.Value+s.Exit.Fault+s.Body.Value+s.Body.Fault != ""
	})
}

func inputField() *field {
	return &field{Name: "input", Label: "Input", Type: "code", Example: `{"number": 1042}`, Hint: "Any JSON. Steps read it as trigger.payload."}
}

func eachStep(block *flow.Block, visit func(*flow.Step)) {
	for _, step := range block.Steps {
		visit(step)
		for _, inner := range slices.Concat(step.Blocks, step.Handlers) {
			eachStep(inner, visit)
		}
	}
}

func newTrial(f *storedFlow) *trial {
	stop := &field{Name: "step", Label: "How far", Type: "select", Options: []option{{"", "The whole flow"}}}
	t := &trial{form: form{Fields: []*field{inputField(), stop}}, Href: flowAddress(f.Name)}
	eachStep(f.parsed.Flow.Body, func(step *flow.Step) {
		stop.Options = append(stop.Options, option{step.ID, "Test " + step.ID + ", and stop"})
		if !reachesOutside(step.Kind) {
			return
		}
		exits := []tarry.StepStatus{tarry.StepTimeout, tarry.StepRejected, tarry.StepCancelled, tarry.StepError}
		if step.Kind == flow.KindHTTP {
			exits = []tarry.StepStatus{tarry.StepError}
		}
		s := simulation{
			ID:   step.ID,
			Exit: &field{Name: "simulate." + step.ID, Label: "Ends as", Type: "select", Options: []option{{"", "Complete"}}},
			Body: &field{Name: "simulate." + step.ID + ".body", Label: "Its answer, as JSON"},
		}
		for _, exit := range exits {
			s.Exit.Options = append(s.Exit.Options, option{string(exit), lookOf(exit).Word})
		}
		t.Simulations, t.Fields = append(t.Simulations, s), append(t.Fields, s.Exit, s.Body)
	})
	return t
}

func (v *visit) tryFlow(f *storedFlow) error {
	t := newTrial(f)
	t.Field("step").Value = v.query.Get("step")
	p := underFlow(f.Name, "Dry run of version "+strconv.Itoa(f.Version))
	p.Body = t
	return v.submit("try", p, &t.form, func() error {
		request, err := t.request()
		if err != nil {
			return err
		}
		if t.Run, err = v.Runner.DryRun(v.ctx, f.parsed, request); err != nil {
			return err
		}
		if v.form.Has("download") {
			for i := range t.Run.Steps {
				step := &t.Run.Steps[i]
				step.Settings = withoutCredentials(flow.Kind(step.Kind), step.Settings)
			}
			return v.download(f.Name+"-dry-run", jsonio.Marshal(t.Run))
		}
		v.describeTrial(t, f.parsed.Flow)
		return v.show("try", p)
	})
}

func (t *trial) request() (request tarry.RunRequest, err error) {
	request = tarry.RunRequest{Step: t.text("step"), Simulate: map[string]tarry.Simulation{}}
	if request.Input, err = t.json("input"); err != nil {
		return request, err
	}
	for _, s := range t.Simulations {
		body, err := t.json(s.Body.Name)
		if err != nil {
			return request, err
		}
		if body != nil || s.Exit.Value != "" {
			request.Simulate[s.ID] = tarry.Simulation{Exit: tarry.StepStatus(s.Exit.Value), Body: body}
		}
	}
	return wait.DecodeRunRequest(jsonio.Marshal(request))
}

func (v *visit) describeTrial(t *trial, f *flow.Flow) {
	const stepsListed = 200
	steps, trace := t.Run.Steps, newTrace(t.Run)
	wanted := tarry.StepExit{Step: t.text("step")}
	wanted = *cmp.Or(t.Run.FailedBy, t.Run.StoppedBy, &wanted)
	if i := slices.IndexFunc(steps, func(step tarry.RunStep) bool {
		return step.ID == wanted.Step && step.Status == cmp.Or(wanted.Exit, step.Status)
	}); i >= 0 {
		trace.hotspots = []string{steps[i].Path}
	}
	trace.focusOn(v.form.Get("focus"))
	choose := func(path string) choice { return choice{Button: path} }

	t.Diagram, t.Values = draw(f, trace, trace.focus, choose), present(newValue("Output of the run", t.Run.Output, briefValueBytes, ""))
	t.Log, t.Unshown = v.stepRows(steps[:min(len(steps), stepsListed)], trace.selected(), choose), max(len(steps)-stepsListed, 0)
	if step := trace.at(trace.selected()); step != nil {
		t.Panel = v.panel(step, func(string) string { return "" })
		t.Panel.Started = nil
	}
}

func (v *visit) startFlow(f *storedFlow) error {
	q := &question{
		form:   form{Fields: []*field{inputField(), labelsField(), keyField()}},
		Detail: "This is a live run of the newest version. It parks real waits and sends real requests.",
		Submit: "Start the run", Back: flowAddress(f.Name),
	}
	p := underFlow(f.Name, "Start a run")
	if p.Body = q; v.form.Has("review") { // a dry run hands over its input
		q.fill(v.form)
		return v.render(http.StatusOK, "question", p)
	}
	return v.submit("question", p, &q.form, func() (err error) {
		request := tarry.RunRequest{IdempotencyKey: q.text("idempotencyKey")}
		if request.Input, err = q.json("input"); err != nil {
			return err
		}
		if request.Labels, err = parseLabels("labels", q.lines("labels")); err != nil {
			return err
		}
		if request, err = wait.DecodeRunRequest(jsonio.Marshal(request)); err != nil {
			return err
		}
		run, created, err := v.Runner.Start(v.ctx, f.Name, request, "")
		if err != nil {
			return err
		}
		return v.done("runs/"+run.ID, createdOrExisting(created, "started"))
	})
}
