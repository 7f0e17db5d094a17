package tarry

import "encoding/json"

// ReceiptStatus says what a callback did.
type ReceiptStatus string

// The statuses of a Receipt.
const (
	ReceiptAccepted  ReceiptStatus = "accepted"  // counted, with more to come
	ReceiptComplete  ReceiptStatus = "complete"  // counted, and it completed the wait
	ReceiptRejected  ReceiptStatus = "rejected"  // counted, and it put the quorum out of reach
	ReceiptIgnored   ReceiptStatus = "ignored"   // it failed completeWhen; the URL stays good
	ReceiptDuplicate ReceiptStatus = "duplicate" // this party's first answer stands
)

// Receipt is the answer to a POST to a callback URL.
type Receipt struct {
	Status   ReceiptStatus `json:"status" enum:"accepted,complete,rejected,ignored,duplicate"`
	Message  string        `json:"message"`
	Received int           `json:"received"`
	Expected int           `json:"expected"`

	Pending []string        `json:"pending,omitzero" doc:"With reveal: the first 100 who have not answered."`
	Calls   json.RawMessage `json:"calls,omitempty" doc:"With reveal, on completion: the calls without headers, if they fit in 1 MiB."`
}
