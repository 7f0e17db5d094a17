package flow

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// anchorPrefix begins the top-level keys that are ignored.
const anchorPrefix = "x-"

// Parse checks a flow file, in YAML or JSON. Its error is a 422 *tarry.Problem
// that lists every fault with its line and column.
func Parse(source []byte) (*Flow, error) {
	p := &parser{flow: &Flow{steps: map[string]*Step{}}}
	if root := read(source, &p.faults); root != nil {
		p.file(root)
		p.checkUses()
	}
	if err := p.problem(); err != nil {
		return nil, err
	}
	return p.flow, nil
}

type parser struct {
	faults
	flow      *Flow
	stepCount int
	templates int
	uses      []use
}

// CheckName checks the name of a flow or of a branch.
func CheckName(field, name string) error {
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && r != '-' && r != '_'
	}
	if name == "" || len(name) > MaxNameBytes || strings.ContainsFunc(name, odd) {
		return problem.Invalid(field, "%s is not a name; use from 1 to %d letters, digits, - and _", problem.Quote(name), MaxNameBytes)
	}
	return nil
}

func (p *parser) file(n *node) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return strings.HasPrefix(child.name, anchorPrefix) })
	shape := reflect.TypeFor[fileFields]()
	if !p.checkKeys(n, shape) {
		return
	}
	flow := p.flow
	if name := n.child("name"); name != nil {
		flow.Name = p.word(n, shape, "name")
		if name.kind == scalarNode {
			p.report(name, CheckName("", expr.Text(name.scalar)))
		}
	}
	flow.Description = p.word(n, shape, "description")
	flow.Webhook = p.word(n, shape, "trigger") != ""

	flow.Body = &Block{Role: RoleBody}
	at := site{block: flow.Body, base: n, beforeRun: true}
	if key := n.child("idempotencyKey"); key != nil {
		flow.IdempotencyKey = p.value(key, reflect.TypeFor[string](), at)
		if literal := flow.IdempotencyKey.Literal; literal != nil {
			p.in(key, "has no {{ … }}, so every run would have the same key and only the first would start")
		}
	}
	if labels := n.child("labels"); labels != nil && p.expect(labels, mapNode) {
		flow.Labels = p.members(labels, reflect.TypeFor[map[string]string](), at)
		p.probe(n, object([]expr.Member{{Name: "labels", Value: object(flow.Labels)}}), checkLabels)
	}
	p.steps(n.child("steps"), flow.Body)
}

func (p *parser) expect(n *node, kind nodeKind) bool {
	if n.kind != kind {
		p.in(n, "must be %s, not %s", (&node{kind: kind}).describe(), n.describe())
	}
	return n.kind == kind
}

// checkKeys reports a map's unknown and missing keys, and drops the unknown.
func (p *parser) checkKeys(n *node, shape reflect.Type) bool {
	if !p.expect(n, mapNode) {
		return false
	}
	var names []string
	for _, k := range keysOf(shape) {
		names = append(names, k.name)
		if k.required && n.child(k.name) == nil {
			p.in(n, "needs %q", k.name)
		}
	}
	for _, child := range n.children {
		switch home := kindWithKey(n, shape, child.name); {
		case slices.Contains(names, child.name):
		case is[waitFields](shape) && slices.Contains(ownedByRun, child.name):
			p.inKey(child, "belongs to the run, so a wait step cannot set it")
		case home != "":
			p.inKey(child, "belongs to %q; indent it under that", home)
		case child.name == "on":
			p.inKey(child, `belongs to the step; indent it as far as "id"`)
		default:
			p.inKey(child, "%s", jsonio.UnknownName(child.name, "key", names))
		}
	}
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return !slices.Contains(names, child.name) })
	return true
}

// kindWithKey returns the kind of a step's node, if that kind has such a key.
func kindWithKey(n *node, shape reflect.Type, name string) string {
	if _, own := keyOf(shape, name); own || !is[stepFields](shape) {
		return ""
	}
	for _, kind := range kinds {
		if k, _ := keyOf(shape, string(kind)); k.shape.Kind() == reflect.Struct && n.child(k.name) != nil {
			if _, ok := keyOf(k.shape, name); ok {
				return k.name
			}
		}
	}
	return ""
}

