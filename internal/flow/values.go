package flow

import (
	"encoding/json"
	"reflect"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
)

// site is where a template stands, which decides what it can see.
type site struct {
	block *Block
	index int   // of the first step in the block that has not finished
	base  *node // that field names count from

	beforeRun bool // in the file's idempotencyKey or labels
	inNotify  bool
	sent      bool // in a request's URL, headers or body
}

// use is a template whose names are checked when all steps are known.
type use struct {
	site
	node     *node
	template *expr.Template
}

// brokenTemplate stands for a value whose fault has been reported.
var brokenTemplate = new(expr.Template)

// value compiles a node. It checks keys and templates, and leaves it to probe
// to find a value of the wrong type.
func (p *parser) value(n *node, shape reflect.Type, at site) *expr.Value {
	switch n.kind {
	case mapNode:
		if shape.Kind() == reflect.Struct {
			p.checkKeys(n, shape)
		}
		return object(p.members(n, shape, at))
	case listNode:
		elements := make([]*expr.Value, len(n.children))
		for i, child := range n.children {
			elements[i] = p.value(child, innerShape(shape, reflect.Slice), at)
		}
		return list(elements)
	}
	text, templated := n.template()
	switch {
	case templated || n.kind == brokenNode:
		value := &expr.Value{Field: n.pathFrom(at.base), Sent: at.sent, Template: p.template(n, text, at)}
		if shape.Kind() == reflect.String {
			value.Form = expr.AsText
		}
		return value
	case shape.Kind() == reflect.String:
		return &expr.Value{Literal: expr.Textual(n.scalar)}
	default:
		return &expr.Value{Literal: n.scalar}
	}
}

func innerShape(shape reflect.Type, kind reflect.Kind) reflect.Type {
	if shape.Kind() == kind && !takesAnything(shape) {
		return shape.Elem()
	}
	return reflect.TypeFor[json.RawMessage]()
}

func (p *parser) template(n *node, text string, at site) *expr.Template {
	if p.templates++; p.templates == MaxTemplates+1 {
		p.in(n, "is one template too many; a file has at most %d", MaxTemplates)
	}
	if p.templates > MaxTemplates || n.kind == brokenNode {
		return brokenTemplate
	}
	template, err := expr.ParseTemplate(text)
	if err != nil {
		p.in(n, "%v", err)
		return brokenTemplate
	}
	p.uses = append(p.uses, use{at, n, template})
	return template
}

func (p *parser) members(n *node, shape reflect.Type, at site) []expr.Member {
	isRequest := is[httpFields](shape) || is[tarry.Notify](shape)
	members := make([]expr.Member, len(n.children))
	for i, child := range n.children {
		k, inner := key{shape: innerShape(shape, reflect.Map)}, at
		if shape.Kind() == reflect.Struct {
			k, _ = keyOf(shape, child.name)
		}
		if expr.HasTemplate(child.name) {
			p.inKey(child, `a key cannot hold {{ … }}; build the whole object in one template, as in "{{ {[name]: 1} }}"`)
		}
		if is[tarry.Notify](k.shape) {
			inner.inNotify = true
			if !p.expect(child, mapNode) {
				child.kind = brokenNode
			}
		}
		if isRequest {
			inner.sent = k.name == "url" || k.name == "headers" || k.name == "body" || k.name == "payload"
		}
		members[i] = expr.Member{Name: child.name, Value: p.value(child, k.shape, inner)}
		if isRequest && k.name == "url" {
			members[i].Value.Form = expr.AsURL
		}
	}
	if isRequest {
		p.checkOrigin(n, members)
	}
	return members
}

func object(members []expr.Member) *expr.Value {
	literal := []byte("{")
	for _, member := range members {
		if member.Value.Literal == nil {
			return &expr.Value{Members: members}
		}
		literal = append(expr.AppendKey(literal, member.Name), member.Value.Literal...)
	}
	return &expr.Value{Literal: append(literal, '}')}
}

func list(elements []*expr.Value) *expr.Value {
	literals := make([][]byte, len(elements))
	for i, element := range elements {
		if literals[i] = element.Literal; element.Literal == nil {
			return &expr.Value{Elements: elements}
		}
	}
	return &expr.Value{Literal: jsonList(literals)}
}

func jsonList(elements [][]byte) []byte {
	raw := []byte("[")
	for i, element := range elements {
		if i > 0 {
			raw = append(raw, ',')
		}
		raw = append(raw, element...)
	}
	return append(raw, ']')
}
