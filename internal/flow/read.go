package flow

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/tarry/tarry/internal/jsonio"
)

// Bounds on a file once its anchors are expanded.
const (
	maxNodes         = 200_000
	maxExpandedBytes = 4 * MaxFileBytes
	maxNodeDepth     = 100
)

const quoteIt = `a value with {{ … }} must be in quotes, as in "{{ trigger.payload.id }}"`

// reader turns a file into nodes.
type reader struct {
	*faults
	nodes, bytes int
	overflowed   bool
}

// read returns nil for a file that cannot be read any further.
func read(source []byte, faults *faults) *node {
	if len(source) > MaxFileBytes {
		faults.at(position{}, "", "has %d bytes; the most is %d", len(source), MaxFileBytes)
		return nil
	}
	r, root := &reader{faults: faults}, new(node)
	source = bytes.TrimPrefix(source, []byte("\uFEFF"))

	// Not all JSON is YAML: an emoji written as two \u escapes is not.
	if jsontext.Value(source).IsValid(jsontext.AllowDuplicateNames(true)) {
		r.fromJSON(root, &jsonCursor{source: source, at: position{1, 1}}, 0)
	} else if document := r.loadYAML(source); document != nil {
		r.fromYAML(root, document, 0)
	} else {
		return nil
	}
	if r.overflowed {
		return nil
	}
	return root
}

// admit counts a node against the bounds.
func (r *reader) admit(n *node, depth, size int) bool {
	r.nodes, r.bytes = r.nodes+1, r.bytes+size+len(n.name)
	switch {
	case r.overflowed:
	case depth > maxNodeDepth:
		r.at(n.position, "", "is nested more than %d levels deep, or has an anchor that holds itself", maxNodeDepth)
	case r.nodes > maxNodes || r.bytes > maxExpandedBytes:
		r.at(n.position, "", "has more than %d values or %d bytes once its anchors are expanded", maxNodes, maxExpandedBytes)
	default:
		return true
	}
	r.overflowed = true
	return false
}

// member adds a key to a map, and returns the node for its value.
func (r *reader) member(n *node, name string, keyAt position, seen map[string]int) *node {
	child := new(node)
	n.add(name, keyAt, child)
	if line, twice := seen[name]; twice {
		r.inKey(child, "is given twice; the first is on line %d", line)
		n.children = n.children[:len(n.children)-1]
	} else {
		seen[name] = keyAt.line
	}
	return child
}

func (r *reader) loadYAML(source []byte) *yaml.Node {
	loader, err := yaml.NewLoader(bytes.NewReader(source))
	var content *yaml.Node
	for err == nil {
		var document yaml.Node
		switch err = loader.Load(&document); {
		case err != nil, len(document.Content) == 0, document.Content[0].ShortTag() == "!!null":
		case content != nil:
			r.at(position{document.Line, document.Column}, "", "has a second document; a file holds one flow")
			return nil
		default:
			content = document.Content[0]
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		r.syntaxFault(source, err)
		return nil
	case content == nil:
		r.at(position{}, "", `is empty; a flow needs "steps"`)
	}
	return content
}

func (r *reader) syntaxFault(source []byte, err error) {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.at(position{}, "", "is not valid YAML: %v", err)
		return
	}
	if load.Stage == yaml.ReaderStage && !utf8.Valid(source) {
		cursor := jsonCursor{source: source, at: position{1, 1}}
		cursor.advance(bytes.IndexRune(source, utf8.RuneError))
		r.at(cursor.at, "", "is not UTF-8; save it as UTF-8")
		return
	}
	where, advice := position{load.Mark.Line, load.Mark.Column}, ""
	if strings.HasSuffix(load.ContextMsg, "simple key") { // a missing colon is noticed only on the next line
		where = position{load.ContextMark.Line, load.ContextMark.Column}
	}
	if lines := strings.Split(string(source), "\n"); where.line >= 1 && where.line <= len(lines) {
		// A no-break space makes plain text of a key, which is noticed only at the next key.
		if at := findNoBreakSpace(lines[:where.line]); at.line > 0 && strings.HasPrefix(load.Message, "mapping values") {
			where = at
		}
		line := lines[where.line-1]
		before, _, templated := strings.Cut(line, "{{")
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			advice = "; indent with spaces, not tabs"
		case strings.HasPrefix(line, "```"):
			advice = "; remove the Markdown fence around the flow"
		case strings.Contains(line, ":\u00A0"), strings.HasPrefix(strings.TrimLeft(line, " "), "\u00A0"):
			advice = "; the line has a no-break space where YAML needs a plain one"
		case templated && strings.Count(before, `"`)%2 == 0 && !strings.Contains(before, " '"):
			advice = "; " + quoteIt
		case templated && load.Stage == yaml.ParserStage:
			advice = `; inside "…", write a template's own strings as '…'`
		}
	}
	r.at(where, "", "is not valid YAML: %s%s", strings.TrimSpace(load.Message+" "+load.ContextMsg), advice)
}