// word reads a fixed text from a map, and returns "" if it is absent or wrong.
func (p *parser) word(parent *node, shape reflect.Type, name string) string {
	k, _ := keyOf(shape, name)
	return p.choice(parent.child(name), k)
}

func (p *parser) choice(n *node, k key) string {
	switch {
	case n == nil:
	case k.choices != nil && !slices.Contains(k.choices, expr.Text(n.scalar)):
		p.in(n, "must be %s, not %s", orList(k.choices), n.describe())
	case n.kind != scalarNode || string(n.scalar) == "null":
		p.in(n, "must be text, not %s", n.describe())
	default:
		return expr.Text(n.scalar)
	}
	return ""
}

func orList[T ~string](words []T) string {
	list := string(words[0])
	for i, word := range words[1:] {
		if i == len(words)-2 {
			return list + " or " + string(word)
		}
		list += ", " + string(word)
	}
	return list
}

// steps fills a block. A missing list has been reported, where one is needed.
func (p *parser) steps(n *node, block *Block) {
	if n == nil || !p.expect(n, listNode) {
		return
	}
	depth := 0
	for around := block; around != nil; around = around.outer() {
		depth++
	}
	switch {
	case depth > MaxNesting:
		p.in(n, "nests steps more than %d levels deep; move some to a flow that this one calls", MaxNesting)
		return
	case len(n.children) == 0 && block.Role != RoleCase && block.Role != RoleHandler:
		p.in(n, "needs at least one step")
	}
	for _, child := range n.children {
		if p.stepCount++; p.stepCount == MaxSteps+1 {
			p.in(child, "is one step too many; a file has at most %d", MaxSteps)
		}
		if p.stepCount <= MaxSteps && p.checkKeys(child, reflect.TypeFor[stepFields]()) {
			step := &Step{Line: child.line, Column: child.column, In: block, Index: len(block.Steps)}
			block.Steps = append(block.Steps, step)
			p.step(child, step)
		}
	}
}

func (p *parser) step(n *node, step *Step) {
	p.id(n, step)
	for _, child := range n.children {
		switch kind := Kind(child.name); {
		case !slices.Contains(kinds, kind):
		case step.Kind != "":
			p.inKey(child, "is a second kind beside %q; make it a step of its own", step.Kind)
		default:
			step.Kind = kind
			p.kind(child, step, site{block: step.In, index: step.Index, base: n})
		}
	}
	if step.Kind == "" {
		p.in(n, "needs one kind: %s", orList(kinds))
	}
	if on := n.child("on"); on != nil && p.checkKeys(on, reflect.TypeFor[exitFields]()) {
		for _, child := range on.children {
			p.handler(child, step)
		}
	}
}

func (p *parser) id(parent *node, step *Step) {
	n := parent.child("id")
	if n == nil {
		return
	}
	step.ID = expr.Text(n.scalar)
	switch id, other := problem.Quote(step.ID), p.flow.steps[step.ID]; {
	case n.kind != scalarNode || string(n.scalar) == "null":
		p.in(n, "must be text, not %s", n.describe())
	case !expr.IsIdentifier(step.ID) || len(step.ID) > MaxNameBytes:
		p.in(n, "%s is not a JavaScript identifier of up to %d bytes; use letters, digits and _, as in sendInvoice", id, MaxNameBytes)
	case expr.IsBuiltIn(step.ID) || step.ID == triggerName || step.ID[0] == '$':
		p.in(n, "%s already has a meaning in expressions, as have all names that begin with $; choose another", id)
	case other != nil:
		p.in(n, "%s is already the id of the step on line %d", id, other.Line)
	default:
		p.flow.steps[step.ID] = step
	}
}

func (p *parser) kind(n *node, step *Step, at site) {
	k, _ := keyOf(reflect.TypeFor[stepFields](), string(step.Kind))
	switch {
	case step.Kind == KindSwitch:
		p.cases(n, step, at)
	case step.Kind == KindSet:
		step.Settings = p.value(n, k.shape, at)
	case step.Kind == KindFail:
		if p.choice(n, k); n.kind == scalarNode {
			step.Settings = p.value(n, k.shape, at)
		}
	case step.Kind == KindWait && string(n.scalar) == "null":
		p.in(n, "is empty; indent its settings under it, or write {} to wait for one callback")
	case !p.checkKeys(n, k.shape):
	case step.Kind == KindParallel:
		step.JoinFirst = p.word(n, k.shape, "join") == "first"
		p.branches(n.child("branches"), step)
	default:
		p.settings(n, step, k.shape, at)
	}
}

