package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/runner"
)

const firstFlow = `name: ship-it
description: Ask before a release, then let it settle.
steps:
  - id: approve
    wait:
      timeout: 1d
      approval:
        title: Ship it?
    on:
      rejected: end

  - id: settle
    wait:
      duration: 10m
`

type editor struct {
	form
	Back    string
	Line    int // to begin at
	Checked bool
	Diagram *diagram
	Errors  []sourceError
}

// sourceError is a fault with the line that it is in, split at its column.
type sourceError struct {
	tarry.FieldError
	Before, At, After string
}

func (v *visit) createFlow() error {
	p := page{Title: "New flow", Section: "flows", Crumbs: []link{{Text: "Flows", Href: "flows"}}}
	return v.edit(p, "flows", "", firstFlow)
}

func (v *visit) editFlow(f *storedFlow) error {
	return v.edit(underFlow(f.Name, "Edit "+f.Name), flowAddress(f.Name), f.Name, f.Source)
}

// edit takes an empty name for a new flow, whose file then names it.
func (v *visit) edit(p page, back, name, source string) error {
	file := &field{Name: "source", Value: source}
	e := &editor{form: form{Fields: []*field{file}}, Back: back, Line: v.number("line")}
	e.fill(v.form)
	p.Body = e

	parsed, name, err := v.checkFlow(name, []byte(file.Value))
	if err == nil && v.form.Has("save") {
		if _, err = v.Runner.PutFlow(v.ctx, name, []byte(file.Value)); err == nil {
			return v.done(flowAddress(name), "saved")
		}
	}
	if err != nil && v.posted() {
		refusal := v.Engine.Explain(err)
		if e.Errors = locate(refusal.Errors, file.Value); e.Errors == nil {
			e.Trouble = refusal.Detail
		}
		return v.render(refusal.Status, "editor", p)
	}
	if parsed != nil {
		e.Checked, e.Diagram = v.posted(), draw(parsed, nil, "", func(string) choice { return choice{} })
	}
	return v.show("editor", p)
}

func (v *visit) checkFlow(name string, source []byte) (parsed *flow.Flow, _ string, err error) {
	if name != "" {
		parsed, err = runner.CheckFlow(name, source)
		return parsed, name, err
	}
	if parsed, err = flow.Parse(source); err != nil {
		return nil, "", err
	}
	if parsed.Name == "" {
		return nil, "", problem.Invalid("name", `is missing; begin the file with a line such as "name: pay-invoice"`)
	}
	switch _, _, err := v.Runner.GetFlow(v.ctx, parsed.Name, 0); {
	case err == nil:
		return parsed, "", problem.Invalid("name", "there is already a flow %s; choose another name, or edit that flow", problem.Quote(parsed.Name))
	case !problem.Is(err, http.StatusNotFound):
		return parsed, "", err
	}
	return parsed, parsed.Name, nil
}

func locate(faults []tarry.FieldError, source string) (located []sourceError) {
	const around = 60
	lines := strings.Split(source, "\n")
	for _, fault := range faults {
		if fault.Line == 0 && fault.Field == "name" {
			fault.Line, fault.Column = 1+max(slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "name:") }), 0), 1
		}
		e := sourceError{FieldError: fault}
		if fault.Line >= 1 && fault.Line <= len(lines) {
			line := []rune(lines[fault.Line-1] + " ")
			at := max(min(fault.Column, len(line)), 1) - 1
			e.Before = strings.TrimLeft(string(line[max(at-around, 0):at]), " ")
			e.At, e.After = string(line[at]), string(line[at+1:min(at+around, len(line))])
		}
		located = append(located, e)
	}
	return located
}
