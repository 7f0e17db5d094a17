package jsonio

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tarry/tarry/internal/problem"
)

// Object checks that a request's body is a JSON object, and compacts it. An
// empty body is the empty object.
func Object(raw []byte) ([]byte, error) {
	if len(raw) == 0 {
		return []byte("{}"), nil
	}
	compact, err := Compact(raw)
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "The body is not valid JSON: %v.", err)
	}
	if compact[0] != '{' {
		return nil, problem.Invalid("body", "must be a JSON object, not %s", Describe(compact))
	}
	return compact, nil
}

// Decoder fills structs from callers' JSON. It refuses unknown and mistyped
// fields with a 422 that names the field, its value and what is allowed.
type Decoder struct {
	options json.Options
	secret  []string
}

// NewDecoder takes the readers of any types that have several spellings.
func NewDecoder(readers ...*json.Unmarshalers) Decoder {
	return Decoder{options: json.JoinOptions(asSent, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.JoinUnmarshalers(readers...)))}
}

// Hiding names the top-level fields whose values no error may repeat.
func (d Decoder) Hiding(fields ...string) Decoder {
	d.secret = fields
	return d
}

// Decode reads valid JSON into the struct that into points to.
func (d Decoder) Decode(raw []byte, into any) error {
	err := json.Unmarshal(raw, into, d.options)
	if err == nil {
		return nil
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return problem.Invalid("body", "%v", err)
	}
	field, value := locate(raw, semantic.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return problem.Invalid(field, "%s", UnknownName(semantic.JSONPointer.LastToken(), "field", fieldNames(semantic.GoType)))
	}
	if top, _, _ := strings.Cut(field, "."); slices.Contains(d.secret, top) {
		return problem.Invalid(field, "must be %s", expected(semantic.GoType))
	}
	return problem.Invalid(field, "must be %s, not %s", expected(semantic.GoType), Describe(value))
}

// locate returns the value that a pointer leads to, and its path as people write it.
func locate(raw []byte, pointer jsontext.Pointer) (path string, value []byte) {
	value = raw
	for token := range pointer.Tokens() {
		if len(value) > 0 && value[0] == '[' {
			path += "[" + token + "]"
		} else {
			path += "." + strings.Trim(problem.Quote(token), `"`)
		}
		value = Child(value, token)
	}
	return strings.TrimPrefix(path, "."), value
}

// Child returns an object's member or an array's element, or nil. Of repeated
// names the last wins, as in JavaScript.
func Child(raw []byte, key string) (child []byte) {
	for name, value := range Members(raw) {
		if name == key {
			child = value
		}
	}
	if index, err := strconv.Atoi(key); err == nil {
		for element := range Elements(raw) {
			if index--; index == -1 {
				return element
			}
		}
	}
	return child
}

// Describe names a JSON value in a message.
func Describe(raw []byte) string {
	switch jsontext.Value(raw).Kind() {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		text, _ := String(raw)
		return "the string " + problem.Quote(text)
	case '0':
		return "the number " + strings.Trim(problem.Quote(string(raw)), `"`)
	default:
		return string(raw)
	}
}

func expected(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		return "a list"
	case reflect.Struct:
		return "an object with the fields " + strings.Join(fieldNames(t), ", ")
	default:
		return "an object"
	}
}

func fieldNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// UnknownName says that a name is not one of those known, and which is nearest.
func UnknownName(name, noun string, known []string) string {
	message := "is not a known " + noun
	if len(known) == 0 {
		return message + "; there are none here"
	}
	distance := func(other string) int { return editDistance(strings.ToLower(name), strings.ToLower(other)) }
	if len(name) <= 64 {
		nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
		if distance(nearest) <= min(2, (len(nearest)+1)/3) {
			message += fmt.Sprintf(" (did you mean %q?)", nearest)
		}
	}
	return message + "; allowed: " + strings.Join(known, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
