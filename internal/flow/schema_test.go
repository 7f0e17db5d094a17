package flow

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/tarry/tarry/internal/jsonio"
)

// everyKey uses each key that a file can have.
const everyKey = `
$schema: flow.schema.json
name: all
description: Every key.
trigger: webhook
idempotencyKey: "{{ trigger.payload.id }}"
labels: {team: finance}
steps:
- {id: a, wait: {duration: 1s}}
- {id: b, wait: {until: "2020-01-01", timezone: UTC, labels: {a: b}}}
- id: c
  wait:
    callbacks: [ann, {name: bob, email: b@b.example}, {queryParam: a, queryValue: b}]
    quorum: 2
    completeWhen: {body.a: [1]}
    rejectWhen: {body.a: [2]}
    timeout: 1d
    sharedUrl: true
    reveal: true
    remind: 1h
    notify: {url: "https://a.example", method: GET, headers: {a: b}, payload: {a: b}, secret: whsec_YWJj, retryFor: 1h, each: true}
    ask: [{id: d, http: {url: "https://a.example", body: 1, idempotent: true}}]
  on: {timeout: end, rejected: continue, cancelled: {steps: [], after: end}, error: {}}
- id: e
  wait:
    approval: {title: a, text: b, veto: true, fields: [{name: a, label: A, type: select, options: [x], default: x, required: true}]}
- {id: f, switch: [{if: true, steps: [{id: g, set: 1}]}]}
- {id: h, parallel: {join: first, branches: {a: [{id: i, fail: no}]}}}
- {id: j, each: {in: [1], concurrency: 2, steps: [{id: k, call: {flow: a, input: 1}}]}}
- {id: l, repeat: {max: 2, until: true, steps: [{id: m, set: 1}]}}
`

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err == nil {
		err = compiler.AddResource("flow.json", document)
	}
	if err != nil {
		return nil, err
	}
	return compiler.Compile("flow.json")
})

func matchesSchema(t *testing.T, source string, want bool) {
	t.Helper()
	schema, err := compiledSchema()
	if err != nil {
		t.Fatal(err)
	}
	var file any
	if err := yaml.Unmarshal([]byte(source), &file); err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate(file); (err == nil) != want {
		t.Errorf("%s\nagainst the schema: %v", source, err)
	}
}

func propertyNames(raw []byte, into map[string]bool) {
	for name := range jsonio.Members(jsonio.Child(raw, "properties")) {
		into[name] = true
	}
	for _, value := range jsonio.Members(raw) {
		propertyNames(value, into)
	}
	for value := range jsonio.Elements(raw) {
		propertyNames(value, into)
	}
}

func TestTheSchemaAndTheParserKnowTheSameKeys(t *testing.T) {
	for _, source := range []string{everyKey, payInvoice(t), "x-anchors: 1\n" + cycle} {
		equal(t, "faults", len(faultsOf(t, source)), 0)
		matchesSchema(t, source, true)
	}
	names := map[string]bool{}
	propertyNames(Schema(), names)
	for name := range names {
		key := regexp.MustCompile(`([\s{])` + regexp.QuoteMeta(name) + `:`)
		if !key.MatchString(everyKey) {
			t.Errorf("the schema has %q, which the file of every key lacks", name)
		}
		misspelt := key.ReplaceAllString(everyKey, "${1}misspelt:")
		if faultsOf(t, misspelt) == nil {
			t.Errorf("the parser takes any key in place of %q", name)
		}
		matchesSchema(t, misspelt, false)
	}
	for _, step := range []string{`{id: a}`, `{id: a, set: 1, fail: b}`, `{id: a, wait: {data: 1}}`, `{id: a, set: 1, on: {error: retry}}`, `{id: a, wait: {quorum: two}}`} {
		matchesSchema(t, "steps: ["+step+"]", false)
	}
}

func TestTheFlowsInTheDocsAreValid(t *testing.T) {
	for _, page := range []string{"flows.md", "expressions.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range strings.Split(string(text), "```yaml\n")[1:] {
			source, _, _ := strings.Cut(block, "```")
			if _, err := Parse([]byte(source)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
