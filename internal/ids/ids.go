// Package ids makes 63-bit ids that sort by time, so that inserts append.
package ids

import (
	"encoding/base32"
	"encoding/binary"
	"strings"
	"sync"
	"time"
)

// ID is 42 bits of milliseconds since 2020, 10 bits of node and 11 of sequence.
type ID int64

const (
	epochMs      = 1_577_836_800_000
	nodeBits     = 10
	sequenceBits = 11
)

// Encoding sorts as its bytes do, and has no characters that end a link in chat.
var Encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// Text writes the id after a prefix such as "wait_".
func (id ID) Text(prefix string) string {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(id))
	return string(Encoding.AppendEncode(append(make([]byte, 0, 32), prefix...), raw[:]))
}

// Time is when the id was made.
func (id ID) Time() time.Time { return time.UnixMilli(int64(id)>>(nodeBits+sequenceBits) + epochMs) }

// Parse is the inverse of Text.
func Parse(prefix, text string) (ID, bool) {
	raw, err := Encoding.DecodeString(strings.TrimPrefix(text, prefix))
	if err != nil || len(raw) != 8 {
		return 0, false
	}
	id := ID(binary.BigEndian.Uint64(raw))
	return id, id > 0 && id.Text(prefix) == text
}

// Source makes ids that only grow, even when the clock steps back.
type Source struct {
	node int64

	mu   sync.Mutex
	last int64 // milliseconds and sequence
}

// NewSource takes a number that differs between the servers of one store.
func NewSource(node int64) *Source { return &Source{node: node % (1 << nodeBits)} }

// Next returns a new id.
func (s *Source) Next(now time.Time) ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = max(s.last+1, (now.UnixMilli()-epochMs)<<sequenceBits)
	ms, sequence := s.last>>sequenceBits, s.last%(1<<sequenceBits)
	return ID(ms<<(nodeBits+sequenceBits) | s.node<<sequenceBits | sequence)
}
