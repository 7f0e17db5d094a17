package body

import (
	"bytes"
	"encoding/base64"
	"errors"
	"mime"
	"net/http"
	"strings"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// Decoded is a body as JSON.
type Decoded struct {
	JSON   []byte // compact, and never empty
	Base64 bool   // JSON is a base64 string of the bytes
	Form   bool   // JSON is an object made from a form, so its scalars are all strings
}

// Decode turns any body into JSON: JSON stays as it is, whatever its label, a
// form is an object, text is a string, and the rest is base64. Its errors are
// problems. It may reuse raw's memory.
func Decode(contentType string, raw []byte) (Decoded, error) {
	if len(raw) == 0 {
		return Decoded{JSON: []byte("null")}, nil
	}
	label := parseLabel(contentType)
	charset := charsetNamed(label.params["charset"])
	text, isText := charset.decode(raw)

	compact, err := compactEither(text, raw)
	switch {
	case err == nil:
		return Decoded{JSON: compact}, nil
	case errors.Is(err, jsonio.ErrTooDeep):
		return Decoded{}, problem.New(http.StatusBadRequest, "The body cannot be read as JSON: %v.", err)
	case label.isJSON():
		return Decoded{}, problem.New(http.StatusBadRequest, "The body is labelled %s but is not valid JSON: %v.", problem.Quote(label.mediaType), err)
	case label.mediaType == "multipart/form-data":
		return decodeMultipart(raw, label.params["boundary"], charset)
	case !isText, !label.isForm() && !label.isText():
		return asBase64(raw), nil
	}
	switch size := quotedSize(text); {
	case size > MaxJSONBytes:
		return asBase64(raw), nil
	case label.isForm() && looksLikeForm(raw):
		return decodeForm(raw, charset)
	default:
		return Decoded{JSON: jsonio.AppendString(make([]byte, 0, size), string(text))}, nil
	}
}

var errTooManyFields = problem.New(http.StatusRequestEntityTooLarge, "The form has more than %d fields. Send it as JSON.", maxFields)

func decodeForm(raw []byte, c charset) (Decoded, error) {
	if bytes.Count(bytes.TrimRight(raw, "&"), []byte("&")) >= maxFields {
		return Decoded{}, errTooManyFields
	}
	return formOrBase64(formObject(string(raw), c), raw), nil
}

func formOrBase64(form, raw []byte) Decoded {
	if len(form) > MaxJSONBytes {
		return asBase64(raw)
	}
	return Decoded{JSON: form, Form: true}
}

// compactEither prefers the text in its declared charset, but a wrong charset
// does not stop valid JSON from being JSON.
func compactEither(text, raw []byte) ([]byte, error) {
	if text == nil || bytes.Equal(text, raw) {
		return jsonio.Compact(raw)
	}
	compact, err := jsonio.Compact(text)
	if err == nil {
		return compact, nil
	}
	if compact, rawErr := jsonio.Compact(raw); rawErr == nil {
		return compact, nil
	}
	return nil, err
}

func asBase64(raw []byte) Decoded {
	return Decoded{JSON: appendBase64(make([]byte, 0, base64.StdEncoding.EncodedLen(len(raw))+2), raw), Base64: true}
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}

// label is a Content-Type. Malformed parameters are dropped, and the type still counts.
type label struct {
	mediaType string
	params    map[string]string
}

func parseLabel(contentType string) label {
	mediaType, _, hasParams := strings.Cut(contentType, ";")
	l := label{mediaType: strings.ToLower(strings.TrimSpace(mediaType))}
	if hasParams {
		_, l.params, _ = mime.ParseMediaType(contentType)
	}
	return l
}

func (l label) isJSON() bool {
	return l.mediaType == "application/json" || l.mediaType == "text/json" || strings.HasSuffix(l.mediaType, "+json")
}

func (l label) isForm() bool { return l.mediaType == "application/x-www-form-urlencoded" }

func (l label) isText() bool {
	return l.mediaType == "" || strings.HasPrefix(l.mediaType, "text/") ||
		strings.HasSuffix(l.mediaType, "/xml") || strings.HasSuffix(l.mediaType, "+xml")
}
