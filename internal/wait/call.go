package wait

import (
	"bytes"

	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/jsonio"
)

// Call is what a party sent, each part as compact JSON.
type Call struct {
	Body    body.Decoded
	Query   []byte
	Headers []byte
}

// Encode writes the call as it is stored: a tarry.Call without receivedAt.
func (c *Call) Encode() []byte {
	out := make([]byte, 0, len(c.Body.JSON)+len(c.Query)+len(c.Headers)+64)
	out = append(append(out, `{"body":`...), c.Body.JSON...)
	if c.Body.Base64 {
		out = append(out, `,"bodyEncoding":"base64"`...)
	}
	out = append(append(out, `,"query":`...), c.Query...)
	out = append(append(out, `,"headers":`...), c.Headers...)
	return append(out, '}')
}

// StoredCall is an answer that was counted.
type StoredCall struct {
	Place   int
	Version int // of the wait when it came, which orders the history
	At      Instant
	JSON    []byte // as Call.Encode writes it; nil when read without payloads
}

// Intact finds a call that was overwritten or cut short, without parsing it.
func (c *StoredCall) Intact() bool {
	return bytes.HasPrefix(c.JSON, []byte(`{"body":`)) && bytes.HasSuffix(c.JSON, []byte("}}"))
}

// Body returns the JSON that the party sent.
func (c *StoredCall) Body() []byte { return callBody(c.JSON) }

func callBody(call []byte) []byte {
	for _, value := range jsonio.Members(call) {
		return value
	}
	return nil
}

// AppendMember appends the call as a member of a wait's "calls".
func (c *StoredCall) AppendMember(dst []byte, spec *Spec) []byte {
	return c.AppendClose(append(c.AppendName(dst, spec), c.Opened()...))
}

// AppendName appends what comes before the call in a wait's "calls".
func (c *StoredCall) AppendName(dst []byte, spec *Spec) []byte {
	return append(jsonio.AppendString(dst, spec.Parties[c.Place]), ':')
}

// Opened is the call's JSON, up to what AppendClose adds.
func (c *StoredCall) Opened() []byte { return c.JSON[:len(c.JSON)-1] }

// AppendRevealed is AppendMember without the headers, for the other parties to see.
func (c *StoredCall) AppendRevealed(dst []byte, spec *Spec) []byte {
	dst = c.AppendName(dst, spec)
	separator := byte('{')
	for name, value := range jsonio.Members(c.JSON) {
		if name != "headers" {
			dst = append(append(jsonio.AppendString(append(dst, separator), name), ':'), value...)
			separator = ','
		}
	}
	return c.AppendClose(dst)
}

// AppendClose ends the call with the time at which it came.
func (c *StoredCall) AppendClose(dst []byte) []byte {
	return append(append(append(dst, `,"receivedAt":"`...), c.At.Wire().String()...), `"}`...)
}
