// Package expr evaluates the {{ … }} templates of a flow file.
//
// A template is parsed once, and is then immutable. Parsing lists the paths that
// it reads, so that a file can be checked and an evaluation loads nothing else.
// A plain path is looked up in the JSON as it was sent; anything else runs in a
// fresh, bounded JavaScript VM. Secrets and callback URLs render as markers, which
// Slots fills when a request is sent.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/tarry/tarry/internal/problem"
)

// MaxExpressionBytes is the longest text between {{ and }}.
const MaxExpressionBytes = 16 << 10

// Each "}}" inside an expression costs another parse of it.
const maxInnerClosers = 64

// Template is text with expressions in it. Texts has one more entry than
// Expressions, and the two alternate.
type Template struct {
	Source      string
	Texts       []string
	Expressions []*Expression
}

// Expression is what stands between {{ and }}.
type Expression struct {
	Source string
	// Reads has the paths of data that it reads. None is a prefix of another.
	Reads []Path
	// Placeholders has the names that it uses of those that yield a marker.
	Placeholders []string

	plain    bool    // it is Reads[0], and nothing else
	mention  *string // it is Placeholders[0] with this literal argument, and nothing else
	escaped  bool    // it is a call of encodeURIComponent
	bytecode []byte  // of a function that takes the roots of Reads
}

// HasTemplate reports whether text would be read as a template.
func HasTemplate(text string) bool { return strings.Contains(text, "{{") }

// ParseTemplate checks the syntax of every expression in text.
func ParseTemplate(text string) (*Template, error) {
	template := &Template{Source: text}
	for {
		before, rest, found := strings.Cut(text, "{{")
		template.Texts = append(template.Texts, before)
		if !found {
			return template, nil
		}
		source, tree, err := cutExpression(rest)
		if err != nil {
			return nil, err
		}
		expression, err := newExpression(strings.TrimSpace(source), tree)
		if err != nil {
			return nil, err
		}
		template.Expressions = append(template.Expressions, expression)
		text = rest[len(source)+len("}}"):]
	}
}

// Single returns the expression of a template that has nothing else, or nil.
// The line break that ends a YAML block does not count.
func (t *Template) Single() *Expression {
	if len(t.Expressions) == 1 && t.Texts[0] == "" && strings.Trim(t.Texts[1], "\n") == "" {
		return t.Expressions[0]
	}
	return nil
}

// cutExpression ends at the first "}}" with a whole expression before it, so
// that one in a string, a pattern or an object literal does not end it.
func cutExpression(text string) (source string, tree js.IExpr, err error) {
	err = errors.New(`has a "{{" with no "}}" after it; for the braces as text, write {{ '{{' }}`)
	for from, closers := 0, 0; closers <= maxInnerClosers; closers++ {
		end := strings.Index(text[from:], "}}")
		if end < 0 {
			return "", nil, err
		}
		source, from = text[:from+end], from+end+1
		if len(source) > MaxExpressionBytes {
			return "", nil, fmt.Errorf("has an expression that is not valid, or is longer than %d bytes", MaxExpressionBytes)
		}
		tree, syntax := parseExpression(source)
		if syntax == nil {
			return source, tree, nil
		}
		if closers == 0 || !strings.Contains(source, "{{") {
			err = notJavaScript(source, syntax.Error())
		}
	}
	return "", nil, fmt.Errorf(`has an expression that is not valid, or holds "}}" more than %d times`, maxInnerClosers)
}

func parseExpression(source string) (js.IExpr, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("it is empty")
	}
	tree, err := js.Parse(parse.NewInputString("("+source+"\n)"), js.Options{})
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		if syntax.Line > strings.Count(source, "\n")+1 {
			return nil, errors.New("it ends too early")
		}
		return nil, errors.New(syntax.Message)
	}
	if err != nil {
		return nil, err
	}
	if statement, ok := tree.List[0].(*js.ExprStmt); ok && len(tree.List) == 1 {
		if group, ok := statement.Value.(*js.GroupExpr); ok {
			return group.X, nil
		}
	}
	return nil, errors.New("its parentheses do not match")
}

func notJavaScript(source, cause string) error {
	return fmt.Errorf("%s is not a JavaScript expression: %s", show(source), cause)
}

// show quotes an expression on one short line.
func show(source string) string {
	quoted := problem.Quote(strings.Join(strings.Fields(source), " "))
	return "{{ " + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + " }}"
}

func newExpression(source string, tree js.IExpr) (*Expression, error) {
	e := &Expression{Source: source}
	js.Walk(reader{e}, tree)
	slices.SortFunc(e.Reads, slices.Compare)
	e.Reads = outermost(e.Reads)

	path := staticPath(tree)
	switch {
	case path != nil && len(e.Reads) == 1:
		e.plain = true
	case len(path) == 1 && (path[0] == OwnURL || path[0] == Party):
		e.mention = new("")
	}
	if call, ok := tree.(*js.CallExpr); ok && len(call.Args.List) == 1 {
		switch callee := staticPath(call.X).String(); callee {
		case Secret, CallbackURL:
			if argument, ok := staticKey(call.Args.List[0].Value); ok && !call.Args.List[0].Rest {
				e.mention = &argument
			}
		case "encodeURIComponent":
			e.escaped = true
		}
	}
	if e.plain || e.mention != nil {
		return e, nil
	}
	return e, e.compile()
}

// roots returns the first names of Reads, in order.
func (e *Expression) roots() []string {
	names := make([]string, len(e.Reads))
	for i, path := range e.Reads {
		names[i] = path[0]
	}
	return slices.Compact(names)
}