func (p *parser) block(n *node, owner *Step, role Role, key string) *Block {
	block := &Block{Role: role, Key: key, Owner: owner}
	owner.Blocks = append(owner.Blocks, block)
	p.steps(n, block)
	return block
}

// settings reads a kind that has a map of settings, and perhaps steps beside them.
func (p *parser) settings(n *node, step *Step, shape reflect.Type, at site) {
	take := func(name string) *node {
		child := n.child(name)
		n.children = slices.DeleteFunc(n.children, func(other *node) bool { return other == child })
		return child
	}
	switch step.Kind {
	case KindWait:
		if ask := take("ask"); ask != nil {
			p.block(ask, step, RoleAsk, "ask")
		}
	case KindEach:
		p.block(take("steps"), step, RoleItem, "")
	case KindRepeat:
		round := p.block(take("steps"), step, RoleRound, "")
		round.Condition = p.condition(take("until"), site{block: round, index: len(round.Steps), base: at.base})
	}
	step.Settings = object(p.members(n, shape, at))
	p.checkSettings(n, step)
}

func (p *parser) condition(n *node, at site) *expr.Value {
	if n == nil {
		return nil
	}
	value := p.value(n, reflect.TypeFor[bool](), at)
	isBoolean := string(value.Literal) == "true" || string(value.Literal) == "false"
	if !isBoolean && value.Template != brokenTemplate && (value.Template == nil || value.Template.Single() == nil) {
		p.in(n, `must be one expression that yields true or false, as in "{{ $json.total > 100 }}"`)
	}
	return value
}

func (p *parser) cases(n *node, step *Step, at site) {
	if !p.expect(n, listNode) {
		return
	}
	if len(n.children) == 0 || len(n.children) > MaxBranches {
		p.in(n, "needs from 1 to %d cases", MaxBranches)
		return
	}
	for i, child := range n.children {
		if !p.checkKeys(child, reflect.TypeFor[caseFields]()) {
			continue
		}
		block := p.block(child.child("steps"), step, RoleCase, strconv.Itoa(i))
		if block.Condition = p.condition(child.child("if"), at); block.Condition == nil && i < len(n.children)-1 {
			p.in(child, `needs "if"; only the last case can be the default`)
		}
	}
}

func (p *parser) branches(n *node, step *Step) {
	if n == nil || !p.expect(n, mapNode) {
		return
	}
	if len(n.children) == 0 || len(n.children) > MaxBranches {
		p.in(n, "needs from 1 to %d branches", MaxBranches)
		return
	}
	for _, child := range n.children {
		if err := CheckName("", child.name); err != nil {
			p.inKey(child, "%s", firstFault(err).Message)
		}
		p.block(child, step, RoleBranch, child.name)
	}
}

func (p *parser) handler(n *node, step *Step) {
	block := &Block{Role: RoleHandler, Key: "on." + n.name, Owner: step, Exit: tarry.StepStatus(n.name), After: AfterEnd}
	step.Handlers = append(step.Handlers, block)
	if block.Exit != tarry.StepError && (step.Kind == KindHTTP || step.Kind == KindSet || step.Kind == KindFail) {
		p.inKey(n, `could never run: it is an exit of waits, and whatever goes wrong in %q is an "error"`, step.Kind)
	}
	shape, after := reflect.TypeFor[handlerFields](), n
	if n.kind != scalarNode {
		if !p.checkKeys(n, shape) {
			return
		}
		p.steps(n.child("steps"), block)
		after = n.child("after")
	}
	k, _ := keyOf(shape, "after")
	if word := p.choice(after, k); word != "" {
		block.After = After(word)
	}
	if block.After == AfterSkip && step.In.nearest((*Block).isSkippable) == nil {
		p.in(after, "skip ends an item, a round or a branch, and this step is in none; use continue or end")
	}
}
