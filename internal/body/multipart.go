package body

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"unicode/utf8"

	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

func decodeMultipart(raw []byte, boundary string, c charset) (Decoded, error) {
	if boundary == "" {
		return Decoded{}, brokenMultipart("its Content-Type names no boundary")
	}
	// The reader takes a body that stops inside a part's headers for a complete one.
	if !bytes.Contains(raw, []byte("--"+boundary+"--")) {
		return Decoded{}, brokenMultipart("it lacks the closing boundary")
	}
	var fields object
	var content bytes.Buffer
	for reader := multipart.NewReader(bytes.NewReader(raw), boundary); ; {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut off
			return formOrBase64(fields.json(), raw), nil
		}
		if err == nil {
			content.Reset()
			_, err = content.ReadFrom(part)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return Decoded{}, brokenMultipart("a part does not end with the boundary")
		}
		if err != nil {
			return Decoded{}, brokenMultipart(problem.Quote(err.Error()))
		}
		if len(fields.fields) == maxFields {
			return Decoded{}, errTooManyFields
		}
		name, value, ok := partField(part.Header, content.Bytes(), c)
		if !ok || len(fields.text)+len(value) > MaxJSONBytes {
			return asBase64(raw), nil
		}
		fields.add(name, value)
	}
}

func brokenMultipart(cause string) error {
	return problem.New(http.StatusBadRequest, "The body is labelled multipart/form-data but cannot be read: %s.", cause)
}

// partField returns a part's name and its value as JSON, or false if it has no
// name, or has headers that an object could not keep.
func partField(header textproto.MIMEHeader, content []byte, c charset) (string, []byte, bool) {
	// Part.FileName would drop the folders from a file's name.
	_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	rawName, hasName := disposition["name"]
	rawFilename, isFile := disposition["filename"]
	name, nameIsText := c.decode([]byte(rawName))
	filename, filenameIsText := c.decode([]byte(rawFilename))
	contentType := header.Get("Content-Type")
	if !hasName || !nameIsText || !filenameIsText || !utf8.ValidString(contentType) {
		return "", nil, false
	}
	if !isFile {
		if declared := parseLabel(contentType).params["charset"]; declared != "" {
			c = charsetNamed(declared)
		}
		if text, ok := c.decode(content); ok && quotedSize(text) <= MaxJSONBytes {
			return string(name), jsonio.AppendString(nil, string(text)), true
		}
	}
	file := jsonio.AppendString([]byte(`{"filename":`), string(filename))
	file = jsonio.AppendString(append(file, `,"contentType":`...), cmp.Or(contentType, "application/octet-stream"))
	file = appendBase64(append(file, `,"base64":`...), content)
	return string(name), append(file, '}'), true
}
