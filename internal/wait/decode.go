package wait

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// Parties and conditions have several spellings, and are read from the raw JSON.
var requests = jsonio.NewDecoder(
	json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *[]tarry.Callback) error { return skipIf(d, '[') }),
	json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *tarry.Condition) error { return skipIf(d, '{') }),
).Hiding("notify", "resume")

func skipIf(d *jsontext.Decoder, kind jsontext.Kind) error {
	if d.PeekKind() != kind {
		return errors.ErrUnsupported
	}
	return d.SkipValue()
}

// given holds the raw value of each field that a request has.
type given map[string][]byte

// maxMembers is more than any request has, so one of them is unknown.
const maxMembers = 100

// decode reads a request strictly. The payload, which is "data" or "input", is
// left out of into: it may be large, and has been checked already.
func decode(raw []byte, into any) (given, error) {
	object, err := jsonio.Object(raw)
	if err != nil {
		return nil, err
	}
	rest := append(make([]byte, 0, min(len(object), 512)), '{')
	fields := given{}
	var fault error
	for name, value := range jsonio.Members(object) {
		if err := checkBulk(name, value); err != nil {
			return nil, err
		}
		fault = fields.check(name, value)
		fields[name] = value
		if name == "data" || name == "input" {
			value = []byte("0")
		}
		rest = append(append(append(jsonio.AppendString(rest, name), ':'), value...), ',')
		if fault != nil || len(fields) > maxMembers {
			break // it will be refused
		}
	}
	// If an earlier field is unknown or mistyped, that is the likelier cause.
	if err := cmp.Or(requests.Decode(append(bytes.TrimSuffix(rest, []byte(",")), '}'), into), fault); err != nil {
		return nil, err
	}
	fields[""] = object
	return fields, checkBlanks(fields)
}

// check refuses a blank where a missing value would mean something else: it is
// usually an expression or a variable that came out empty.
func (g given) check(name string, value []byte) error {
	choosesMode := name == "duration" || name == "until" || slices.Contains(webhookFields, name)
	switch {
	case g[name] != nil:
		return problem.Invalid(name, "is given twice")
	case choosesMode && string(value) == "null":
		return problem.Invalid(name, "is null; give it a value, or leave the field out")
	case name != "data" && name != "input" && name != "reason" && string(value) == `""`:
		return problem.Invalid(name, "is empty; give it a value, or leave the field out")
	}
	return nil
}

// DecodeRequest reads any other request as strictly as one for a wait.
func DecodeRequest(raw []byte, into any) error {
	_, err := decode(raw, into)
	return err
}

// DecodeRunRequest is DecodeRequest for the one that has a payload.
func DecodeRunRequest(raw []byte) (request tarry.RunRequest, err error) {
	fields, err := decode(raw, &request)
	request.Input = bytes.Clone(fields["input"])
	return request, err
}

// maxTokens is past what any valid approval, labels or headers have.
const maxTokens = 2 * maxFields * maxOptions

// checkBulk refuses lists and maps of absurd length before they are decoded,
// which would take up to a hundred times their size in memory.
func checkBulk(name string, value []byte) error {
	switch {
	case len(value) <= maxTokens:
		return nil
	case name == "notify", name == "resume":
		name, value = name+".headers", jsonio.Child(value, "headers")
	case name != "approval" && name != "labels":
		return nil
	}
	if jsonio.HasMoreTokens(value, maxTokens) {
		return problem.Invalid(name, "has far more entries than are allowed")
	}
	return nil
}
