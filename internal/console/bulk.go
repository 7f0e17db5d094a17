package console

import (
	"net/http"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// bulk is the cancelling of many waits, or of many runs.
type bulk struct {
	noun, idPrefix, consequence string

	one      func(ids.ID, wait.Cancel) (ended bool, err error)
	matching func(map[string]string, wait.Cancel) (int, error)
}

// cancelMany takes the ids that were ticked in a list, or else labels.
func (v *visit) cancelMany(b bulk) error {
	list, chosen, pairs := b.noun+"s", v.query["id"], v.query["label"]
	q := &question{form: reasonForm(), Detail: b.consequence, Back: list, Subjects: chosen, Destructive: true, Submit: "Cancel " + plural(len(chosen), b.noun)}
	title, cancel := q.Submit+"?", func() (int, error) { return b.cancelChosen(chosen, &q.form) }
	switch {
	case len(chosen) > pageSize:
		return problem.Invalid("id", "is given %d times; the most is %d, so cancel by label", len(chosen), pageSize)
	case len(chosen) > 0:
	case len(pairs) > 0:
		title, cancel = "Cancel every open "+b.noun+" with these labels?", func() (int, error) { return b.cancelLabelled(pairs, &q.form) }
		q.Subjects, q.Submit = pairs, "Cancel them all"
	default:
		return problem.New(http.StatusUnprocessableEntity, "Nothing is selected. Go back, and tick the %s to cancel.", list)
	}
	return v.submit("question", page{Title: title, Section: list, Body: q}, &q.form, func() error {
		cancelled, err := cancel()
		if err != nil {
			return err
		}
		return v.redirect(address(list, "done", "cancelled", "count", strconv.Itoa(cancelled)))
	})
}

func parseReason(f *form) (wait.Cancel, error) {
	return wait.ParseCancel(jsonio.Marshal(tarry.CancelRequest{Reason: f.text("reason")}))
}

func (b *bulk) cancelChosen(chosen []string, f *form) (cancelled int, err error) {
	cancel, err := parseReason(f)
	if err != nil {
		return 0, err
	}
	for _, text := range chosen {
		id, ok := ids.Parse(b.idPrefix, text)
		if !ok {
			continue
		}
		switch ended, err := b.one(id, cancel); {
		case problem.Is(err, http.StatusConflict), problem.Is(err, http.StatusNotFound): // it went after the list was shown
		case err != nil:
			return cancelled, err
		case ended:
			cancelled++
		}
	}
	return cancelled, nil
}

func (b *bulk) cancelLabelled(pairs []string, f *form) (int, error) {
	labels, err := parseLabels("labels", pairs)
	if err != nil {
		return 0, err
	}
	labels, cancel, err := wait.ParseCancelMatching(jsonio.Marshal(tarry.CancelMatchingRequest{Labels: labels, Reason: f.text("reason")}))
	if err != nil {
		return 0, err
	}
	return b.matching(labels, cancel)
}
