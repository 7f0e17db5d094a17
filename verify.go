package tarry

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// SignatureTolerance is how far a delivery's timestamp may be from this
// machine's clock. Each attempt is signed afresh, so only a replay is older.
const SignatureTolerance = 5 * time.Minute

// ErrBadSignature is wrapped by the error for a delivery that cannot be trusted.
var ErrBadSignature = errors.New("the delivery is not validly signed")

// VerifyDelivery checks the signature of a resume delivery, and returns the
// wait in it. body must be the bytes as they arrived.
func VerifyDelivery(secret string, header http.Header, body []byte) (*Wait, error) {
	if err := VerifySignature(secret, header, body); err != nil {
		return nil, err
	}
	var wait Wait
	if json.Unmarshal(body, &wait) != nil || wait.ID == "" || wait.Mode == "" {
		return nil, errors.New("the delivery is signed, but is not a wait; use VerifySignature for a notification or a body of your own")
	}
	return &wait, nil
}

// VerifySignature checks the Standard Webhooks signature of any delivery.
// secret is "whsec_" and base64: the Target's, or else the server's.
func VerifySignature(secret string, header http.Header, body []byte) error {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) == 0 {
		return errors.New("the signing secret must be whsec_ and base64")
	}
	id, timestamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if id == "" || err != nil {
		return fmt.Errorf("%w: its webhook-id or webhook-timestamp is missing or malformed", ErrBadSignature)
	}
	if time.Since(time.Unix(seconds, 0)).Abs() > SignatureTolerance {
		return fmt.Errorf("%w: its timestamp is more than %v from this machine's clock", ErrBadSignature, SignatureTolerance)
	}

	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	want := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	for signature := range strings.FieldsSeq(strings.Join(header.Values("Webhook-Signature"), " ")) {
		if hmac.Equal([]byte(signature), want) {
			return nil
		}
	}
	return fmt.Errorf("%w: no signature fits this secret and body", ErrBadSignature)
}
