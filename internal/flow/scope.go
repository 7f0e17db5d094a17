package flow

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// scope is what the templates at one place in a run can see. Parse has refused
// every name that could not be there.
type scope struct {
	x       *execution
	block   *Block
	prefix  string // of the paths in block
	input   ref
	ownWait ids.ID // of the wait step whose settings are rendered
}

func (s *scope) renderer() *expr.Renderer {
	renderer := &expr.Renderer{Scope: s}
	if s.x.trial != nil {
		renderer.NowMs = s.x.Now.UnixMilli()
	}
	return renderer
}

// prefixOf returns the prefix of a block that this place is within.
func (s *scope) prefixOf(outer *Block) string {
	prefix := s.prefix
	for block := s.block; block != outer; block = block.outer() {
		owner, _ := splitPrefix(prefix)
		prefix, _ = splitPath(owner)
	}
	return prefix
}

// around returns the owner and the key of the innermost block that passes the test.
func (s *scope) around(test func(*Block) bool) (owner *instance, key string) {
	path, key := splitPrefix(s.prefixOf(s.block.nearest(test)))
	return s.x.get(path), key
}

// instanceOf returns the one instance of a step that this place can mean, or nil.
func (s *scope) instanceOf(step *Step) *instance {
	if s.block.within(step.In) {
		return s.x.find(s.prefixOf(step.In) + step.ID)
	}
	if owner := s.instanceOf(step.In.Owner); owner != nil {
		return s.x.find(owner.prefix(step.In) + step.ID)
	}
	return nil
}

// Lookup implements expr.Scope.
func (s *scope) Lookup(path expr.Path) (expr.Found, error) {
	var value []byte
	switch path[0] {
	case inputName:
		return s.x.lookUpPayload(s.input, path, 1), nil
	case itemName:
		each, key := s.around((*Block).isItem)
		return s.x.lookUpPayload(each.item(must(strconv.Atoi(key))), path, 1), nil
	case indexName:
		_, key := s.around((*Block).isItem)
		value = []byte(key)
	case runName:
		value = fmt.Appendf(nil, `{"id":%q}`, s.x.header().ID.Text(IDPrefix))
	case statusName: // a notification is dropped once its wait has ended
		value = jsonio.AppendString(nil, string(tarry.StatusWaiting))
	case waitIDName:
		id := s.ownWait
		if id == 0 {
			asker, _ := s.around((*Block).isAsk)
			id = asker.Wait
		}
		value = jsonio.AppendString(nil, id.Text(wait.IDPrefix))
	default:
		s.x.missesWait = false
		if found := s.lookUpStep(path); !s.x.missesWait {
			return found, nil
		}
		return expr.Found{}, expr.Errorf("the wait of the step %q was cleared, so its answers are gone", path[0])
	}
	return expr.Descend(value, path, 1), nil
}

const maxExcerptBytes = 64 << 10

// lookUpStep keeps what a loop reads from outside itself as an excerpt. Without
// that, each item that read trigger.payload.currency would read the whole list
// beside it.
func (s *scope) lookUpStep(path expr.Path) expr.Found {
	x, step := s.x, s.x.Version.Flow.Step(path[0])
	home := x.Version.Flow.Body
	if step != nil {
		home = step.In
	}
	loop := s.block.nearest((*Block).isLoop)
	if loop == nil || home.within(loop) {
		return s.read(step, path)
	}
	shared := home.nearest(s.block.within)
	// A retry may run the step again, so it gets new excerpts.
	at := "=excerpts/" + digest(strconv.Itoa(x.header().Retries)+" "+s.prefixOf(shared)+path.String())
	var found expr.Found
	if kept := must(x.Output(at)); kept != nil && jsonio.Unmarshal(line(kept, 0), &found) == nil {
		found.JSON = line(kept, 1)
		return found
	}
	if found = s.read(step, path); len(found.JSON) <= maxExcerptBytes && found.Advice == "" && !x.missesWait {
		x.keep(at, jsonio.Marshal(found), found.JSON)
	}
	return found
}

// read looks into a step, or into the trigger for nil.
func (s *scope) read(step *Step, path expr.Path) expr.Found {
	i, parts := &instance{state: state{Out: ref{At: triggerName}}}, triggerParts
	if step != nil {
		if i, parts = s.instanceOf(step), step.parts(); i == nil {
			return expr.Found{Lack: "that step did not run"}
		}
	}
	if len(path) > 1 {
		return s.x.lookUpPart(i, path)
	}
	whole := expr.Found{Depth: 1, JSON: []byte("{")}
	for _, name := range parts {
		if part := s.x.lookUpPart(i, expr.Path{path[0], name}); part.Depth == 2 {
			whole.JSON = append(expr.AppendKey(whole.JSON, name), part.JSON...)
			whole.Advice = cmp.Or(whole.Advice, part.Advice)
		}
	}
	whole.JSON = append(whole.JSON, '}')
	return whole
}

