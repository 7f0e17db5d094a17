package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	concernsOfAKind  = 3
	hostsShown       = 6
	lanesLookedAt    = 50
	failuresLookedAt = 20
	// A failure that nobody takes up must not stay on the overview for all of its retention.
	concernLasts = 7 * 24 * time.Hour
)

// concern is one thing that needs attention.
type concern struct {
	ID, Tone, Icon, Text, Detail, Href string
	At                                 *moment
}

func (v *visit) concerns(givenUp int) (all []concern, err error) {
	if givenUp > 0 {
		all = append(all, concern{
			ID: "given-up", Tone: "no", Icon: "alert", Href: "waits?resume=failed", Text: plural(givenUp, "result") + " could not be delivered",
			Detail: "Tarry has stopped trying. Redeliver once the receiver is back.",
		})
	}
	for _, find := range []func() ([]concern, error){v.unreachedParties, v.failingDeliveries, v.failedRuns, v.failedWaits, v.clockSkew} {
		found, err := find()
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// unreachedParties finds the waits that go on for someone who never got their URL.
func (v *visit) unreachedParties() (found []concern, err error) {
	list, err := v.Store.FindWaits(v.ctx, store.Filter{Status: tarry.StatusWaiting, Unreached: true}, 0, concernsOfAKind+1)
	if err != nil {
		return nil, err
	}
	rows, err := v.briefRows(list[:min(len(list), concernsOfAKind)])
	for _, row := range rows {
		if row.Unreached != "" { // else it changed between the queries
			found = append(found, concern{
				ID: "unreached-" + row.ID, Tone: "no", Icon: "alert", Href: "waits/" + row.ID, Text: "Could not reach " + row.Unreached + ": " + clip(row.Name, 80),
				Detail: "The notification was given up, and the wait goes on. Copy the URL, and send it another way.",
			})
		}
	}
	if len(list) > concernsOfAKind {
		found = append(found, concern{ID: "more-unreached", Tone: "over", Icon: "right", Text: "More waits with a party not reached", Href: "waits?notify=failed"})
	}
	return found, err
}

// failingDeliveries has one line for each of the receiving hosts that have failed the most.
func (v *visit) failingDeliveries() (found []concern, err error) {
	failing, err := v.Store.FailingDeliveries(v.ctx, lanesLookedAt)
	slices.SortStableFunc(failing, func(a, b store.Delivery) int { return cmp.Compare(b.Failures(), a.Failures()) })
	for _, delivery := range failing[:min(len(failing), hostsShown)] {
		c := concern{ID: fmt.Sprint("lane-", delivery.Lane), Tone: "late", Icon: "repeat", At: v.moment(delivery.FirstAt.Wire())}
		tried := plural(delivery.Failures(), "attempt") + " so far."
		if delivery.Channel == wait.ByRequest {
			c.Text, c.Detail, c.Href = "An http step keeps failing", tried, "runs/"+delivery.Owner.Text(flow.IDPrefix)
		} else {
			c.Text, c.Detail, c.Href = "A delivery keeps failing", tried, waitAddress(delivery.Owner)
			if last := v.lastAttempt(&delivery); last != nil {
				c.Text, c.Detail = "A delivery to "+cmp.Or(last.To, "the mail server")+" keeps failing", tried+" "+sentence(clip(last.Error, 200))
			}
		}
		found = append(found, c)
	}
	if more := len(failing) - hostsShown; more > 0 {
		found = append(found, concern{ID: "more-lanes", Tone: "over", Icon: "repeat", Text: "And " + plural(more, "more failing host")})
	}
	return found, err
}

// lastAttempt is only a detail, so it is left out if it cannot be read.
func (v *visit) lastAttempt(delivery *store.Delivery) *tarry.Attempt {
	owner, err := v.Engine.Read(v.ctx, delivery.Owner, false)
	if err != nil {
		return nil
	}
	last, _ := owner.LastAttempt(v.ctx, delivery.ID)
	return last
}

func (v *visit) failedRuns() ([]concern, error) {
	failed, err := v.Runner.List(v.ctx, store.RunFilter{Status: tarry.RunFailed}, 0, failuresLookedAt)
	var failures []failure
	for _, run := range failed.Items {
		failures = append(failures, failure{run.ID, "A run of " + cmp.Or(run.Flow, "a flow") + " failed", run.Error, cmp.Or(run.EndedAt, &run.StartedAt)})
	}
	return v.latestFailures("runs", failures), err
}

func (v *visit) failedWaits() ([]concern, error) {
	failed, err := v.Engine.List(v.ctx, store.Filter{Status: tarry.StatusFailed}, 0, failuresLookedAt)
	var failures []failure
	for _, w := range failed.Items {
		failures = append(failures, failure{w.ID, "A wait failed: " + clip(waitName(&w), 80), w.Error, cmp.Or(w.ResumedAt, &w.ParkedAt)})
	}
	return v.latestFailures("waits", failures), err
}

type failure struct {
	id, text, cause string
	at              *tarry.Time
}

// latestFailures sorts by the end, since a list is in the order of beginning.
func (v *visit) latestFailures(list string, failures []failure) (found []concern) {
	failures = slices.DeleteFunc(failures, func(f failure) bool { return v.now.Sub(f.at.Time) > concernLasts })
	slices.SortStableFunc(failures, func(a, b failure) int { return b.at.Compare(a.at.Time) })
	for _, f := range failures[:min(len(failures), concernsOfAKind)] {
		found = append(found, concern{ID: f.id, Tone: "no", Icon: "alert", Href: list + "/" + f.id, Text: f.text, Detail: clip(f.cause, 200), At: v.moment(f.at)})
	}
	if len(failures) > concernsOfAKind {
		found = append(found, concern{ID: "more-" + list, Tone: "over", Icon: "right", Text: "More failed " + list, Href: list + "?status=failed"})
	}
	return found
}

func (v *visit) clockSkew() ([]concern, error) {
	skew, err := v.Store.Skew(v.ctx)
	if err != nil || skew.Abs() <= metrics.MaxSkew {
		return nil, err
	}
	direction := " ahead of"
	if skew < 0 {
		direction = " behind"
	}
	return []concern{{
		ID: "skew", Tone: "late", Icon: "clock", Text: "The database's clock is " + span(skew.Abs()) + direction + " this server's",
		Detail: "Deadlines follow the database. Check the time service on both machines.",
	}}, nil
}
