package api

import (
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tarry/tarry"
)

// mediaType stands, among an operation's types, for a body that has no schema.
type mediaType string

// callbackOperations are served by the callback package, and only described here.
var callbackOperations = []operation{{
	method: "POST", path: "/c/{token}", id: "answer", summary: "Answer a wait, with any body. The token is the whole credential.", open: true,
	request: mediaType("*/*"), answers: map[int]any{200: tarry.Receipt{}},
}, {
	method: "GET", path: "/c/{token}", id: "approvalPage", summary: "Show the approval page. It changes nothing.", open: true,
	answers: map[int]any{200: mediaType("text/html")},
}, {
	method: "POST", path: "/t/{token}", id: "trigger", summary: "Start a run, with any body as its input.", open: true,
	request: mediaType("*/*"), answers: map[int]any{202: tarry.Triggered{}},
}}

func (a *API) openAPI() *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[tarry.Time](), reflect.TypeFor[time.Time]())
	document := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "Tarry", Version: a.Version, Description: "Durable waits for a time, a webhook or N of M people.", License: &huma.License{Name: "MIT", Identifier: "MIT"}},
		Servers:  []*huma.Server{{URL: a.PublicURL}},
		Security: []map[string][]string{{"apiKey": {}}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"apiKey": {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, op := range append(a.operations(), callbackOperations...) {
		document.AddOperation(op.describe(schemas))
	}

	callbacks := schemas.Map()["WaitRequest"].Properties["callbacks"]
	callbacks.Items = &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, callbacks.Items}}
	for _, schema := range schemas.Map() {
		for _, property := range schema.Properties {
			property.Nullable = false // the library assumes that a nil list is written as null
		}
	}
	for name, schema := range schemas.Map() {
		if !regexp.MustCompile(`Request$|^(Update|Callback|Approval|Field|Target|Notify)$`).MatchString(name) {
			schema.AdditionalProperties = nil // answers may gain fields
		}
	}
	return document
}

func (op *operation) describe(schemas huma.Registry) *huma.Operation {
	content := func(label string, value any) map[string]*huma.MediaType {
		if bare, ok := value.(mediaType); ok {
			return map[string]*huma.MediaType{string(bare): {}}
		}
		return map[string]*huma.MediaType{label: {Schema: schemas.Schema(reflect.TypeOf(value), true, "")}}
	}
	described := &huma.Operation{
		Method: op.method, Path: op.path, OperationID: op.id, Summary: op.summary,
		Responses: map[string]*huma.Response{"default": {Description: "A problem, as in RFC 9457.", Content: content("application/problem+json", tarry.Problem{})}},
	}
	if op.open {
		described.Security = []map[string][]string{{}}
	}
	text := &huma.Schema{Type: huma.TypeString}
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(op.path, -1) {
		described.Parameters = append(described.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: text})
	}
	for _, p := range op.params {
		parameter := &huma.Param{Name: p.name, In: "query", Description: p.doc, Schema: text}
		if p.repeats {
			parameter.Schema = &huma.Schema{Type: huma.TypeArray, Items: text}
		}
		described.Parameters = append(described.Parameters, parameter)
	}
	if op.request != nil {
		described.RequestBody = &huma.RequestBody{Content: content("application/json", op.request)}
	}
	for status, value := range op.answers {
		described.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: content("application/json", value)}
	}
	return described
}
