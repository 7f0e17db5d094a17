package flow

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tarry/tarry"
)

// These types are the one statement of a file's keys. The parser checks a file
// against them, and Schema is made from them. A field tagged "fixed" takes no
// template.

type fileFields struct {
	Schema         string            `json:"$schema" flow:"fixed" doc:"For editors."`
	Name           string            `json:"name" flow:"fixed" doc:"Letters, digits, - and _."`
	Description    string            `json:"description" flow:"fixed"`
	Trigger        string            `json:"trigger" flow:"fixed" enum:"webhook" doc:"Gives the flow a URL that starts runs."`
	IdempotencyKey string            `json:"idempotencyKey" doc:"A start with a key that this flow has seen starts nothing."`
	Labels         map[string]string `json:"labels" flow:"fixed" doc:"Pairs to find and cancel runs by."`
	Steps          []stepFields      `json:"steps" flow:"required"`
}

type stepFields struct {
	ID       string          `json:"id" flow:"required,fixed" doc:"A JavaScript identifier, unique in the file."`
	Wait     waitFields      `json:"wait" flow:"fixed" doc:"Waits for a time, a webhook or people, and passes its input through."`
	HTTP     httpFields      `json:"http" flow:"fixed" doc:"Sends a request. Its payload is the reply's body."`
	Set      json.RawMessage `json:"set" doc:"Its payload is this value."`
	Switch   []caseFields    `json:"switch" flow:"fixed" doc:"Runs the first case whose if is true."`
	Parallel parallelFields  `json:"parallel" flow:"fixed" doc:"Runs branches side by side."`
	Each     eachFields      `json:"each" flow:"fixed" doc:"Runs steps for each item of a list."`
	Repeat   repeatFields    `json:"repeat" flow:"fixed" doc:"Runs steps again and again, until a condition holds."`
	Call     callFields      `json:"call" flow:"fixed" doc:"Runs another flow and waits for it."`
	Fail     string          `json:"fail" doc:"Fails with this message."`
	On       exitFields      `json:"on" flow:"fixed" doc:"What happens when the step does not succeed."`
}

type waitFields struct {
	tarry.WaitRequest
	Ask []stepFields `json:"ask" doc:"Steps that run as soon as the wait is stored, and hand out its URLs."`
}

// ownedByRun are the fields of a wait that a file cannot set.
var ownedByRun = []string{"resume", "data", "idempotencyKey"}

type httpFields struct {
	URL        string            `json:"url" flow:"required"`
	Method     string            `json:"method" doc:"Default: POST with a body, else GET."`
	Headers    map[string]string `json:"headers"`
	Body       json.RawMessage   `json:"body" doc:"Sent as JSON, unless the content-type header says otherwise."`
	Timeout    string            `json:"timeout" doc:"Of one attempt. Default: 2m. At most 15m."`
	RetryFor   string            `json:"retryFor" doc:"How long to keep trying. Default: 15m."`
	Idempotent bool              `json:"idempotent" doc:"A POST or PATCH may be sent again although it may have arrived."`
}

type caseFields struct {
	If    bool         `json:"if" doc:"Leave it out of the last case to make that the default."`
	Steps []stepFields `json:"steps" flow:"required"`
}

type parallelFields struct {
	Branches map[string][]stepFields `json:"branches" flow:"required,fixed"`
	Join     string                  `json:"join" flow:"fixed" enum:"all,first" doc:"With first, the first branch to finish cancels the others."`
}

type eachFields struct {
	In          []json.RawMessage `json:"in" flow:"required" doc:"The items."`
	Concurrency *int              `json:"concurrency" doc:"How many items are open at once. Default: 1."`
	Steps       []stepFields      `json:"steps" flow:"required"`
}

type repeatFields struct {
	Steps []stepFields `json:"steps" flow:"required"`
	Until bool         `json:"until" flow:"required" doc:"Tested after each round."`
	Max   *int         `json:"max" doc:"The step fails after this many rounds. Default: 100."`
}

type callFields struct {
	Flow  string          `json:"flow" flow:"required"`
	Input json.RawMessage `json:"input" doc:"Default: this step's input."`
}

type exitFields struct {
	Timeout   handlerFields `json:"timeout" flow:"fixed"`
	Rejected  handlerFields `json:"rejected" flow:"fixed"`
	Cancelled handlerFields `json:"cancelled" flow:"fixed"`
	Error     handlerFields `json:"error" flow:"fixed" doc:"It never catches the other three."`
}

type handlerFields struct {
	Steps []stepFields `json:"steps"`
	After string       `json:"after" flow:"fixed" enum:"end,continue,skip" doc:"Default: end."`
}

// key is one field of a shape.
type key struct {
	name, doc       string
	shape           reflect.Type
	required, fixed bool
	choices         []string
}

func keysOf(shape reflect.Type) (keys []key) {
	for _, field := range reflect.VisibleFields(shape) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || is[waitFields](shape) && slices.Contains(ownedByRun, name) {
			continue
		}
		k := key{
			name: name, doc: field.Tag.Get("doc"), shape: field.Type,
			required: strings.Contains(field.Tag.Get("flow"), "required"),
			fixed:    strings.Contains(field.Tag.Get("flow"), "fixed"),
		}
		if k.shape.Kind() == reflect.Pointer {
			k.shape = k.shape.Elem()
		}
		// A notify's URL and body are rendered each in its own way.
		k.fixed = k.fixed || is[tarry.Notify](k.shape) || is[[]stepFields](k.shape)
		if choices := field.Tag.Get("enum"); choices != "" {
			k.choices = strings.Split(choices, ",")
		}
		keys = append(keys, k)
	}
	return keys
}

func keyOf(shape reflect.Type, name string) (key, bool) {
	keys := keysOf(shape)
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return keys[i], true
	}
	return key{}, false
}

func is[T any](shape reflect.Type) bool { return shape == reflect.TypeFor[T]() }

// takesAnything reports whether a value of this shape is any JSON.
func takesAnything(shape reflect.Type) bool {
	return is[json.RawMessage](shape) || shape.Kind() == reflect.Interface
}
