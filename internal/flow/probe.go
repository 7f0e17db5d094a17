package flow

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// A file's literal settings are checked by the functions that read them in a
// run, with a stand-in for each template.

// standIns are valid, and agree with any other setting that could be valid.
var standIns = map[string]string{
	"wait.duration":   `"1s"`,
	"wait.until":      `"2020-01-01"`,
	"wait.timeout":    `"1s"`,
	"wait.remind":     `"1h"`,
	"wait.timezone":   `"UTC"`,
	"wait.quorum":     `1`,
	"wait.callbacks":  `["party"]`,
	"wait.notify":     `{"url":"https://example.invalid"}`,
	"wait.notify.url": `"https://example.invalid"`,
	"http.url":        `"https://example.invalid"`,
	"http.method":     `"POST"`,
	"each.in":         `[]`,
	"call.flow":       `"flow"`,
}

// sample is settings with their templates replaced.
type sample struct {
	kind    string // the prefix of its fields
	members []expr.Member
	guessed []string // fields whose stand-in may be refused
}

func (p *parser) checkSettings(n *node, step *Step) {
	switch step.Kind {
	case KindWait:
		// Whether a message is for one party is known only if the parties are.
		notify := member(step.Settings, "notify")
		addressed := (usesPlaceholder(notify, expr.Party) || usesPlaceholder(notify, expr.OwnURL)) &&
			member(step.Settings, "callbacks").Template == nil && member(step.Settings, "approval").Template == nil &&
			member(notify, "each").Template == nil
		p.probe(n, step.Settings, func(raw []byte) error { return only(readWait(raw, addressed, time.Now())) })
	case KindHTTP:
		p.probe(n, step.Settings, func(raw []byte) error { return only(readRequest(raw)) })
	case KindEach:
		p.probe(n, step.Settings, func(raw []byte) error { return only(readEach(raw)) })
	case KindRepeat:
		p.probe(n, step.Settings, func(raw []byte) error { return only(readRepeat(raw)) })
	case KindCall:
		p.probe(n, step.Settings, func(raw []byte) error { return only(readCall(raw)) })
	}
}

func only[T any](_ T, err error) error { return err }

// member returns a part of an object that has templates, or else an empty value.
func member(v *expr.Value, name string) *expr.Value {
	for _, m := range v.Members {
		if m.Name == name {
			return m.Value
		}
	}
	return new(expr.Value)
}

// probe runs a check that stops at its first fault until it finds no more, each
// time without the setting that was wrong.
func (p *parser) probe(n *node, settings *expr.Value, check func(raw []byte) error) {
	s := &sample{}
	if n.parent != nil {
		s.kind = n.name + "."
	}
	for name, value := range jsonio.Members(s.of(settings).Literal) {
		s.members = append(s.members, expr.Member{Name: name, Value: &expr.Value{Literal: value}})
	}
	if member(settings, "callbacks").Template != nil {
		s.replace("callbacks")
	}
	for replaced := map[string]bool{}; ; {
		err := check(object(s.members).Literal)
		if err == nil {
			return
		}
		fault := firstFault(err)
		name := fault.Field[:strings.IndexAny(fault.Field+".", ".[")]
		wrong, given := n.locate(fault.Field), n.child(name) != nil
		if given && !replaced[name] && !s.mayBeGuessed(fault.Field) && wrong.kind != brokenNode {
			p.at(wrong.position, strings.TrimPrefix(n.pathFrom(nil)+"."+fault.Field, "."), "%s", fault.Message)
		}
		if replaced[name] {
			if !s.remove(name) {
				return
			}
			continue
		}
		replaced[name] = true
		s.replace(name)
	}
}

// of returns the value with stand-ins, and nil for a template that has none.
func (s *sample) of(v *expr.Value) *expr.Value {
	switch {
	case v.Literal != nil:
		return v
	case v.Members != nil:
		var members []expr.Member
		for _, m := range v.Members {
			if value := s.of(m.Value); value != nil {
				members = append(members, expr.Member{Name: m.Name, Value: value})
			}
		}
		return object(members)
	case v.Elements != nil:
		elements := make([]*expr.Value, len(v.Elements))
		for i, element := range v.Elements {
			if elements[i] = s.of(element); elements[i] == nil {
				elements[i] = s.guess()
			}
		}
		return list(elements)
	case isInside(v.Field, "wait.notify.body"): // any value will do
		return s.guess()
	case standIns[v.Field] != "":
		return &expr.Value{Literal: []byte(standIns[v.Field])}
	}
	s.guessed = append(s.guessed, strings.TrimPrefix(v.Field, s.kind))
	if v.Form == expr.AsText {
		return s.guess()
	}
	return nil
}

func (s *sample) guess() *expr.Value {
	return &expr.Value{Literal: fmt.Appendf(nil, `"template%d"`, len(s.guessed))}
}

// mayBeGuessed reports whether a fault could come from a stand-in: one in the
// same field, or in the same entry of a list.
func (s *sample) mayBeGuessed(field string) bool {
	if end := strings.IndexByte(field, ']'); end >= 0 {
		field = field[:end+1]
	}
	return slices.ContainsFunc(s.guessed, func(guess string) bool { return isInside(guess, field) })
}

func (s *sample) remove(name string) bool {
	before := len(s.members)
	s.members = slices.DeleteFunc(s.members, func(m expr.Member) bool { return m.Name == name })
	return len(s.members) < before
}

// replace puts a setting's stand-in in its place, if it has one.
func (s *sample) replace(name string) {
	s.remove(name)
	standIn := []byte(standIns[s.kind+name])
	if name == "callbacks" { // enough for the quorum, and reachable by a reminder
		var quorum int
		_ = jsonio.Unmarshal(jsonio.Child(object(s.members).Literal, "quorum"), &quorum) // its own fault comes later
		parties := make([][]byte, min(max(quorum, 1), wait.MaxParties))
		for i := range parties {
			parties[i] = fmt.Appendf(nil, `{"email":"party%d@example.invalid"}`, i)
		}
		standIn = jsonList(parties)
	}
	if len(standIn) > 0 {
		s.members = append(s.members, expr.Member{Name: name, Value: &expr.Value{Literal: standIn}})
	}
}

func firstFault(err error) tarry.FieldError {
	if p, ok := errors.AsType[*tarry.Problem](err); ok && len(p.Errors) > 0 {
		return p.Errors[0]
	}
	return tarry.FieldError{Message: err.Error()}
}

func (p *parser) report(n *node, err error) {
	if err != nil {
		p.in(n, "%s", firstFault(err).Message)
	}
}

// checkLabels checks an object that has only "labels".
func checkLabels(raw []byte) error {
	var fields fileFields
	if err := settingsDecoder().Decode(raw, &fields); err != nil {
		return err
	}
	for name, value := range jsonio.Members(jsonio.Child(raw, "labels")) {
		if string(value) == "null" {
			return problem.Invalid("labels."+name, "must be a string, not null")
		}
	}
	return wait.CheckLabels(fields.Labels)
}
