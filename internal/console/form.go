package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// field is one control. Its Name is its path in the API's JSON, so that the
// API's problems find it.
type field struct {
	Name, Label, Hint, Example string
	Type                       string // text when empty; or password, checkbox, select, textarea or code
	Options                    []option
	Required, Focus            bool

	Value, Fault string
}

type option struct{ Value, Text string }

type form struct {
	Fields  []*field
	Trouble string // a problem that belongs to no field
}

// Field returns the field of this name, or nil.
func (f *form) Field(name string) *field {
	if i := slices.IndexFunc(f.Fields, func(c *field) bool { return c.Name == name }); i >= 0 {
		return f.Fields[i]
	}
	return nil
}

// Faults returns the fields that were refused.
func (f *form) Faults() []*field {
	return slices.DeleteFunc(slices.Clone(f.Fields), func(c *field) bool { return c.Fault == "" })
}

func (f *form) fill(values url.Values) {
	for _, c := range f.Fields {
		if values.Has(c.Name) {
			c.Value = strings.ReplaceAll(values.Get(c.Name), "\r\n", "\n")
		}
	}
}

func (f *form) text(name string) string { return strings.TrimSpace(f.Field(name).Value) }

func (f *form) lines(name string) (lines []string) {
	for line := range strings.Lines(f.Field(name).Value) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// json returns nil for an empty field.
func (f *form) json(name string) ([]byte, error) {
	if f.text(name) == "" {
		return nil, nil
	}
	raw, err := jsonio.Compact([]byte(f.text(name)))
	if err != nil {
		return nil, problem.Invalid(name, "is not valid JSON: %v", err)
	}
	return raw, nil
}

// holder returns the field that holds a path of the JSON, or nil.
func (f *form) holder(path string) *field {
	for ; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if c := f.Field(path); c != nil {
			return c
		}
	}
	return nil
}

// blame puts each part of an error beside its field, and returns the page's status.
func (v *visit) blame(f *form, err error) int {
	p := v.Engine.Explain(err)
	if len(p.Errors) == 0 {
		f.Trouble = p.Detail
	}
	for _, fault := range p.Errors {
		switch c := f.holder(fault.Field); {
		case c == nil:
			f.Trouble = strings.TrimSpace(f.Trouble + " " + fault.Field + ": " + fault.Message)
		case c.Name == fault.Field:
			c.Fault = sentence(fault.Message)
		default:
			c.Fault = fault.Field + ": " + fault.Message
		}
	}
	return p.Status
}

// submit shows a form, or acts on it. An act that succeeds answers by itself.
func (v *visit) submit(template string, p page, f *form, act func() error) error {
	status := http.StatusOK
	if v.posted() {
		f.fill(v.form)
		err := act()
		if err == nil {
			return nil
		}
		status = v.blame(f, err)
	}
	return v.render(status, template, p)
}

// question is a page that asks before it acts.
type question struct {
	form
	Detail, Submit, Back string
	Then                 string // where to go afterwards, if not Back
	Subjects             []string
	Destructive          bool
}

// ask acts once the question is answered, and goes back with a notice.
func (v *visit) ask(p page, q *question, notice string, act func() error) error {
	p.Body = q
	return v.submit("question", p, &q.form, func() error {
		if err := act(); err != nil {
			return err
		}
		return v.done(cmp.Or(q.Then, q.Back), notice)
	})
}

func reasonForm() form {
	return form{Fields: []*field{{Name: "reason", Label: "Reason", Hint: "Optional. It is kept with the result.", Focus: true}}}
}

func parseLabels(name string, pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if earlier, repeated := labels[key]; !found || repeated && earlier != value {
			return nil, problem.Invalid(name, "%s must be KEY=VALUE, with one value for each key", problem.Quote(pair))
		}
		labels[key] = value
	}
	return labels, nil
}
