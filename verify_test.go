package tarry_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tarry/tarry"
)

func TestVerifySignature(t *testing.T) {
	const secret, otherSecret = "whsec_dGhlIHNlY3JldCBvZiB0aGlzIHRlc3Qh", "whsec_YW5vdGhlciBzZWNyZXQgZW50aXJlbHkh"
	body, now := []byte(`{"id":"wait_1"}`), time.Now()
	sign := func(secret string, at time.Time) string {
		return must(must(webhooks.NewWebhook(secret)).Sign("msg_1", at, body))
	}
	header := func(id string, at time.Time, signatures ...string) http.Header {
		return http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": signatures}
	}
	signedAt := func(at time.Time) http.Header { return header("msg_1", at, sign(secret, at)) }

	for name, test := range map[string]struct {
		header http.Header
		valid  bool
	}{
		"fresh":              {signedAt(now), true},
		"four minutes old":   {signedAt(now.Add(-4 * time.Minute)), true},
		"one of several":     {header("msg_1", now, "v2,x "+sign(otherSecret, now)+" "+sign(secret, now)), true},
		"in a second header": {header("msg_1", now, sign(otherSecret, now), sign(secret, now)), true},
		"replayed":           {signedAt(now.Add(-6 * time.Minute)), false},
		"from the future":    {signedAt(now.Add(6 * time.Minute)), false},
		"centuries ahead":    {signedAt(now.AddDate(900, 0, 0)), false},
		"another secret":     {header("msg_1", now, sign(otherSecret, now)), false},
		"another id":         {header("msg_2", now, sign(secret, now)), false},
		"another timestamp":  {header("msg_1", now.Add(time.Second), sign(secret, now)), false},
		"no signature":       {header("msg_1", now), false},
		"no headers":         {http.Header{}, false},
	} {
		if err := tarry.VerifySignature(secret, test.header, body); test.valid != (err == nil) || test.valid == errors.Is(err, tarry.ErrBadSignature) {
			t.Errorf("%s: error = %v, want valid = %v", name, err, test.valid)
		}
	}

	equal(t, "a changed body is refused", errors.Is(tarry.VerifySignature(secret, signedAt(now), []byte(`{}`)), tarry.ErrBadSignature), true)
	for _, unusable := range []string{"", "whsec_", "whsec_not base64"} {
		wantErrorWith(t, tarry.VerifySignature(unusable, signedAt(now), body), "must be whsec_ and base64")
	}
}

func FuzzVerifySignature(f *testing.F) {
	f.Add("whsec_c2VjcmV0", "msg_1", int64(0), "v1,c2lnbmF0dXJl v2,x", []byte(`{}`))
	f.Fuzz(func(t *testing.T, secret, id string, age int64, signature string, body []byte) {
		header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(time.Now().Unix()-age, 10)}, "Webhook-Signature": {signature}}
		if tarry.VerifySignature(secret, header, body) == nil {
			t.Fatal("a guessed signature was accepted")
		}
	})
}