var keyAndNoBreakSpace = regexp.MustCompile(`^[ -]*\w+:\x{A0}`)

// findNoBreakSpace returns the last one that follows a key, or the zero position.
func findNoBreakSpace(lines []string) position {
	for i, line := range slices.Backward(lines) {
		if key := keyAndNoBreakSpace.FindString(line); key != "" {
			return position{i + 1, utf8.RuneCountInString(key)}
		}
	}
	return position{}
}

func (r *reader) fromYAML(n *node, y *yaml.Node, depth int) {
	n.position = position{y.Line, y.Column}
	if !r.admit(n, depth, len(y.Value)) {
		return
	}
	switch {
	case y.Kind == yaml.AliasNode:
		r.fromYAML(n, y.Alias, depth+1)
	case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str":
		r.in(n, "has the YAML tag %s, which has no meaning here; put a value that begins with ! in quotes", y.Tag)
		n.kind = brokenNode
	case y.Kind == yaml.SequenceNode:
		n.kind = listNode
		for _, element := range y.Content {
			r.fromYAML(n.newElement(), element, depth+1)
		}
	case y.Kind == yaml.MappingNode:
		r.fromYAMLMap(n, y, depth)
	default:
		n.scalar = scalarJSON(y)
	}
}

// scalarJSON keeps as text all that JSON would not call a number, so dates,
// postcodes such as 01234 and numbers such as +49301234 stay as they were typed.
func scalarJSON(y *yaml.Node) []byte {
	switch raw := jsontext.Value(y.Value); {
	case y.Style != 0:
	case y.ShortTag() == "!!null":
		return []byte("null")
	case strings.EqualFold(y.Value, "true"), strings.EqualFold(y.Value, "false"):
		return []byte(strings.ToLower(y.Value))
	case raw.Kind() == '0' && raw.IsValid():
		return raw
	}
	return jsonio.AppendString(nil, y.Value)
}

func (r *reader) fromYAMLMap(n *node, y *yaml.Node, depth int) {
	n.kind = mapNode
	seen := map[string]int{}
	var merged []*node
	for i := 0; i < len(y.Content) && !r.overflowed; i += 2 {
		name, value := y.Content[i], y.Content[i+1]
		keyAt := position{name.Line, name.Column}
		if name.Kind == yaml.AliasNode {
			name = name.Alias
		}
		switch {
		case name.Kind != yaml.ScalarNode: // YAML reads {{ x }} as a map whose key is a map
			r.in(n, quoteIt)
			n.kind, n.children = brokenNode, nil
			return
		case name.ShortTag() == "!!merge":
			from := &node{parent: n, name: "<<"}
			if r.fromYAML(from, value, depth+1); from.kind == listNode {
				merged = append(merged, from.children...)
			} else {
				merged = append(merged, from)
			}
		default:
			r.fromYAML(r.member(n, name.Value, keyAt, seen), value, depth+1)
		}
	}
	for _, from := range merged {
		if from.kind != mapNode && !r.overflowed {
			r.in(from, "must be a map or a list of maps, not %s", from.describe())
		}
		for _, child := range from.children {
			if _, overridden := seen[child.name]; !overridden {
				seen[child.name] = child.keyAt.line
				n.add(child.name, child.keyAt, child)
			}
		}
	}
}

// jsonCursor reads valid JSON, and knows the position of each token.
type jsonCursor struct {
	source  []byte
	decoder *jsontext.Decoder
	offset  int
	at      position
}

func (c *jsonCursor) advance(to int) {
	for _, r := range string(c.source[c.offset:to]) {
		if c.at.column++; r == '\n' {
			c.at = position{c.at.line + 1, 1}
		}
	}
	c.offset = to
}

// next returns the text of the next token, and moves the position to its start.
func (c *jsonCursor) next() []byte {
	if c.decoder == nil {
		c.decoder = jsontext.NewDecoder(bytes.NewBuffer(c.source), jsontext.AllowDuplicateNames(true))
	}
	from := c.decoder.InputOffset()
	_, _ = c.decoder.ReadToken() // the JSON is valid
	end := int(c.decoder.InputOffset())
	token := bytes.TrimLeft(c.source[from:end], " \t\r\n,:")
	c.advance(end - len(token))
	return token
}

func (r *reader) fromJSON(n *node, c *jsonCursor, depth int) {
	token := c.next()
	n.position = c.at
	if !r.admit(n, depth, len(token)) {
		return
	}
	switch token[0] {
	case '[':
		n.kind = listNode
		for !r.overflowed && c.decoder.PeekKind() != ']' {
			r.fromJSON(n.newElement(), c, depth+1)
		}
		c.next()
	case '{':
		n.kind = mapNode
		for seen := map[string]int{}; !r.overflowed && c.decoder.PeekKind() != '}'; {
			name, _ := jsonio.String(c.next())
			r.fromJSON(r.member(n, name, c.at, seen), c, depth+1)
		}
		c.next()
	default:
		n.scalar = bytes.Clone(token)
	}
}
