package courier

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/guard"
	"github.com/tarry/tarry/internal/when"
)

// verdict is what a reply means. Its failure is always in our own words: a
// reply or a library's error could echo a callback URL or a header.
type verdict struct {
	failure    string // empty when it was delivered
	final      bool   // trying again cannot help
	httpStatus int
	retryAfter time.Duration
}

// reply is what is kept of a receiver's answer.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r *reply) verdict(now time.Time) verdict {
	v := verdict{httpStatus: r.status}
	if r.status/100 == 2 {
		return v
	}
	v.failure = strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status)))
	if r.status/100 == 3 {
		v.failure += ", and redirects are not followed"
	}
	retryAfter := strings.TrimSpace(r.header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(retryAfter, 10, 64); err == nil {
		v.retryAfter = time.Duration(min(seconds, uint64(when.Max/time.Second))) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		v.retryAfter = min(max(0, at.Sub(now)), when.Max)
	}
	return v
}

// These 4xx often mean "not yet".
var passingRefusals = []int{http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests}

func judgeNotify(r *reply, now time.Time) verdict {
	v := r.verdict(now)
	v.final = r.status/100 == 4 && !slices.Contains(passingRefusals, r.status)
	return v
}

func judgeResume(r *reply, now time.Time) verdict {
	v := r.verdict(now)
	v.final = r.status == http.StatusGone
	return v
}

// n8nPath marks the resume URL of an n8n execution.
const n8nPath = "/webhook-waiting/"

// n8nReplies are the answers of n8n whose status alone would mislead.
var n8nReplies = []struct {
	status  int
	phrase  string
	failure string
	final   bool
}{
	{200, "n8n is starting up", "n8n is starting up, and has not resumed the execution", false},
	{404, "Cannot POST", "n8n is starting up, or does not serve this path", false},
	{409, "is running already", "the n8n execution has not reached its Wait yet", false},
	{404, "does not contain a waiting webhook", "the n8n execution is parked at another Wait, or its Wait listens for GET instead of POST", false},
	{409, "has finished already", "the n8n execution has finished already", true},
	{409, "has finished with error", "the n8n execution has finished with an error", true},
	{404, "does not exist", "the n8n execution does not exist", true},
	{401, "Invalid token", "n8n says that the resume URL's signature is an invalid token", true},
}

func judgeN8N(r *reply, now time.Time) verdict {
	v := judgeResume(r, now)
	// A workflow may answer a 2xx with anything, even with the wait that we sent.
	if r.status == http.StatusOK && !strings.HasPrefix(r.header.Get("Content-Type"), "text/html") {
		return v
	}
	for _, known := range n8nReplies {
		if r.status == known.status && strings.Contains(string(r.body), known.phrase) {
			v.failure, v.final = known.failure, known.final
			break
		}
	}
	return v
}

// describe words a failure to get any reply.
func describe(err error) string {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return refusal.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name " + dns.Name + " could not be resolved"
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate was not accepted: " + strings.ToValidUTF8(certificate.Err.Error(), "")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "it does not speak TLS on that port"
	}
	if timeout, ok := errors.AsType[net.Error](err); (ok && timeout.Timeout()) || errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return "the connection failed: " + network.Err.Error()
	}
	return "the connection ended without a valid reply"
}