func (x *execution) lookUpPayload(r ref, path expr.Path, depth int) expr.Found {
	found := expr.Descend(x.payload(r), path, depth)
	found.Advice = simulateAdvice(r.Unsimulated)
	return found
}

func (x *execution) lookUpPart(i *instance, path expr.Path) expr.Found {
	var value []byte
	switch path[1] {
	case "payload":
		return x.lookUpPayload(i.Out, path, 2)
	case "metadata":
		value = x.metadata(i.Out, len(path) == 2 || path[2] == "wait")
	case "status":
		value = jsonio.AppendString(nil, string(i.status))
	case "error":
		if value = []byte(null); i.status == tarry.StepError {
			value = jsonio.AppendString(nil, i.Error)
		}
	default:
		return x.lookUpAnswers(i, path)
	}
	return expr.Descend(value, path, 2)
}

func (x *execution) metadata(r ref, withWait bool) []byte {
	metadata := []byte("{}")
	if r.At != "" {
		if own := line(must(x.Output(r.At)), 0); len(own) > 0 {
			metadata = own
		}
	}
	if r.Wait == 0 || !withWait {
		return metadata
	}
	summary := []byte("{")
	for name, value := range jsonio.Members(x.waitJSON(r.Wait, false)) {
		switch name {
		case "mode", "parkedAt", "resumedBy", "resumedAt", "waitedMs":
			summary = append(expr.AppendKey(summary, name), value...)
		}
	}
	return withMember(metadata, "wait", append(summary, '}'))
}

// lookUpAnswers reads the parts of a wait step that stay with its wait.
func (x *execution) lookUpAnswers(i *instance, path expr.Path) expr.Found {
	lacking := func(why string) expr.Found { return expr.Found{Depth: 1, JSON: []byte("{}"), Lack: why} }
	if i.Wait == 0 {
		return lacking("its wait was never stored")
	}
	part := path[1]
	withCalls := part == "calls" || part == "request"
	if bytes.HasPrefix(x.waitJSON(i.Wait, withCalls), []byte(`{"id":""`)) {
		x.missesWait = true
	}
	if !withCalls {
		if value := jsonio.Child(x.waitJSON(i.Wait, false), part); value != nil {
			return expr.Descend(value, path, 2)
		}
		return lacking("its wait has no approval or rejectWhen")
	}
	calls, expected := []byte("{}"), ""
	for name, value := range jsonio.Members(x.waitJSON(i.Wait, true)) {
		switch name {
		case "calls":
			calls = value
		case "expected":
			expected = string(value)
		}
	}
	value := calls
	if part == "request" {
		if expected != "1" {
			return lacking("its wait has " + expected + " callbacks, not one; use " + path[0] + ".calls")
		}
		value = nil
		for _, call := range jsonio.Members(calls) {
			value = call
		}
		if value == nil {
			return lacking("nobody answered")
		}
	}
	found := expr.Descend(value, path, 2)
	found.Advice = simulateAdvice(i.Unsimulated)
	return found
}

// Address implements expr.Scope.
func (s *scope) Address(name, party string) (expr.Slot, error) {
	switch {
	case name == expr.Party && s.ownWait != 0:
		return expr.Slot{Party: true}, nil
	case name == expr.OwnURL && s.ownWait != 0:
		return expr.Slot{}, nil
	case name == expr.Party, s.block.nearest((*Block).isAsk) == nil: // reached in a way that Parse cannot see
		return expr.Slot{}, expr.Errorf("%s has no meaning here", name)
	}
	asker, _ := s.around((*Block).isAsk)
	if name == expr.OwnURL {
		if asker.Parties != 1 {
			return expr.Slot{}, expr.Errorf(`$callbackUrl needs a wait with one callback, and %q has %d; use callbackUrl("NAME")`, asker.step.ID, asker.Parties)
		}
		return expr.Slot{Wait: asker.Wait}, nil
	}
	place, ok := s.x.placeOf(asker, party)
	if !ok {
		return expr.Slot{}, expr.Errorf("the wait %q has no callback named %s", asker.step.ID, problem.Quote(party))
	}
	return expr.Slot{Wait: asker.Wait, Place: place}, nil
}
