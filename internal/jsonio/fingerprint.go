package jsonio

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/go-json-experiment/json/jsontext"
)

// Fingerprint is the same for valid JSON values that differ only in key order,
// whitespace and escapes. Stores keep it, so it must never change.
func Fingerprint(raw []byte) []byte {
	sum := sha256.Sum256(appendEssence(nil, newDecoder(raw)))
	return sum[:16]
}

// appendEssence spells the next value in one way. An object is the sum of its
// members' hashes, because sorting them would take many times its size in memory.
func appendEssence(dst []byte, d *jsontext.Decoder) []byte {
	const foldBytes = 4 << 10
	start := len(dst)
	switch d.PeekKind() {
	case '{':
		var high, low uint64
		for _, _ = d.ReadToken(); d.PeekKind() == '"'; dst = dst[:start] {
			dst = appendEssence(appendEssence(dst, d), d)
			sum := sha256.Sum256(dst[start:])
			high, low = high+binary.BigEndian.Uint64(sum[:]), low+binary.BigEndian.Uint64(sum[8:])
		}
		_, _ = d.ReadToken()
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, '{'), high), low)
	case '[':
		dst = append(dst, '[')
		for _, _ = d.ReadToken(); d.PeekKind() != ']' && d.PeekKind() != 0; {
			if dst = appendEssence(dst, d); len(dst)-start > foldBytes {
				sum := sha256.Sum256(dst[start:])
				dst = append(append(dst[:start], '#'), sum[:]...)
			}
		}
		_, _ = d.ReadToken()
		return append(dst, ']')
	case '"':
		quoted, _ := d.ReadValue()
		dst, _ = jsontext.AppendUnquote(append(dst, '"'), quoted)
	default:
		literal, _ := d.ReadValue()
		dst = append(dst, literal...)
	}
	return append(dst, 0xff) // which no UTF-8 holds
}
