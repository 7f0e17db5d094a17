package cli

import (
	"encoding/json"
	"fmt"

	"github.com/tarry/tarry/internal/jsonio"
)

// object is a JSON object whose values stay as they were written.
type object map[string]json.RawMessage

// parseObject reads compact JSON. Its error lacks a subject.
func parseObject(raw []byte) (object, error) {
	if raw[0] != '{' {
		return nil, fmt.Errorf("must hold a JSON object, not %s", jsonio.Describe(raw))
	}
	members := object{}
	for name, value := range jsonio.Members(raw) {
		if members[name] != nil {
			return nil, fmt.Errorf("gives %q twice", name)
		}
		members[name] = value
	}
	return members, nil
}

// set makes the objects on the path that are missing, and keeps all else in them.
func (o object) set(path []string, value any) (err error) {
	name := path[0]
	if len(path) > 1 {
		inner := object{}
		if o.has(name) {
			if inner, err = parseObject(o[name]); err != nil {
				return fmt.Errorf("%s %w", name, err)
			}
		}
		if err := inner.set(path[1:], value); err != nil {
			return fmt.Errorf("%s.%w", name, err)
		}
		value = inner
	}
	o[name] = jsonio.Marshal(value)
	return nil
}

func (o object) has(name string) bool { return o[name] != nil && string(o[name]) != "null" }

func (o object) encode() []byte { return jsonio.Marshal(o) }
