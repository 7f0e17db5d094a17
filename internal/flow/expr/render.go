package expr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/jsonio"
)

// MaxBytes is the largest value that may be rendered.
const MaxBytes = 32 << 20

// Form says what a Value is rendered as.
type Form int

// The forms of a Value.
const (
	AsJSON Form = iota // a single template keeps its type
	AsText             // a number or a boolean becomes a string
	AsURL              // values are escaped for their place in it
)

// Value is JSON with templates in it. Exactly one of Literal, Template, Members
// and Elements is set, and a value with no template inside is all Literal.
type Value struct {
	Field string // its name in messages, such as http.body.total
	Form  Form
	Sent  bool // it is in a request's URL, headers or body, so it may hold markers

	Literal  []byte
	Template *Template
	Members  []Member
	Elements []*Value
}

// Member is one entry of an object.
type Member struct {
	Name  string
	Value *Value
}

// Scope is what expressions can see. An error other than an *Error is passed on
// untouched, and is not the template's fault.
type Scope interface {
	Lookup(path Path) (Found, error)
	// Address resolves CallbackURL with its argument, OwnURL or Party.
	Address(name, party string) (Slot, error)
}

// Error is a template's own failure.
type Error struct{ Field, Message string }

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// Errorf makes an *Error whose field the Renderer fills in.
func Errorf(format string, args ...any) error { return &Error{Message: fmt.Sprintf(format, args...)} }

// Renderer renders the values of one step, which share their time and their Slots.
type Renderer struct {
	Scope Scope
	Limit time.Duration // MaxTime when zero
	NowMs int64         // where Date's clock stands still; the machine's clock when zero

	Slots Slots
	Spent time.Duration // in JavaScript
}

// Render returns the value as compact JSON, which the caller must not change.
func (r *Renderer) Render(v *Value) ([]byte, error) {
	if v.Literal != nil {
		return v.Literal, nil
	}
	return r.append(nil, v)
}

func (r *Renderer) append(dst []byte, v *Value) (_ []byte, err error) {
	switch {
	case v.Literal != nil:
		dst = append(dst, v.Literal...)
	case v.Template != nil:
		raw, err := r.template(v)
		if fault, ok := errors.AsType[*Error](err); ok {
			return nil, &Error{Field: v.Field, Message: fault.Message}
		}
		if err != nil {
			return nil, err
		}
		dst = append(dst, raw...)
	case v.Members != nil:
		dst = append(dst, '{')
		for _, member := range v.Members {
			if dst, err = r.append(AppendKey(dst, member.Name), member.Value); err != nil {
				return nil, err
			}
		}
		dst = append(dst, '}')
	default:
		separator := byte('[')
		for _, element := range v.Elements {
			if dst, err = r.append(append(dst, separator), element); err != nil {
				return nil, err
			}
			separator = ','
		}
		dst = append(dst, ']')
	}
	if len(dst) > MaxBytes {
		return nil, &Error{Field: v.Field, Message: tooLarge}
	}
	return dst, nil
}

const tooLarge = "makes a value of more than 32 MiB"

func (r *Renderer) template(v *Value) ([]byte, error) {
	t := v.Template
	values, size := make([][]byte, len(t.Expressions)), 0
	for i, e := range t.Expressions {
		if len(e.Placeholders) > 0 && !v.Sent {
			return nil, Errorf("%s", OnlyInRequests(e.Placeholders[0]))
		}
		var err error
		if values[i], err = r.evaluate(e); err != nil {
			return nil, err
		}
		if size += len(values[i]); size > MaxBytes {
			return nil, Errorf(tooLarge)
		}
	}
	switch {
	case v.Form == AsURL:
		text, err := r.buildURL(t, values)
		return jsonio.AppendString(nil, text), err
	case t.Single() != nil && v.Form == AsText:
		return Textual(values[0]), nil
	case t.Single() != nil:
		return values[0], nil
	}
	var text strings.Builder
	for i, value := range values {
		text.WriteString(t.Texts[i] + Text(value))
	}
	return jsonio.AppendString(nil, text.String()+t.Texts[len(values)]), nil
}

