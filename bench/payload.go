package main

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const (
	payloadStart    = `{"text":"`
	payloadEnd      = `"}`
	minPayloadBytes = len(payloadStart) + 16 + len(payloadEnd)
)

// newPayload is compact JSON, so every system returns the same bytes. It is
// random, so that none can return another wait's or compress it away.
func newPayload(size int) []byte {
	payload := append(make([]byte, 0, size+8), payloadStart...)
	for len(payload) < size-len(payloadEnd) {
		var random [8]byte
		binary.LittleEndian.PutUint64(random[:], rand.Uint64())
		payload = base64.RawURLEncoding.AppendEncode(payload, random[:6])
	}
	return append(payload[:size-len(payloadEnd)], payloadEnd...)
}

// newRecords is a list of small objects, which costs a parser far more than one long string.
func newRecords(size int) []byte {
	list := []byte{'['}
	for len(list) < size-2*minPayloadBytes-64 {
		list = fmt.Appendf(list, `{"id":%d,"price":%.2f,"paid":true,"tags":["%x"]},`, rand.Uint32(), 100*rand.Float64(), rand.Uint32())
	}
	return append(append(list, newPayload(size-len(list)-1)...), ']')
}

func newPayloads(count, size int) [][]byte {
	payloads := make([][]byte, count)
	for i := range payloads {
		payloads[i] = newPayload(size)
	}
	return payloads
}

func requirePayloads(result []byte, payloads ...[]byte) error {
	for _, payload := range payloads {
		if !bytes.Contains(result, payload) {
			return fmt.Errorf("the payload %.60s is not in the result %.500s", payload, result)
		}
	}
	return nil
}
