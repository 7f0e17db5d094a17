package expr

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// Redacted replaces an echo of a secret or of a callback URL.
const Redacted = "[redacted]"

// Values are what the sender knows, and no record of a run does.
type Values struct {
	Secret      func(name string) (value string, ok bool)
	CallbackURL func(wait ids.ID, place int) string

	// Only in a notification for one party: its wait, its place and its name.
	Wait  ids.ID
	Place int
	Party string
}

// Fill returns a copy of a rendered target with each marker replaced by its
// value, escaped for its place. An error is a 422 that holds no value, and no
// later attempt will do better.
func (s *Slots) Fill(target *wait.Target, values Values) (*wait.Target, *Redactor, error) {
	filled, redactor := *target, new(Redactor)
	if len(s.Slots) == 0 {
		return &filled, redactor, nil
	}
	texts, err := s.resolve(values, redactor)
	if err != nil {
		return nil, nil, err
	}
	plain := func(m marker) string {
		if m.escaped {
			return escape(texts[m.number])
		}
		return texts[m.number]
	}
	inJSON := func(raw []byte) []byte {
		if raw == nil {
			return nil
		}
		return []byte(s.rewrite(string(raw), func(m marker) string { return jsonEscape(plain(m)) }))
	}
	filled.Body, filled.Payload = inJSON(target.Body), inJSON(target.Payload)
	filled.Headers = maps.Clone(target.Headers)
	for name, value := range target.Headers {
		filled.Headers[name] = s.rewrite(value, plain)
	}
	if err := wait.CheckHeaders("headers", filled.Headers); err != nil {
		return nil, nil, err
	}
	if filled.URL, err = s.fillURL(target.URL, texts, redactor); err != nil {
		return nil, nil, err
	}
	return &filled, redactor, nil
}

func (s *Slots) resolve(values Values, redactor *Redactor) ([]string, error) {
	texts := make([]string, len(s.Slots))
	for i, slot := range s.Slots {
		switch {
		case slot.Secret != "":
			var ok bool
			if texts[i], ok = values.Secret(slot.Secret); !ok {
				return nil, problem.Invalid(fmt.Sprintf("secret(%q)", slot.Secret), "is not set; start the server with the variable TARRY_SECRET_%s", slot.Secret)
			}
			redactor.Hide(texts[i])
		case slot.Party:
			texts[i] = values.Party
		default:
			if slot.Wait == 0 {
				slot.Wait, slot.Place = values.Wait, values.Place
			}
			texts[i] = values.CallbackURL(slot.Wait, slot.Place)
			redactor.Hide(texts[i])
			redactor.Hide(path.Base(texts[i])) // the token alone is the credential
		}
	}
	return texts, nil
}

func (s *Slots) fillURL(text string, texts []string, redactor *Redactor) (string, error) {
	alone := strings.TrimPrefix(text, wholeURL)
	_, isWhole := s.only(alone)
	var offsets []int
	if isWhole {
		text = s.rewrite(alone, func(m marker) string { return texts[m.number] })
	} else {
		text = s.rewrite(text, func(m marker) string {
			offsets = append(offsets, m.offset)
			return escape(texts[m.number])
		})
	}
	offsets = slices.DeleteFunc(offsets, func(offset int) bool { return partAfter(text[:offset]) != inPath })
	if err := checkSegments(text, offsets); err != nil {
		return "", problem.Invalid("url", "%v", err)
	}
	parsed, err := wait.ParseURL("url", text)
	if err != nil {
		return "", err
	}
	const shortestSecretPath = 12 // a path such as /hook is no secret, and is common in replies
	if isWhole && len(parsed.RequestURI()) >= shortestSecretPath {
		redactor.Hide(parsed.RequestURI())
	}
	if parsed.User != nil { // it is sent as Basic authentication
		password, _ := parsed.User.Password()
		redactor.Hide(base64.StdEncoding.EncodeToString([]byte(parsed.User.Username() + ":" + password)))
	}
	return parsed.String(), nil
}

// Redactor removes echoes of the values that one Fill put in a request. It is
// not safe for concurrent use.
type Redactor struct {
	spellings []string
	replacer  *strings.Replacer
}

// Hide adds a value to those that are removed.
func (r *Redactor) Hide(value string) {
	if value == "" {
		return
	}
	inJSON := jsonEscape(value)
	r.replacer = nil
	r.spellings = append(r.spellings, value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		escape(value), url.QueryEscape(value), url.PathEscape(value), (&url.URL{Path: value}).EscapedPath())
}

// Text redacts a header's value or an error's message.
func (r *Redactor) Text(text string) string {
	if len(r.spellings) == 0 {
		return text
	}
	if r.replacer == nil {
		// The longest goes first, so that a value inside another leaves no rest.
		slices.SortFunc(r.spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
		var pairs []string
		for _, spelling := range slices.Compact(slices.Clone(r.spellings)) {
			pairs = append(pairs, spelling, Redacted)
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	return r.replacer.Replace(text)
}

// Body redacts a reply. JSON stays valid, and is searched after its escapes are
// read, so that no way of writing a string hides an echo.
func (r *Redactor) Body(raw []byte) []byte {
	if len(r.spellings) == 0 {
		return raw
	}
	compact, err := jsonio.Compact(bytes.Clone(raw))
	if err != nil {
		return []byte(r.Text(string(raw)))
	}
	var out []byte
	decoder := jsontext.NewDecoder(bytes.NewBuffer(compact), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	copied := 0
	for kind := decoder.PeekKind(); kind != 0; kind = decoder.PeekKind() {
		if kind != '"' && kind != '0' {
			_, _ = decoder.ReadToken() // the JSON is valid
			continue
		}
		value, _ := decoder.ReadValue()
		if text := Text(value); r.Text(text) != text {
			end := int(decoder.InputOffset())
			out = jsonio.AppendString(append(out, compact[copied:end-len(value)]...), r.Text(text))
			copied = end
		}
	}
	return append(out, compact[copied:]...)
}
