package tarry

import (
	"encoding/json"
	"time"
)

// Mode says what releases a wait.
type Mode string

// The modes of a wait.
const (
	ModeWebhook   Mode = "webhook"
	ModeDuration  Mode = "duration"
	ModeTimestamp Mode = "timestamp"
)

// Status is StatusWaiting, and then exactly one of the others for good.
type Status string

// The statuses of a wait.
const (
	StatusWaiting   Status = "waiting"
	StatusComplete  Status = "complete"
	StatusTimeout   Status = "timeout"
	StatusRejected  Status = "rejected"
	StatusCancelled Status = "cancelled"
	StatusFailed    Status = "failed"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s != StatusWaiting }

// Wait is a wait as the server reports it. Lists, and reads without payloads,
// leave out Calls and Data, and name only the first 100 of Pending.
type Wait struct {
	ID      string `json:"id"`
	Mode    Mode   `json:"mode" enum:"webhook,duration,timestamp"`
	Status  Status `json:"status" enum:"waiting,complete,timeout,rejected,cancelled,failed"`
	Message string `json:"message" doc:"The status as a sentence for people."`
	Title   string `json:"title,omitempty" doc:"The title of its approval."`
	Error   string `json:"error,omitempty" doc:"Why it failed."`
	Reason  string `json:"reason,omitempty" doc:"Why it was cancelled."`

	Expected int      `json:"expected"`
	Quorum   int      `json:"quorum"`
	Received int      `json:"received" doc:"All answers, yes or no."`
	Approved *int     `json:"approved,omitempty" doc:"The yeses, where an answer can be a no."`
	Pending  []string `json:"pending" doc:"Who has not answered."`

	Labels         map[string]string `json:"labels"`
	IdempotencyKey string            `json:"idempotencyKey,omitempty"`
	RunID          string            `json:"runId,omitempty" doc:"The run whose step this wait is."`
	Notify         *Receiver         `json:"notify,omitempty"`
	Resume         *Receiver         `json:"resume,omitempty"`

	ParkedAt  Time   `json:"parkedAt"`
	DueAt     *Time  `json:"dueAt,omitempty" doc:"Absent when the timeout is never."`
	ResumedAt *Time  `json:"resumedAt,omitempty"`
	ResumedBy string `json:"resumedBy,omitempty" enum:"timer,webhook,api,notify"`
	WaitedMs  *int64 `json:"waitedMs,omitempty"`

	DryRun    bool `json:"dryRun,omitempty"`
	Truncated bool `json:"truncated,omitempty" doc:"A delivery left out calls and data for their size. Read the wait to get them."`

	// URLs is set only in the answer to a create.
	URLs

	Calls map[string]Call `json:"calls,omitempty" doc:"The answers, by party."`
	Data  json.RawMessage `json:"data,omitempty"`
}

// URLs are a wait's callback URLs. Each is a secret for its party.
type URLs struct {
	CallbackURLs map[string]string `json:"callbackUrls,omitempty" doc:"Each party's own URL, by name."`
	CallbackURL  string            `json:"callbackUrl,omitempty" doc:"The URL of the only party."`
	SharedURL    string            `json:"sharedUrl,omitempty" doc:"Append a party's name, as in &actor=alice."`
}

// Call is one party's answer.
type Call struct {
	Body         json.RawMessage   `json:"body"`
	BodyEncoding string            `json:"bodyEncoding,omitempty" enum:"base64" doc:"Set when the body is a string that holds bytes."`
	Query        map[string]any    `json:"query" doc:"A repeated parameter is a list."`
	Headers      map[string]string `json:"headers" doc:"Lower-case names, without credentials."`
	ReceivedAt   Time              `json:"receivedAt"`
}

// ResumeStatus says how far the delivery of a result has come.
type ResumeStatus string

// The statuses of a result's delivery.
const (
	ResumeWaiting   ResumeStatus = "waiting" // the wait has not ended
	ResumePending   ResumeStatus = "pending" // being tried
	ResumeDelivered ResumeStatus = "delivered"
	ResumeFailed    ResumeStatus = "failed" // given up; it can be redelivered
)

// Receiver is what the server shows of a Target.
type Receiver struct {
	URL    string       `json:"url" doc:"Only the origin."`
	Status ResumeStatus `json:"status,omitempty" enum:"waiting,pending,delivered,failed" doc:"Only for resume."`
}

// WaitPage is one page of a list of waits, newest first.
type WaitPage struct {
	Items []Wait `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}

// Cancelled counts the waits that a CancelMatchingRequest ended.
type Cancelled struct {
	Cancelled int `json:"cancelled"`
}

// SigningSecret is the secret that signs deliveries whose Target has none.
type SigningSecret struct {
	Secret string `json:"secret"`
}

// Time is an instant that is written in UTC, with milliseconds.
type Time struct{ time.Time }

// String returns the instant as it is written in JSON.
func (t Time) String() string { return string(t.appendTo(make([]byte, 0, 32))) }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	return append(t.appendTo(append(make([]byte, 0, 32), '"')), '"'), nil
}

// appendTo adds the milliseconds itself, as a layout that has them is much slower.
func (t Time) appendTo(dst []byte) []byte {
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}
