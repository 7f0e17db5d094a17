package flow

import (
	"bytes"
	"fmt"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

// An Output is lines of compact JSON: the metadata, empty for none, and then one
// payload or, in a chunk of a loop's items, several.

// ref is a step's input or output. It always names the row that holds the
// payload, so a value that passes through any number of steps is one read away.
// The zero ref is null.
type ref struct {
	At   string `json:"at,omitzero"`
	Line int    `json:"line,omitzero"`
	Wait ids.ID `json:"wait,omitzero"` // the last wait that it passed through

	Unsimulated string `json:"unsimulated,omitzero"` // in a dry run, the step that made it up
}

const null = "null"

func pack(metadata []byte, payloads ...[]byte) []byte {
	size := len(metadata)
	for _, payload := range payloads {
		size += len(payload) + 1
	}
	output := append(make([]byte, 0, size), metadata...)
	for _, payload := range payloads {
		output = append(append(output, '\n'), payload...)
	}
	return output
}

func line(output []byte, n int) []byte {
	for range n {
		_, output, _ = bytes.Cut(output, []byte("\n"))
	}
	text, _, _ := bytes.Cut(output, []byte("\n"))
	return text[:len(text):len(text)]
}

func (r ref) payload(outputs OutputReader) ([]byte, error) {
	if r.At == "" {
		return []byte(null), nil
	}
	output, err := outputs.Output(r.At)
	if err != nil {
		return nil, err
	}
	payload := line(output, 1+r.Line)
	if len(payload) == 0 {
		return nil, fmt.Errorf("the output at %s is missing", r.At)
	}
	return payload, nil
}

// checkPayload returns a compact copy of JSON that is within the limits.
func checkPayload(raw []byte) ([]byte, error) {
	if len(raw) == 0 {
		return []byte(null), nil
	}
	compact, err := jsonio.Compact(bytes.Clone(raw))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the payload cannot be kept: %w", err)
	case len(compact) > MaxPayloadBytes:
		return nil, fmt.Errorf("the payload is larger than %d MiB", MaxPayloadBytes>>20)
	}
	return compact, nil
}
