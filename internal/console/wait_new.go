package console

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// waitKinds are the tabs of the form. Each has the fields that only it takes.
var waitKinds = []struct {
	name, text string
	fields     func() []*field
}{
	{"approval", "Approval", func() []*field {
		return append([]*field{
			{Name: "approval.title", Label: "Question", Example: "Deploy v2 to production?", Required: true},
			{Name: "approval.text", Label: "Details", Type: "textarea"},
		}, partyFields()...)
	}},
	{"callbacks", "Callbacks", partyFields},
	{"duration", "A duration", func() []*field {
		return []*field{{Name: "duration", Label: "Duration", Example: "15m", Hint: "Such as 90s, 1h30m or 3d.", Required: true}}
	}},
	{"until", "A time", func() []*field {
		return []*field{
			{Name: "until", Label: "Until", Example: "2027-09-01 09:00", Required: true},
			{Name: "timezone", Label: "Time zone", Example: "UTC", Hint: "An IANA name, such as Europe/Berlin."},
		}
	}},
	{"json", "JSON", func() []*field {
		return []*field{{Name: "body", Label: "Request", Type: "code", Required: true, Example: `{"timeout": "1h"}`, Hint: "The body of POST /v1/waits, with any of its fields."}}
	}},
}

func partyFields() []*field {
	return []*field{
		{Name: "callbacks", Label: "Parties", Type: "textarea", Example: "alice\nbob <bob@example.com>", Hint: "One on each line. An address gets its link by mail. Empty: one party."},
		{Name: "quorum", Label: "Quorum", Example: "all", Hint: "How many must say yes."},
		{Name: "timeout", Label: "Timeout", Example: "30d", Hint: "A duration, an instant, or never."},
		{Name: "notify.url", Label: "Send the URLs to", Example: "https://chat.example/direct-messages", Hint: "Empty: copy them from the wait's page."},
	}
}

func labelsField() *field {
	return &field{Name: "labels", Label: "Labels", Type: "textarea", Example: "team=finance", Hint: "One KEY=VALUE on each line."}
}

func keyField() *field {
	return &field{Name: "idempotencyKey", Label: "Idempotency key", Hint: "The same key again makes nothing new."}
}

type waitForm struct {
	form
	Tabs       []link
	Main, More []*field
}

// MoreOpen reports whether the folded fields hold anything to see.
func (f *waitForm) MoreOpen() bool {
	for _, c := range f.More {
		if c.Value != "" || c.Fault != "" {
			return true
		}
	}
	return false
}

func (v *visit) createWait() error {
	chosen, f := waitKinds[0], new(waitForm)
	for _, kind := range waitKinds {
		if kind.name == v.query.Get("kind") {
			chosen = kind
		}
	}
	for _, kind := range waitKinds {
		f.Tabs = append(f.Tabs, link{Text: kind.text, Href: v.here("kind", kind.name), Current: kind.name == chosen.name})
	}
	if f.Main = chosen.fields(); chosen.name != "json" {
		f.More = []*field{
			{Name: "resume.url", Label: "Send the result to", Example: "https://app.example/decided"},
			labelsField(), keyField(),
			{Name: "data", Label: "Data", Type: "code", Hint: "Any JSON. It comes back untouched."},
		}
	}
	f.Fields = append(append(f.Fields, f.Main...), f.More...)
	p := page{Title: "New wait", Section: "waits", Crumbs: []link{{Text: "Waits", Href: "waits"}}, Body: f}
	return v.submit("new-wait", p, &f.form, func() error { return v.park(&f.form) })
}

func (v *visit) park(f *form) error {
	request, err := waitRequest(f)
	if err != nil {
		return err
	}
	plan, err := wait.Parse(request, v.now)
	if err == nil {
		err = v.Courier.Vet(v.ctx, plan)
	}
	if p, ok := errors.AsType[*tarry.Problem](err); ok && f.Field("body") != nil {
		return problem.Invalid("body", "%s", p.Detail)
	} else if err != nil {
		return err
	}
	result, created, err := v.Engine.Create(v.ctx, plan)
	if err != nil {
		return err
	}
	return v.done(waitAddress(result.ID), createdOrExisting(created, "created"))
}

func createdOrExisting(created bool, notice string) string {
	if !created {
		return "existing"
	}
	return notice
}

// waitRequest writes the JSON that the API would be sent. A required field goes
// in even when it is empty, so that it is refused there and never a default.
func waitRequest(f *form) ([]byte, error) {
	if f.Field("body") != nil {
		if f.text("body") == "" {
			return nil, problem.Invalid("body", "is empty; write {} for a wait with every default")
		}
		return []byte(f.Field("body").Value), nil
	}
	request := map[string]any{}
	for _, c := range f.Fields {
		if f.text(c.Name) == "" && !c.Required {
			continue
		}
		value, err := requestValue(f, c.Name)
		if err != nil {
			return nil, err
		}
		if outer, inner, nested := strings.Cut(c.Name, "."); !nested {
			request[outer] = value
		} else if object, begun := request[outer].(map[string]any); begun {
			object[inner] = value
		} else {
			request[outer] = map[string]any{inner: value}
		}
	}
	return jsonio.Marshal(request), nil
}

func requestValue(f *form, name string) (any, error) {
	switch name {
	case "callbacks":
		var callbacks []tarry.Callback
		for _, line := range f.lines(name) {
			callback := tarry.Callback{Name: line}
			if party, email, found := strings.Cut(line, " <"); found && strings.Contains(email, "@") && strings.HasSuffix(email, ">") {
				callback = tarry.Callback{Name: strings.TrimSpace(party), Email: strings.TrimSuffix(email, ">")}
			}
			callbacks = append(callbacks, callback)
		}
		return callbacks, nil
	case "labels":
		return parseLabels(name, f.lines(name))
	case "data":
		raw, err := f.json(name)
		return json.RawMessage(raw), err
	case "quorum":
		if quorum, err := strconv.Atoi(f.text(name)); err == nil {
			return quorum, nil
		}
	}
	return f.text(name), nil
}
