package body

import "github.com/tarry/tarry/internal/jsonio"

// object builds a JSON object whose names keep the order they first came in, and
// whose repeated names are lists. A form can have very many fields, so they
// share one buffer.
type object struct {
	text   []byte
	fields []field
	latest map[string]int32 // each name's last field
}

// A field is text[start:end]: "name":value the first time, and the value alone after that.
type field struct {
	start, valueStart, end int32
	next                   int32 // the next field of this name, or 0
}

func (o *object) add(name string, value []byte) {
	if o.latest == nil {
		o.latest = map[string]int32{}
	}
	start, place := len(o.text), int32(len(o.fields))
	if previous, repeated := o.latest[name]; repeated {
		o.fields[previous].next = place
	} else {
		o.text = append(jsonio.AppendString(o.text, name), ':')
	}
	o.latest[name] = place
	valueStart := len(o.text)
	o.text = append(o.text, value...)
	o.fields = append(o.fields, field{start: int32(start), valueStart: int32(valueStart), end: int32(len(o.text))})
}

func (o *object) json() []byte {
	out := append(make([]byte, 0, len(o.text)+2*len(o.fields)+2), '{')
	for i, f := range o.fields {
		if isRepeat := f.start == f.valueStart; isRepeat {
			continue
		}
		if i > 0 {
			out = append(out, ',')
		}
		if f.next == 0 {
			out = append(out, o.text[f.start:f.end]...)
			continue
		}
		out = append(append(out, o.text[f.start:f.valueStart]...), '[')
		out = append(out, o.text[f.valueStart:f.end]...)
		for f.next != 0 {
			f = o.fields[f.next]
			out = append(append(out, ','), o.text[f.start:f.end]...)
		}
		out = append(out, ']')
	}
	return append(out, '}')
}
