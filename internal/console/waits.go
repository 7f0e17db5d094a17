package console

import (
	"cmp"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// waitRow is a wait in a few words.
type waitRow struct {
	tarry.Wait
	Name, Who, Flow    string
	Unreached          string // who never got their URL
	Tags               []link
	Parked, Due, Ended *moment
}

const namedInRow = 3

func (v *visit) waitRow(w tarry.Wait) waitRow {
	return waitRow{
		Wait: w, Name: clip(waitName(&w), 120), Who: pendingNames(&w), Tags: labelLinks("waits", w.Labels),
		Parked: v.moment(&w.ParkedAt), Due: v.moment(w.DueAt), Ended: v.moment(w.ResumedAt),
	}
}

// waitRows adds the flows of the waits that runs own, and who was not reached.
func (v *visit) waitRows(waits []tarry.Wait) ([]waitRow, error) {
	list, rows := make([]ids.ID, len(waits)), make([]waitRow, len(waits))
	for i, w := range waits {
		list[i], _ = ids.Parse(wait.IDPrefix, w.ID)
	}
	flows, err := v.Store.FlowsOfWaits(v.ctx, list)
	if err != nil {
		return nil, err
	}
	unreached, err := v.Engine.Unreached(v.ctx, list)
	for i, w := range waits {
		rows[i] = v.waitRow(w)
		rows[i].Flow, rows[i].Unreached = flows[list[i]], someNames(unreached[list[i]], len(unreached[list[i]]))
	}
	return rows, err
}

// waitName is the most telling thing that its maker gave a wait.
func waitName(w *tarry.Wait) string {
	switch name := cmp.Or(w.Title, w.IdempotencyKey); {
	case name != "":
		return name
	case w.Mode == tarry.ModeDuration && w.DueAt != nil:
		return "Timer of " + span(w.DueAt.Sub(w.ParkedAt.Time))
	case w.Mode == tarry.ModeTimestamp && w.DueAt != nil:
		return "Until " + w.DueAt.UTC().Format("2 Jan 2006, 15:04 UTC")
	case w.Expected > 1:
		return plural(w.Expected, "callback")
	case len(w.Pending) == 1 && w.Pending[0] != wait.DefaultParty:
		return "Callback from " + w.Pending[0]
	default:
		return "One callback"
	}
}

// pendingNames is empty where nobody's silence matters any more.
func pendingNames(w *tarry.Wait) string {
	if w.Status == tarry.StatusComplete || w.Status == tarry.StatusRejected {
		return ""
	}
	if w.Expected == 1 && len(w.Pending) == 1 && w.Pending[0] == wait.DefaultParty {
		return "its callback"
	}
	return someNames(w.Pending, w.Expected-w.Received)
}

// someNames names the first parties of a total, and counts the rest.
func someNames(first []string, total int) string {
	var names []string
	for _, name := range first[:min(len(first), namedInRow)] {
		names = append(names, clip(name, 40))
	}
	text := strings.Join(names, ", ")
	if others := total - len(names); others > 0 {
		text += " and " + count(others) + " more"
	}
	return text
}

type waitList struct {
	*list
	Rows []waitRow
}

func (v *visit) listWaits() error {
	l, err := readList(v, "waits", wait.IDPrefix, store.Statuses())
	if to := addressOfID(l.key); to != "" {
		return v.redirect(to)
	}
	filter := store.Filter{
		Status: tarry.Status(l.status), Flow: l.flow, Labels: l.labels, Key: l.key, ResumeFailed: v.query.Has("resume"), Unreached: v.query.Has("notify"),
	}
	l.Tabs = append(l.Tabs,
		link{Text: "Not reached", Href: v.tab("notify", "failed"), Current: filter.Unreached},
		link{Text: "Result given up", Href: v.tab("resume", "failed"), Current: filter.ResumeFailed})
	var found tarry.WaitPage
	if err == nil {
		found, err = v.Engine.List(v.ctx, filter, l.before, pageSize)
	}
	l.Pager = v.cursorPager(found.Next, "Newest", "Older")
	view := waitList{list: l}
	if err == nil {
		view.Rows, err = v.waitRows(found.Items)
	}
	return v.showList(l, view, err)
}

func (v *visit) cancelWaits() error {
	return v.cancelMany(bulk{
		noun: "wait", idPrefix: wait.IDPrefix, consequence: "Their URLs stop working, and whatever waits for them is told. This cannot be undone.",
		one: func(id ids.ID, cancel wait.Cancel) (bool, error) {
			step, err := v.Engine.Apply(v.ctx, id, cancel)
			return step.Ended, err
		},
		matching: func(labels map[string]string, cancel wait.Cancel) (int, error) {
			return v.Engine.CancelMatching(v.ctx, labels, cancel)
		},
	})
}
