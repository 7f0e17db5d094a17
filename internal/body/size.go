package body

import (
	"strings"
	"unicode/utf8"
)

const (
	// MaxJSONBytes fits any body in base64, and any text whose escapes are of two
	// characters. Text of many control characters would take six times its size.
	MaxJSONBytes = 2*MaxBytes + 2
	// maxFields bounds a form, each of whose fields costs far more than its bytes.
	maxFields = 100_000
	// copies is how often a decoded body is in memory on its way to the store.
	copies = 3
	// maxGrowth is the most that one byte becomes: \u0000.
	maxGrowth = 6
)

// growth has, for each byte, what a JSON string adds to it, and the most that
// being a field, an escape or another charset adds to that.
var growth = func() (table [256]struct{ quoted, other uint8 }) {
	for b := range table {
		switch {
		case strings.ContainsRune("\"\\\b\f\n\r\t", rune(b)):
			table[b].quoted = 1
		case b < ' ':
			table[b].quoted = maxGrowth - 1
		case b == '&', b == '%', b >= utf8.RuneSelf:
			table[b].other = 3
		}
	}
	return table
}()

// quotedSize is the length of UTF-8 text as a JSON string.
func quotedSize(text []byte) int {
	size := len(text) + len(`""`)
	for _, b := range text {
		size += int(growth[b].quoted)
	}
	return size
}

// decodedSize estimates what raw may take as JSON, whatever its label.
func decodedSize(raw []byte) int {
	size := len(raw) + len(`""`) + len(raw)/3 // base64
	for _, b := range raw {
		size += int(growth[b].quoted + growth[b].other)
	}
	return min(size, maxGrowth*len(raw), MaxJSONBytes)
}
