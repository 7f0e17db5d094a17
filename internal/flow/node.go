package flow

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

type nodeKind int

const (
	scalarNode nodeKind = iota
	mapNode
	listNode
	brokenNode // its fault has been reported
)

type position struct{ line, column int }

// node is a value in a file, with anchors expanded.
type node struct {
	position
	kind     nodeKind
	scalar   []byte // as JSON
	children []*node

	parent *node
	name   string // its key, or its index
	keyAt  position
}

func (n *node) child(name string) *node {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (n *node) add(name string, keyAt position, child *node) {
	child.parent, child.name, child.keyAt = n, name, keyAt
	n.children = append(n.children, child)
}

func (n *node) newElement() *node {
	child := new(node)
	n.add(strconv.Itoa(len(n.children)), position{}, child)
	return child
}

// pathFrom writes the way from an ancestor, or from the top for nil.
func (n *node) pathFrom(ancestor *node) string {
	switch {
	case n == ancestor || n.parent == nil:
		return ""
	case n.parent.kind == listNode:
		return n.parent.pathFrom(ancestor) + "[" + n.name + "]"
	}
	quoted := problem.Quote(n.name)
	return strings.TrimPrefix(n.parent.pathFrom(ancestor)+"."+quoted[1:len(quoted)-1], ".")
}

// locate returns the deepest node on a path that pathFrom could have written.
func (n *node) locate(path string) *node {
	for _, child := range n.children {
		if own := child.pathFrom(n); isInside(path, own) {
			return child.locate(strings.TrimPrefix(path[len(own):], "."))
		}
	}
	return n
}

// isInside reports whether a field is the outer one, or a part of it.
func isInside(field, outer string) bool {
	rest, ok := strings.CutPrefix(field, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (n *node) describe() string {
	switch {
	case n.kind == mapNode:
		return "a map"
	case n.kind == listNode:
		return "a list"
	case string(n.scalar) == "null":
		return "empty"
	}
	return jsonio.Describe(n.scalar)
}

func (n *node) template() (string, bool) {
	text, _ := jsonio.String(n.scalar)
	return text, expr.HasTemplate(text)
}

const maxFaults = 100

// faults collects all that is wrong with a file.
type faults struct{ list []tarry.FieldError }

func (f *faults) at(where position, field, format string, args ...any) {
	if len(f.list) < maxFaults {
		f.list = append(f.list, tarry.FieldError{
			Field: cmp.Or(field, "file"), Message: fmt.Sprintf(format, args...),
			Line: max(where.line, 1), Column: max(where.column, 1),
		})
	}
}

func (f *faults) in(n *node, format string, args ...any) {
	if n.kind != brokenNode {
		f.at(n.position, n.pathFrom(nil), format, args...)
	}
}

func (f *faults) inKey(n *node, format string, args ...any) {
	f.at(n.keyAt, n.pathFrom(nil), format, args...)
}

func (f *faults) problem() error {
	if f.list == nil {
		return nil
	}
	slices.SortStableFunc(f.list, func(a, b tarry.FieldError) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	f.list = slices.Compact(f.list)
	lines := make([]string, len(f.list))
	for i, fault := range f.list {
		lines[i] = fmt.Sprintf("line %d, column %d: %s: %s", fault.Line, fault.Column, fault.Field, fault.Message)
	}
	p := problem.New(http.StatusUnprocessableEntity, "%s", strings.Join(lines, "\n"))
	p.Errors = f.list
	return p
}
