// Package links mints and checks callback URLs. A token is a wait's id, a
// party's place and a MAC of both, so a forged one is refused without a query.
//
// URLs that were handed out must work for good: never change this format.
package links

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"

	"github.com/tarry/tarry/internal/ids"
)

// Shared is the place in the token of a wait's shared URL.
const Shared = 0xFFFF

// Trigger is the place in the token of a flow's trigger URL, whose id is no wait's.
const Trigger = 0xFFFE

// SharedQuery ends a shared URL, so that a sender can append "&name=value".
const SharedQuery = "shared=1"

const (
	claimBytes = 8 + 2
	macBytes   = 15 // makes 25 bytes, which is 40 characters with no spare bits
)

// Minter holds the store's link key and the base of every link.
type Minter struct {
	base string
	macs sync.Pool
}

// NewMinter takes the public URL without a trailing slash.
func NewMinter(publicURL string, key []byte) *Minter {
	return &Minter{base: publicURL, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// Callback returns the URL of one party.
func (m *Minter) Callback(id ids.ID, place int) string {
	return m.base + "/c/" + m.Token(id, place)
}

// SharedCallback returns the URL that serves all of a wait's parties.
func (m *Minter) SharedCallback(id ids.ID) string {
	return m.Callback(id, Shared) + "?" + SharedQuery
}

// TriggerURL returns the URL that starts a flow's runs.
func (m *Minter) TriggerURL(id ids.ID) string { return m.base + "/t/" + m.Token(id, Trigger) }

// Token returns the secret part of a callback URL.
func (m *Minter) Token(id ids.ID, place int) string {
	claim := make([]byte, claimBytes, claimBytes+sha256.Size)
	binary.BigEndian.PutUint64(claim, uint64(id))
	binary.BigEndian.PutUint16(claim[8:], uint16(place))

	mac := m.macs.Get().(hash.Hash)
	defer m.macs.Put(mac)
	mac.Reset()
	mac.Write(claim)
	return ids.Encoding.EncodeToString(mac.Sum(claim)[:claimBytes+macBytes])
}

// Check returns what a token stands for, and false if this store did not mint it.
func (m *Minter) Check(token string) (id ids.ID, place int, ok bool) {
	raw, err := ids.Encoding.DecodeString(token)
	if err != nil || len(raw) != claimBytes+macBytes {
		return 0, 0, false
	}
	id, place = ids.ID(binary.BigEndian.Uint64(raw)), int(binary.BigEndian.Uint16(raw[8:]))
	return id, place, hmac.Equal([]byte(token), []byte(m.Token(id, place)))
}
