package flow

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
)

type schema = map[string]any

// Schema returns a JSON Schema of the flow file, for editors. It knows keys and
// types; Parse also checks names, templates and values.
func Schema() []byte {
	file := objectSchema(reflect.TypeFor[fileFields]())
	file["$schema"] = "http://json-schema.org/draft-07/schema#"
	file["title"] = "Tarry flow"
	file["patternProperties"] = schema{"^" + anchorPrefix: schema{"description": "Ignored: a place for anchors."}}

	step := objectSchema(reflect.TypeFor[stepFields]())
	var oneKind []schema
	for _, kind := range kinds {
		oneKind = append(oneKind, schema{"required": []Kind{kind}})
	}
	step["oneOf"] = oneKind
	file["definitions"] = schema{"step": step, "template": schema{"type": "string", "pattern": `\{\{`}}

	text := jsontext.Value(jsonio.Marshal(file))
	_ = text.Indent(jsontext.WithIndent("  ")) // it is valid
	return append(text, '\n')
}

func objectSchema(shape reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, k := range keysOf(shape) {
		property := schemaOf(k)
		if k.doc != "" {
			property["description"] = k.doc
		}
		if k.required {
			required = append(required, k.name)
		}
		properties[k.name] = property
	}
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

func schemaOf(k key) schema {
	var literal schema
	switch shape := k.shape; {
	case takesAnything(shape):
		return schema{}
	case is[stepFields](shape):
		return schema{"$ref": "#/definitions/step"}
	case is[handlerFields](shape):
		after, _ := keyOf(shape, "after")
		return anyOf(schemaOf(after), objectSchema(shape))
	case is[tarry.Callback](shape):
		return anyOf(schema{"type": "string"}, objectSchema(shape))
	case is[tarry.Condition](shape):
		literal = schema{"type": "object"}
	case k.choices != nil:
		literal = schema{"enum": k.choices}
	case shape.Kind() == reflect.String:
		return schema{"type": []string{"string", "number", "boolean"}}
	case shape.Kind() == reflect.Bool:
		literal = schema{"type": "boolean"}
	case shape.Kind() == reflect.Int:
		literal = schema{"type": "integer", "minimum": 1}
	case shape.Kind() == reflect.Slice:
		literal = schema{"type": "array", "items": schemaOf(key{shape: shape.Elem(), fixed: k.fixed})}
	case shape.Kind() == reflect.Map:
		literal = schema{"type": "object", "additionalProperties": schemaOf(key{shape: shape.Elem(), fixed: k.fixed})}
	default:
		literal = objectSchema(shape)
	}
	if k.fixed {
		return literal
	}
	return anyOf(literal, schema{"$ref": "#/definitions/template"})
}
