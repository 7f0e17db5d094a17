package console

import (
	"strings"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// addressOfID returns the page of a wait's or a run's id, and "" for any other text.
func addressOfID(text string) string {
	if _, ok := ids.Parse(wait.IDPrefix, text); ok {
		return "waits/" + text
	}
	if _, ok := ids.Parse(flow.IDPrefix, text); ok {
		return "runs/" + text
	}
	return ""
}

// find takes an id, an idempotency key or a label, and goes where it is found.
func (v *visit) find() error {
	text := strings.TrimSpace(v.query.Get("q"))
	if to := addressOfID(text); to != "" {
		return v.redirect(to)
	}
	if wait.CheckName("q", text) != nil {
		return v.redirect(address("waits", "q", text))
	}
	waits, err := v.Store.FindWaits(v.ctx, store.Filter{Key: text}, 0, 1)
	if err != nil {
		return err
	}
	runs, err := v.Store.FindRuns(v.ctx, store.RunFilter{Key: text}, 0, 2)
	switch {
	case err != nil:
		return err
	case len(waits) == 1:
		return v.redirect(waitAddress(waits[0]))
	case len(runs) == 1:
		return v.redirect(runAddress(runs[0]))
	case len(runs) > 1:
		return v.redirect(address("runs", "q", text))
	case strings.Contains(text, "="):
		return v.findLabel(text)
	default:
		return v.redirect(address("waits", "q", text))
	}
}

// findLabel goes to the waits, unless only runs have the label.
func (v *visit) findLabel(pair string) error {
	key, value, _ := strings.Cut(pair, "=")
	labels := map[string]string{key: value}
	waits, err := v.Store.FindWaits(v.ctx, store.Filter{Labels: labels}, 0, 1)
	if err != nil {
		return err
	}
	runs, err := v.Store.FindRuns(v.ctx, store.RunFilter{Labels: labels}, 0, 1)
	if err != nil {
		return err
	}
	if len(waits) == 0 && len(runs) > 0 {
		return v.redirect(address("runs", "label", pair))
	}
	return v.redirect(address("waits", "label", pair))
}
