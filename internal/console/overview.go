package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	overviewRows = 6
	soon         = 24 * time.Hour
	// Counting every wait that is due soon would cost more as the store grows.
	maxCountedDue = 100
)

type figure struct{ Name, Value, Href string }

type overview struct {
	Figures         []figure
	Concerns        []concern
	Longest, DueNow []waitRow
	Chart           *chart
	Empty           bool
	PublicURL       string
}

func (v *visit) overview() (err error) {
	view := overview{PublicURL: v.Public.String()}
	totals, err := v.Store.Tallies(v.ctx)
	if err != nil {
		return err
	}
	if view.Concerns, err = v.concerns(int(totals[store.ResultsGivenUp])); err != nil {
		return err
	}
	endings, err := v.Store.Endings(v.ctx)
	if err != nil {
		return err
	}
	view.Chart = v.chart(endings)

	oldest, err := v.Store.OldestWaiting(v.ctx, overviewRows)
	if err != nil {
		return err
	}
	due, dueCount, err := v.dueSoon()
	if err != nil {
		return err
	}
	if view.Longest, err = v.briefRows(oldest); err != nil {
		return err
	}
	if view.DueNow, err = v.briefRows(due); err != nil {
		return err
	}
	view.Figures = []figure{
		{"Waiting now", count(int(totals[store.WaitsWaiting])), "waits?status=waiting"},
		{"Due in 24 hours", dueCount, v.here() + "#due"},
		{"Open runs", count(int(totals[store.RunsLive])), "runs"},
		{"Deliveries queued", count(int(totals[store.DeliveriesPending])), ""},
	}
	if len(oldest) == 0 && len(endings) == 0 && totals[store.RunsLive] == 0 {
		kept, err := v.Store.FindWaits(v.ctx, store.Filter{}, 0, 1)
		if err != nil {
			return err
		}
		view.Empty = len(kept) == 0
	}
	return v.show("overview", page{Title: "Overview", Section: "overview", Live: true, Body: view})
}

func (v *visit) briefRows(list []ids.ID) ([]waitRow, error) {
	waits, err := v.Engine.Briefs(v.ctx, list)
	if err != nil {
		return nil, err
	}
	return v.waitRows(waits)
}

// dueSoon returns the first waits to be due, and how many there are.
func (v *visit) dueSoon() (first []ids.ID, total string, err error) {
	until := wait.At(v.now).Add(soon)
	timers, err := v.Store.Timers(v.ctx, until, maxCountedDue+1)
	more := ""
	if len(timers) > maxCountedDue {
		timers, more = timers[:maxCountedDue], "+"
	}
	timers = slices.DeleteFunc(timers, func(timer store.Timer) bool { return timer.DueAt > until }) // only its reminder is soon
	slices.SortStableFunc(timers, func(a, b store.Timer) int { return cmp.Compare(a.DueAt, b.DueAt) })
	for _, timer := range timers[:min(len(timers), overviewRows)] {
		first = append(first, timer.ID)
	}
	return first, count(len(timers)) + more, err
}
