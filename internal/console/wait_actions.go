package console

import (
	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

func (v *visit) apply(w *engine.Result, event wait.Event) error {
	_, err := v.Engine.Apply(v.ctx, w.ID, event)
	return err
}

func aboutWait(w *engine.Result, q question) *question {
	q.Back, q.Subjects = waitAddress(w.ID), []string{clip(waitName(new(w.Wire(1))), 200)}
	return &q
}

func (v *visit) extendWait(w *engine.Result) error {
	deadline := map[tarry.Mode]*field{
		tarry.ModeWebhook:   {Name: "timeout", Label: "New timeout", Example: "3d", Hint: "A duration from now, an instant, or never."},
		tarry.ModeDuration:  {Name: "duration", Label: "New duration", Example: "2h", Hint: "It counts from now."},
		tarry.ModeTimestamp: {Name: "until", Label: "New time", Example: "2027-09-01 09:00", Hint: "Without an offset it is in the wait's own zone."},
	}[w.Mode]
	deadline.Required, deadline.Focus = true, true
	q := aboutWait(w, question{form: form{Fields: []*field{deadline}}, Detail: "It has no deadline now.", Submit: "Move the deadline"})
	if due := v.moment(w.DueAt.Wire()); due != nil {
		q.Detail = "Its deadline is " + due.Exact + ", " + due.Relative + "."
	}
	return v.ask(underWait(w.ID, "Extend this wait"), q, "extended", func() error {
		update, err := wait.ParseUpdate(jsonio.Marshal(map[string]string{deadline.Name: q.text(deadline.Name)}), w.Spec, v.now)
		if err != nil {
			return err
		}
		return v.apply(w, update)
	})
}

func (v *visit) cancelWait(w *engine.Result) error {
	q := aboutWait(w, question{
		form: reasonForm(), Submit: "Cancel the wait", Destructive: true,
		Detail: "Its URLs stop working, and whatever waits for it is told. This cannot be undone.",
	})
	return v.ask(underWait(w.ID, "Cancel this wait?"), q, "cancelled", func() error {
		cancel, err := parseReason(&q.form)
		if err != nil {
			return err
		}
		return v.apply(w, cancel)
	})
}

func (v *visit) redeliverWait(w *engine.Result) error {
	q := aboutWait(w, question{Detail: "It has the same webhook-id as before, so a receiver that has acted on it may ignore it.", Submit: "Send it again"})
	return v.ask(underWait(w.ID, "Send the result again?"), q, "redelivered", func() error { return v.apply(w, wait.Redeliver{}) })
}

// clearWait does not read the wait, so that it can also erase a damaged one.
func (v *visit) clearWait() error {
	id, err := v.waitID()
	if err != nil {
		return err
	}
	q := &question{
		form:   form{Fields: []*field{{Name: "force", Type: "checkbox", Label: "Even if its result is still owed, it belongs to a run, or it is damaged"}}},
		Detail: "It is erased with its answers and history, and its key is free again. This cannot be undone.",
		Submit: "Erase the wait", Destructive: true, Back: waitAddress(id), Then: "waits",
	}
	return v.ask(underWait(id, "Clear this wait?"), q, "cleared", func() error {
		return v.Engine.Clear(v.ctx, id, q.text("force") != "", func(*engine.Result) error { return nil })
	})
}
