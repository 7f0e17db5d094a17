package tarry

import "encoding/json"

// EventType is the kind of an Event.
type EventType string

// The kinds of event in a wait's history.
const (
	EventParked   EventType = "parked"
	EventCall     EventType = "call"
	EventIgnored  EventType = "ignored"  // a call that failed completeWhen
	EventMoved    EventType = "moved"    // a new deadline
	EventDelivery EventType = "delivery" // one attempt
	EventEnded    EventType = "ended"
)

// History is what happened to a wait, oldest first.
type History struct {
	Items []Event `json:"items"`
}

// Event is one line of a History. Its Type says which other fields are set.
type Event struct {
	Type    EventType `json:"type" enum:"parked,call,ignored,moved,delivery,ended"`
	At      Time      `json:"at"`
	Message string    `json:"message" doc:"The event as a sentence for people."`

	Party    string          `json:"party,omitempty"`
	Body     json.RawMessage `json:"body,omitempty" doc:"What an ignored call sent, if it was small."`
	DueAt    *Time           `json:"dueAt,omitempty" doc:"The new deadline. Absent when it is never."`
	Status   Status          `json:"status,omitempty" doc:"How the wait ended."`
	Delivery *Attempt        `json:"delivery,omitempty"`
}

// Attempt is one try at a delivery.
type Attempt struct {
	Kind       string `json:"kind" enum:"notify,mail,resume"`
	Reminder   bool   `json:"reminder,omitempty"`
	Number     int    `json:"attempt" doc:"Counted from 1."`
	Result     string `json:"result" enum:"delivered,retry,failed,dropped"`
	To         string `json:"to,omitempty" doc:"The receiver's origin."`
	HTTPStatus int    `json:"httpStatus,omitempty"`
	Error      string `json:"error,omitempty"`
}
