package wait

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

const (
	maxConditionPaths  = 32
	maxConditionValues = 1000
	maxPathSteps       = 32
)

// Condition maps paths in a call to the JSON values allowed there.
type Condition map[string][]json.RawMessage

// HiddenHeaders are never kept with a call.
var HiddenHeaders = []string{"authorization", "proxy-authorization", "cookie"}

func parseCondition(field string, raw []byte) (Condition, error) {
	if raw == nil {
		return nil, nil
	}
	condition := Condition{}
	for path, allowed := range jsonio.Members(bytes.Clone(raw)) { // or a cached spec would keep the whole request alive
		if err := checkPath(field, path); err != nil {
			return nil, err
		}
		var values []json.RawMessage
		if allowed[0] != '[' {
			values = append(values, allowed)
		}
		for value := range jsonio.Elements(allowed) {
			if values = append(values, value); len(values) > maxConditionValues {
				break
			}
		}
		if len(values) == 0 || len(values) > maxConditionValues {
			return nil, problem.Invalid(field, "%s needs from 1 to %d allowed values", problem.Quote(path), maxConditionValues)
		}
		if slices.ContainsFunc(values, func(value json.RawMessage) bool { return value[0] == '{' || value[0] == '[' }) {
			return nil, problem.Invalid(field, `%s may allow only strings, numbers, true, false and null; reach into an object with the path, as in "body.job.status"`, problem.Quote(path))
		}
		if condition[path] = values; len(condition) > maxConditionPaths {
			return nil, problem.Invalid(field, "has more than %d paths", maxConditionPaths)
		}
	}
	if len(condition) == 0 {
		return nil, problem.Invalid(field, `must map at least one path to its allowed values, as in {"body.status": ["succeeded"]}`)
	}
	return condition, nil
}

var bracketsToDots = strings.NewReplacer("[", ".", "]", "")

func checkPath(field, path string) error {
	part, name, _ := strings.Cut(path, ".")
	switch {
	case len(path) > MaxNameRunes || strings.Count(bracketsToDots.Replace(path), ".") > maxPathSteps:
		return problem.Invalid(field, "the path %s is too long; the most is %d bytes and %d steps", problem.Quote(path), MaxNameRunes, maxPathSteps)
	case part == "headers" && slices.Contains(HiddenHeaders, strings.ToLower(name)):
		return problem.Invalid(field, "%s could never hold, because that header is not kept", problem.Quote(path))
	case path == "body", strings.HasPrefix(path, "body["), name != "" && (part == "body" || part == "query" || part == "headers"):
		return nil
	}
	return problem.Invalid(field, `the path %s must start with "body.", "query." or "headers."`, problem.Quote(path))
}

func (c Condition) holds(call *Call) bool {
	for path, allowed := range c {
		found, textual := call.lookUp(path)
		if found == nil || !slices.ContainsFunc(allowed, func(value json.RawMessage) bool { return equal(found, value, textual) }) {
			return false
		}
	}
	return true
}

// lookUp returns the JSON at a path, or nil, and whether it came as plain text.
func (c *Call) lookUp(path string) (value []byte, textual bool) {
	switch part, name, _ := strings.Cut(path, "."); {
	case part == "query":
		return jsonio.Child(c.Query, name), true
	case part == "headers":
		return jsonio.Child(c.Headers, strings.ToLower(name)), true
	case c.Body.Form:
		return jsonio.Child(c.Body.JSON, name), true
	}
	value = c.Body.JSON
	steps := strings.Split(bracketsToDots.Replace(path), ".")[1:]
	for i, step := range steps {
		child := jsonio.Child(value, step)
		if child == nil { // the rest may be one key with dots in it
			return jsonio.Child(value, strings.Join(steps[i:], ".")), false
		}
		value = child
	}
	return value, false
}

// equal compares by value. Where all values are text, "200" equals 200.
func equal(found, allowed []byte, textual bool) bool {
	const longestNumber, longestEscape = 100, len(`\u0000`)
	if len(found) > longestEscape*len(allowed)+longestNumber {
		return false
	}
	foundText, foundIsText := jsonio.String(found)
	allowedText, allowedIsText := jsonio.String(allowed)
	switch {
	case foundIsText && allowedIsText:
		return foundText == allowedText
	case foundIsText && textual:
		return foundText == string(allowed)
	case bytes.Equal(found, allowed):
		return true
	case max(len(found), len(allowed)) > longestNumber:
		return false
	}
	const precision = 4 * longestNumber
	a, _, errA := big.ParseFloat(string(found), 10, precision, big.ToNearestEven)
	b, _, errB := big.ParseFloat(string(allowed), 10, precision, big.ToNearestEven)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}
