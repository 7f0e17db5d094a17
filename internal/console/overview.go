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
	maxTimersRead = 10_000
)

type figure struct{ Name, Value, Href string }

type overview struct {
	Figures         []figure
	Concerns        []concern
	Longest, DueNow []waitRow
	Chart           *chart
	DueUnsure       bool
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
	due, err := v.dueSoon()
	if err != nil {
		return err
	}
	if view.Longest, err = v.briefRows(oldest); err != nil {
		return err
	}
	if view.DueNow, err = v.briefRows(due.first); err != nil {
		return err
	}
	view.DueUnsure = due.unsure
	view.Figures = []figure{
		{"Waiting now", count(int(totals[store.WaitsWaiting])), "waits?status=waiting"},
		{"Due in 24 hours", due.total, v.here() + "#due"},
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

type dueWaits struct {
	first  []ids.ID
	total  string
	unsure bool // an earlier one may lie beyond the reminders that were read
}

// dueSoon reads on past reminders, since the one index is by whichever of a
// wait's reminder and deadline comes first.
func (v *visit) dueSoon() (due dueWaits, err error) {
	until := wait.At(v.now).Add(soon)
	for _, limit := range []int{maxCountedDue + 1, maxTimersRead / 10, maxTimersRead} {
		timers, err := v.Store.Timers(v.ctx, until, limit)
		if err != nil {
			return due, err
		}
		cut, readTo := len(timers) == limit, until
		if cut {
			readTo = timers[limit-1].WakeAt
		}
		timers = slices.DeleteFunc(timers, func(timer store.Timer) bool { return timer.DueAt > until })
		slices.SortStableFunc(timers, func(a, b store.Timer) int { return cmp.Compare(a.DueAt, b.DueAt) })
		due = dueWaits{total: count(min(len(timers), maxCountedDue)), unsure: cut && (len(timers) < overviewRows || timers[overviewRows-1].DueAt > readTo)}
		if cut || len(timers) > maxCountedDue {
			due.total += "+"
		}
		for _, timer := range timers[:min(len(timers), overviewRows)] {
			due.first = append(due.first, timer.ID)
		}
		if !cut || !due.unsure && len(timers) > maxCountedDue {
			break
		}
	}
	return due, nil
}
