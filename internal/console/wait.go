package console

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const maxQuestionRunes = 4000

func (v *visit) waitID() (ids.ID, error) {
	id, ok := ids.Parse(wait.IDPrefix, v.r.PathValue("id"))
	if !ok {
		return 0, wait.NotFound(v.r.PathValue("id"))
	}
	return id, nil
}

func withWait(handle func(*visit, *engine.Result) error) handler {
	return func(v *visit) error {
		id, err := v.waitID()
		if err != nil {
			return err
		}
		result, err := v.Engine.Read(v.ctx, id, false)
		if err == nil {
			err = handle(v, result)
		}
		if _, damaged := errors.AsType[*store.DamagedError](err); damaged {
			v.remedy = link{Text: "Clear…", Href: waitAddress(id) + "/clear"}
		}
		return err
	}
}

func waitAddress(id ids.ID) string { return "waits/" + id.Text(wait.IDPrefix) }

// underWait is a page that belongs to one wait.
func underWait(id ids.ID, title string) page {
	return page{Title: title, Section: "waits", Crumbs: []link{{Text: "Waits", Href: "waits"}, {Text: id.Text(wait.IDPrefix), Href: waitAddress(id)}}}
}

type waitView struct {
	waitRow
	Rule, Question, Waited, Remind, RunID string
	Spec                                  *wait.Spec
	Values                                []*value
	LargeData                             bool
	Parties                               *parties
	Timeline                              []event
	TimelinePager                         pager
}

func (v *visit) showWait(w *engine.Result) error {
	rows, err := v.waitRows([]tarry.Wait{w.Wire(namedInRow)})
	if err != nil {
		return err
	}
	view := waitView{waitRow: rows[0], Rule: resumeRule(w), Spec: w.Spec}
	if w.Spec.Approval != nil {
		view.Question = clip(w.Spec.Approval.Text, maxQuestionRunes)
	}
	if w.Status.Ended() {
		view.Waited = span(w.EndedAt.Sub(w.ParkedAt))
	}
	if w.RemindEvery > 0 {
		view.Remind = "Every " + span(w.RemindEvery) + ", " + count(w.Reminders) + " so far"
	}
	if w.Run != 0 {
		view.RunID = w.Run.Text(wait.RunPrefix)
	}
	data, large := w.SmallData()
	view.LargeData = large
	view.Values = present(
		conditionValue("A call counts if it fits", w.Spec.CompleteWhen),
		conditionValue("A call is a no if it fits", w.Spec.RejectWhen),
		newValue("Data", data, briefValueBytes, waitAddress(w.ID)+"/data?download=1"),
	)

	if view.Parties, err = v.parties(w); err != nil {
		return err
	}
	if view.Timeline, view.TimelinePager, err = v.timeline(w.ID); err != nil {
		return err
	}
	return v.show("wait", page{Title: view.Name, Section: "waits", Crumbs: []link{{Text: "Waits", Href: "waits"}}, Live: true, Body: view})
}

func conditionValue(name string, condition wait.Condition) *value {
	if condition == nil {
		return nil
	}
	return newValue(name, jsonio.Marshal(condition), briefValueBytes, "")
}

// resumeRule says what releases a wait.
func resumeRule(w *engine.Result) string {
	if w.Mode != tarry.ModeWebhook {
		return "When its time comes"
	}
	one, many := "answers", "answer"
	if w.Spec.TakesNo() {
		one, many = "says yes", "say yes"
	}
	var rule string
	switch {
	case w.Expected == 1:
		rule = "When its one party " + one
	case w.Quorum == 2 && w.Expected == 2:
		rule = "When both " + many
	case w.Quorum == w.Expected:
		rule = fmt.Sprintf("When all %s %s", count(w.Expected), many)
	case w.Quorum == 1:
		rule = fmt.Sprintf("When any of %s %s", count(w.Expected), one)
	default:
		rule = fmt.Sprintf("When %s of %s %s", count(w.Quorum), count(w.Expected), many)
	}
	if w.Veto {
		rule += "; one no rejects it"
	}
	return rule
}

func (v *visit) showData(w *engine.Result) error {
	return w.WithData(v.ctx, func(data []byte) error {
		switch {
		case data == nil:
			return problem.New(http.StatusNotFound, "This wait has no data.")
		case v.query.Has("download"):
			return v.download(w.ID.Text(wait.IDPrefix)+"-data", data)
		}
		p := underWait(w.ID, "Data")
		p.Body = payloadView{Values: []*value{newValue("Data", data, wholeValueBytes, v.here("download", "1"))}}
		return v.show("payload", p)
	})
}
