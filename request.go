package tarry

import "encoding/json"

// WaitRequest asks for a wait. Set Duration or Until for a timer, or neither to
// wait for callbacks.
type WaitRequest struct {
	Duration string `json:"duration,omitempty" doc:"Complete after this long, such as 90s, 1h30m, 3d or PT15M."`
	Until    string `json:"until,omitempty" doc:"Complete at this instant, such as 2027-09-01T09:00:00+02:00."`

	Callbacks    []Callback `json:"callbacks,omitzero" doc:"The 1 to 10,000 parties to wait for. Default: one, named default."`
	Quorum       int        `json:"quorum,omitempty" doc:"How many must say yes. Default: all."`
	CompleteWhen Condition  `json:"completeWhen,omitzero" doc:"A call counts only if it fits. Others are ignored, and their URL stays good."`
	RejectWhen   Condition  `json:"rejectWhen,omitzero" doc:"A call that fits is a no."`
	Timeout      string     `json:"timeout,omitempty" doc:"A duration, an instant or never. Default: 30d."`
	Approval     *Approval  `json:"approval,omitempty" doc:"Makes each answer a yes or a no, and each URL a page."`
	SharedURL    bool       `json:"sharedUrl,omitempty" doc:"Adds one URL for all parties, who are told apart by query parameters."`
	Reveal       bool       `json:"reveal,omitempty" doc:"Lets callers see who is pending and what the others sent."`
	Remind       string     `json:"remind,omitempty" doc:"Repeats mail and notify at this interval for those still pending."`

	Timezone       string            `json:"timezone,omitempty" doc:"The IANA zone of instants that have no offset. Default: UTC."`
	Notify         *Notify           `json:"notify,omitempty" doc:"Where to send the callback URLs when the wait parks."`
	Resume         *Target           `json:"resume,omitempty" doc:"Where to send the wait when it ends."`
	Data           json.RawMessage   `json:"data,omitempty" doc:"Any JSON. It comes back untouched."`
	Labels         map[string]string `json:"labels,omitempty" doc:"Up to 32 pairs to find and cancel by."`
	IdempotencyKey string            `json:"idempotencyKey,omitempty" doc:"The same key and request again answer with the same wait."`
}

// Callback is one party to a wait. It has a Name, or a QueryParam and a
// QueryValue, which make the name "param=value".
type Callback struct {
	Name       string `json:"name,omitempty"`
	Email      string `json:"email,omitempty" doc:"Mails this party their link."`
	QueryParam string `json:"queryParam,omitempty"`
	QueryValue string `json:"queryValue,omitempty"`
}

// UnmarshalJSON also reads the short form, a bare name.
func (c *Callback) UnmarshalJSON(raw []byte) error {
	if len(raw) > 0 && raw[0] == '"' {
		return json.Unmarshal(raw, &c.Name)
	}
	type fields Callback
	return json.Unmarshal(raw, (*fields)(c))
}

// Names makes one callback for each name.
func Names(names ...string) []Callback {
	callbacks := make([]Callback, len(names))
	for i, name := range names {
		callbacks[i].Name = name
	}
	return callbacks
}

// Condition maps paths in a call, such as "body.status", "query.state" or
// "headers.x-event", to the values allowed there. All paths must hold.
type Condition map[string][]any

// Approval is the question that the parties see.
type Approval struct {
	Title  string  `json:"title,omitempty"`
	Text   string  `json:"text,omitempty" doc:"Plain text, shown with its line breaks."`
	Fields []Field `json:"fields,omitempty" doc:"What a party fills in beside the decision."`
	Veto   bool    `json:"veto,omitempty" doc:"The first no ends the wait as rejected."`
}

// FieldType is the kind of control that a Field is.
type FieldType string

// The types of a Field.
const (
	FieldText     FieldType = "text"
	FieldTextarea FieldType = "textarea"
	FieldNumber   FieldType = "number"
	FieldSelect   FieldType = "select"
	FieldCheckbox FieldType = "checkbox"
)

// Field is one control on the approval page.
type Field struct {
	Name     string          `json:"name"`
	Label    string          `json:"label,omitempty" doc:"Default: the name."`
	Type     FieldType       `json:"type,omitempty" enum:"text,textarea,number,select,checkbox" doc:"Default: text."`
	Required bool            `json:"required,omitempty" doc:"A yes needs a value. A no never does."`
	Options  []string        `json:"options,omitempty" doc:"The choices of a select."`
	Default  json.RawMessage `json:"default,omitempty" doc:"The value that the page starts with, and that an answer without this field gets."`
}

// Target is an HTTP receiver of deliveries.
type Target struct {
	URL      string            `json:"url"`
	Method   string            `json:"method,omitempty" doc:"POST, or GET for a notify without approval."`
	Headers  map[string]string `json:"headers,omitempty" doc:"Sent with each attempt, and never shown again."`
	Body     json.RawMessage   `json:"body,omitempty" doc:"Replaces the usual body. Its strings may hold {{ $waitId }}, {{ $status }}, {{ $party }} and {{ $callbackUrl }}."`
	Secret   string            `json:"secret,omitempty" doc:"Signs in place of the server's secret: whsec_ and base64."`
	RetryFor string            `json:"retryFor,omitempty" doc:"How long to keep trying. Default: 15m for notify, 3d for resume."`
}

// Notify is the receiver of a wait's callback URLs.
type Notify struct {
	Target
	Payload json.RawMessage `json:"payload,omitempty" doc:"An object whose fields are added to the usual body."`
	Each    *bool           `json:"each,omitempty" doc:"One message per party, with that party's URL alone. Default: true with approval."`
}

// Update moves a wait's deadline, sets where its result goes, or both. The
// deadline takes the field of the wait's own mode.
type Update struct {
	Timeout  string  `json:"timeout,omitempty" doc:"For mode webhook: a duration from now, an instant or never."`
	Duration string  `json:"duration,omitempty" doc:"For mode duration: counted from now."`
	Until    string  `json:"until,omitempty" doc:"For mode timestamp."`
	Timezone string  `json:"timezone,omitempty" doc:"Default: the zone that the wait was created with."`
	Resume   *Target `json:"resume,omitempty" doc:"If the wait has ended, it is delivered at once."`
}

// CancelRequest ends one wait.
type CancelRequest struct {
	Reason string `json:"reason,omitempty"`
}

// CancelMatchingRequest ends every wait that has all of these labels.
type CancelMatchingRequest struct {
	Labels map[string]string `json:"labels"`
	Reason string            `json:"reason,omitempty"`
}
