package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// The names that yield a marker.
const (
	Secret      = "secret"
	CallbackURL = "callbackUrl"
	OwnURL      = "$callbackUrl"
	Party       = "$party"
)

const (
	placeholders = " " + Secret + " " + CallbackURL + " " + OwnURL + " " + Party + " "

	globals = ` AggregateError Array ArrayBuffer Atomics BigInt BigInt64Array BigUint64Array Boolean DataView Date
 Error EvalError FinalizationRegistry Float16Array Float32Array Float64Array Function Infinity Int16Array Int32Array
 Int8Array InternalError Iterator JSON Map Math NaN Number Object Promise Proxy RangeError ReferenceError Reflect RegExp
 Set SharedArrayBuffer String Symbol SyntaxError TypeError URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray
 WeakMap WeakRef WeakSet arguments atob btoa decodeURI decodeURIComponent encodeURI encodeURIComponent escape eval
 globalThis isFinite isNaN parseFloat parseInt undefined unescape `

	keywords = ` await break case catch class const continue debugger default delete do else enum export extends false
 finally for function if implements import in instanceof interface let new null package private protected public return
 static super switch this throw true try typeof var void while with yield `
)

func among(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}

// IsIdentifier reports whether name is spelt as a JavaScript identifier.
func IsIdentifier(name string) bool {
	for i := range name {
		if rest := []byte(name[i:]); name[i] == '\\' || !js.IsIdentifierContinue(rest) || i == 0 && !js.IsIdentifierStart(rest) {
			return false
		}
	}
	return name != ""
}

// IsBuiltIn reports whether an expression already gives name a meaning.
func IsBuiltIn(name string) bool {
	return among(globals, name) || among(keywords, name) || among(placeholders, name)
}

// reader collects what an expression takes from outside itself.
type reader struct{ *Expression }

func (r reader) Enter(node js.INode) js.IVisitor {
	switch node := node.(type) {
	case *js.CallExpr:
		if path := staticPath(node.X); len(path) > 1 { // a method needs the whole of its object
			r.add(path[:len(path)-1])
			js.Walk(r, &node.Args)
			return nil
		}
	case *js.Var, *js.DotExpr, *js.IndexExpr:
		if path := staticPath(node); path != nil {
			r.add(path)
			return nil
		}
	}
	return r
}

func (reader) Exit(js.INode) {}

func (r reader) add(path Path) {
	switch name := path[0]; {
	case among(globals, name):
	case !among(placeholders, name):
		r.Reads = append(r.Reads, path)
	case !slices.Contains(r.Placeholders, name):
		r.Placeholders = append(r.Placeholders, name)
	}
}

// staticPath returns the path of a free name and literal keys, or else nil.
func staticPath(node js.INode) Path {
	var (
		object js.IExpr
		key    string
		isKey  bool
	)
	switch node := node.(type) {
	case *js.Var:
		for node.Link != nil {
			node = node.Link
		}
		if node.Decl == js.NoDecl {
			return Path{string(node.Data)}
		}
	case *js.GroupExpr:
		return staticPath(node.X)
	case *js.DotExpr:
		object, key = node.X, node.Y.String()
		isKey = IsIdentifier(key)
	case *js.IndexExpr:
		object = node.X
		key, isKey = staticKey(node.Y)
	}
	if !isKey {
		return nil
	}
	if path := staticPath(object); path != nil {
		return append(path, key)
	}
	return nil
}

// staticKey reads a literal index, or a literal string without escapes.
func staticKey(node js.IExpr) (string, bool) {
	literal, ok := node.(*js.LiteralExpr)
	if !ok {
		return "", false
	}
	text := string(literal.Data)
	if literal.TokenType == js.StringToken {
		return text[1 : len(text)-1], !strings.Contains(text, `\`)
	}
	_, ok = index(text)
	return text, ok
}

func index(key string) (int, bool) {
	n, err := strconv.ParseInt(key, 10, 32)
	return int(n), err == nil && n >= 0 && strconv.Itoa(int(n)) == key
}

// outermost drops from sorted paths each that lies inside another.
func outermost(sorted []Path) (kept []Path) {
	for _, path := range sorted {
		if n := len(kept); n == 0 || !slices.Equal(kept[n-1], path[:min(len(path), len(kept[n-1]))]) {
			kept = append(kept, path)
		}
	}
	return kept
}
