package flow

import (
	"cmp"
	"crypto/sha256"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return ids.Encoding.EncodeToString(sum[:15])
}

func (x *execution) beginRequest(i *instance) error {
	i.Request, i.Withdrawn, i.Late = 0, false, nil
	raw, slots, err := x.settings(i)
	if err != nil {
		return err
	}
	if err := slots.CheckOrigin("http.url"); err != nil {
		return err
	}
	request, err := readRequest(raw)
	if err != nil {
		return err
	}
	if _, err := encodeBody(request.Target.Body, request.Target.Headers[contentTypeHeader]); err != nil {
		return err
	}
	request.ID, request.Path, request.Slots = x.NewID(), i.path, *slots
	request.IdempotencyKey = x.header().ID.Text(IDPrefix) + "_" + digest(i.path)
	if err := refusal(x.Source.VetRequest(request)); err != nil {
		return err
	}
	i.Request = request.ID
	x.changes.Send = append(x.changes.Send, *request)
	return nil
}

// requestEnded also records the end of a request whose step was aborted. It may
// have paid, and a retry of the run must know.
func (x *execution) requestEnded(i *instance, w Wake) {
	switch {
	case i.live():
		x.settleRequest(i, x.readReply(i, w))
	case i.Aborted && i.Late == nil:
		x.touch(i.path)
		i.Late = new(x.readReply(i, w))
	}
}

func (x *execution) readReply(i *instance, w Wake) outcome {
	result := outcome{Status: exitOf(w.Status), Message: clip(w.Error)}
	if w.Status == tarry.StatusCancelled && i.Withdrawn {
		return result
	}
	if w.Status != tarry.StatusComplete {
		result.Status, result.Message = tarry.StepError, cmp.Or(result.Message, "the request was given up")
	}
	if w.Reply == nil {
		return result
	}
	body, err := checkPayload(w.Reply.Body)
	if err != nil {
		return outcome{Status: tarry.StepError, Message: "the request was answered, but " + err.Error()}
	}
	type httpMetadata struct {
		Status       int               `json:"status"`
		Headers      map[string]string `json:"headers"`
		BodyEncoding string            `json:"bodyEncoding,omitzero"`
	}
	metadata := httpMetadata{Status: w.Reply.Status, Headers: w.Reply.Headers}
	if w.Reply.Base64 {
		metadata.BodyEncoding = "base64"
	}
	output := x.keep(i.path, jsonio.Marshal(map[string]httpMetadata{"http": metadata}), body)
	output.Unsimulated = w.unsimulated
	result.Output = &output
	return result
}

func (x *execution) settleRequest(i *instance, result outcome) {
	if i.Late = nil; result.Status != tarry.StepCancelled {
		x.settle(i, result)
		return
	}
	x.touch(i.path) // it was withdrawn in time, and a retry wants it after all
	x.begin(i)
}

func (x *execution) withdraw(i *instance) {
	if unqueue(&x.changes.Send, i.Request, func(request Request) ids.ID { return request.ID }) {
		i.Request = 0
		return
	}
	i.Withdrawn = true
	x.changes.Withdraw = append(x.changes.Withdraw, i.Request)
}

// reviveRequest sends again a request that failed. One that was only withdrawn
// may have been on its way, so its own end decides.
func (x *execution) reviveRequest(i *instance, aborted bool) {
	switch {
	case !aborted || i.Request == 0:
		x.begin(i)
	case i.Late != nil:
		x.settleRequest(i, *i.Late)
	}
}