// OnlyInRequests says why a placeholder cannot be used where it is.
func OnlyInRequests(name string) string {
	return name + " is filled in only when a request is sent, so it works only in the url, headers and body of an http step or a notify"
}

// Text returns a string's text, and any other value as JSON.
func Text(value []byte) string {
	if text, ok := jsonio.String(value); ok {
		return text
	}
	return string(value)
}

// Textual turns a number or a boolean into a string, and leaves other values.
func Textual(value []byte) []byte {
	if strings.IndexByte(`"{[n`, value[0]) >= 0 {
		return value
	}
	return jsonio.AppendString(nil, string(value))
}

func (r *Renderer) evaluate(e *Expression) ([]byte, error) {
	if e.mention != nil {
		marker, err := r.place(e.Placeholders[0], *e.mention)
		return jsonio.AppendString(nil, marker), err
	}
	var (
		data         excerpt
		lack, advice string
		size         int
	)
	for _, path := range e.Reads {
		found, err := r.Scope.Lookup(path)
		switch {
		case err != nil:
			return nil, err
		case found.Depth < len(path):
			lack = cmp.Or(lack, found.undefinedAt(path))
		case e.plain && (found.Advice == "" || string(found.JSON) != "null"):
			return found.JSON, nil
		}
		if size += len(found.JSON); size > MaxMemory {
			return nil, Errorf("%s reads more than %d MiB", show(e.Source), MaxMemory>>20)
		}
		advice = cmp.Or(advice, found.Advice)
		if found.Depth > 0 {
			data.put(path, found)
		}
	}
	if e.plain {
		return nil, failure(cmp.Or(lack, e.Reads[0].String()+" is not known"), advice)
	}
	value, err := r.script(e, data.appendJSON(nil))
	if cause, ok := errors.AsType[thrown](err); ok {
		return nil, failure(show(e.Source)+" failed: "+string(cause), lack, advice)
	}
	return value, err
}

func failure(message string, notes ...string) error {
	for _, note := range notes {
		if note != "" {
			message += "; " + note
		}
	}
	return &Error{Message: message}
}

func (r *Renderer) script(e *Expression, data []byte) ([]byte, error) {
	markerStart := ""
	if len(e.Placeholders) > 0 {
		markerStart = r.Slots.stem() + rawSign
	}
	text, spent, err := e.run(cmp.Or(r.Limit, MaxTime)-r.Spent,
		strings.Join(e.roots(), ","), string(data), hasLongNumbers(data), markerStart, markerEnd, len(r.Slots.Slots), float64(r.NowMs))
	r.Spent += spent
	if err != nil {
		return nil, err
	}
	head, result, _ := bytes.Cut([]byte(text), []byte("\n"))
	if len(result) == 0 {
		return nil, thrown("it yields undefined")
	}
	// The expression shared its realm with the code that wrote these lines.
	var asked [][2]string
	if result, err = jsonio.Compact(result); err != nil {
		return nil, thrown("its value is not usable, as " + err.Error())
	}
	if jsonio.Unmarshal(head, &asked) != nil || len(asked) > 0 && markerStart == "" {
		return nil, thrown("it reaches a placeholder other than by its name")
	}
	return result, r.placeAll(asked, result)
}

// placeAll records the placeholders that a script asked for. Each must be in its
// result as it was given, or the script has worked on a value that it never had.
func (r *Renderer) placeAll(asked [][2]string, result []byte) error {
	if len(asked) == 0 {
		return nil
	}
	first := len(r.Slots.Slots)
	for _, mention := range asked {
		if _, err := r.place(mention[0], mention[1]); err != nil {
			return err
		}
	}
	intact := r.Slots.present(string(result))
	for i, mention := range asked {
		if !intact[first+i] {
			return thrown("it changes, compares or drops the value of " + mention[0] +
				", which is only a placeholder until the request is sent; place it as it is, or join it to other text")
		}
	}
	return nil
}

func (r *Renderer) place(name, argument string) (marker string, err error) {
	slot := Slot{Secret: argument}
	if name == Secret {
		err = checkSecretName(argument)
	} else {
		slot, err = r.Scope.Address(name, argument)
	}
	if err != nil {
		return "", err
	}
	return r.Slots.add(slot)
}
