package courier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// stepAttempt is a request of an http step that has been answered.
type stepAttempt struct {
	*flow.Request
	ctx      context.Context
	timeout  *countdown
	lane     *lane
	redactor *expr.Redactor
}

// countdown is a timer that can be paused.
type countdown struct {
	*time.Timer
	endsAt time.Time
}

func startCountdown(length time.Duration, expire func()) *countdown {
	return &countdown{time.AfterFunc(length, expire), time.Now().Add(length)}
}

func (c *countdown) pause() (resume func()) {
	c.Stop()
	left := time.Until(c.endsAt)
	return func() {
		c.endsAt = time.Now().Add(left)
		c.Reset(left)
	}
}

func (c *Courier) readStepReply(step *stepAttempt, response *http.Response, tried *outcome) {
	status := response.StatusCode
	tried.verdict = judgeNotify(&reply{status: status, header: response.Header}, time.Now())
	if !step.Idempotent && tried.failure != "" && status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		tried.final = true
	}
	raw, err := c.readWithRoom(step, response, tried)

	kept := &flow.Reply{Status: status, Headers: map[string]string{}}
	c.hideOthers(step.ctx, step.redactor, raw, fmt.Append(nil, response.Header))
	for name, values := range response.Header {
		kept.Headers[strings.ToLower(name)] = step.redactor.Text(strings.Join(values, ", "))
	}
	switch tried.wake.Reply = kept; {
	case errors.Is(err, io.EOF):
		decoded := decodeReply(response.Header.Get("Content-Type"), step.redactor.Body(raw))
		kept.Body, kept.Base64 = step.redactor.Body(decoded.JSON), decoded.Base64 // again, for an echo in another charset
	case tried.failure != "":
	case err == nil:
		tried.failure, tried.final = fmt.Sprintf("the receiver answered %d, but its reply is larger than %d MiB", status, body.MaxBytes>>20), true
	default:
		tried.failure, tried.final = fmt.Sprintf("the receiver answered %d, but its reply broke off: %s", status, step.redactor.Text(describe(err))), !step.Idempotent
	}
}

// readWithRoom returns io.EOF with a whole reply. It takes more room as the reply
// grows, and the time that it waits for room is not the step's.
func (c *Courier) readWithRoom(step *stepAttempt, response *http.Response, tried *outcome) ([]byte, error) {
	const withoutRoom = 128 << 10
	var raw bytes.Buffer
	_, err := io.CopyN(&raw, response.Body, withoutRoom)
	for _, size := range []int{1 << 20, 4 << 20, body.MaxBytes + 1} {
		if err != nil {
			break
		}
		if tried.release != nil {
			tried.release()
		}
		resume := step.timeout.pause()
		tried.release, err = c.makeRoom(step.ctx, step.lane, size)
		if resume(); err == nil {
			_, err = io.CopyN(&raw, response.Body, int64(size-raw.Len()))
		}
	}
	return raw.Bytes(), err
}

// hideOthers covers what an earlier step sent and this one reads back, as when
// a job is submitted and then fetched: a run's callback URL, or a secret.
func (c *Courier) hideOthers(ctx context.Context, redactor *expr.Redactor, texts ...[]byte) {
	const tokenLength, shortestSecret = 40, 12 // a shorter one could be ordinary text
	for _, secret := range c.Secrets {
		if _, notURL := wait.ParseURL("", secret); len(secret) >= shortestSecret && notURL != nil { // replies link to their own service
			redactor.Hide(secret)
		}
	}
	ofRun := map[ids.ID]bool{}
	for _, text := range texts {
		for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'z') }) {
			token := string(word[max(0, len(word)-tokenLength):]) // it may follow "%2f"
			if len(token) < tokenLength {
				continue
			}
			if id, _, minted := c.Links.Check(token); minted {
				if _, known := ofRun[id]; !known {
					result, err := c.Engine.Read(ctx, id, false)
					ofRun[id] = err != nil || result.Run != 0
				}
				if ofRun[id] {
					redactor.Hide(token)
				}
			}
		}
	}
}

// decodeReply never refuses: the request has had its effect, whatever the label says.
func decodeReply(contentType string, raw []byte) body.Decoded {
	for _, label := range []string{contentType, "text/plain"} {
		if decoded, err := body.Decode(label, raw); err == nil {
			return decoded
		}
	}
	return body.Decoded{JSON: jsonio.Marshal(raw), Base64: true}
}
