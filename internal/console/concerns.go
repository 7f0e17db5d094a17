package console

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	concernsOfAKind = 3
	lanesLookedAt   = 50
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
	for _, find := range []func() ([]concern, error){v.failingDeliveries, v.failedRuns, v.failedWaits, v.clockSkew} {
		found, err := find()
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// failingDeliveries has one line for each receiving host.
func (v *visit) failingDeliveries() (found []concern, err error) {
	failing, err := v.Store.FailingDeliveries(v.ctx, lanesLookedAt)
	for _, delivery := range failing[:min(len(failing), 2*concernsOfAKind)] {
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

func (v *visit) recent(at *tarry.Time) bool { return at == nil || v.now.Sub(at.Time) < concernLasts }

func (v *visit) failedRuns() (found []concern, err error) {
	failed, err := v.Runner.List(v.ctx, store.RunFilter{Status: tarry.RunFailed}, 0, concernsOfAKind)
	for _, run := range failed.Items {
		if v.recent(run.EndedAt) {
			found = append(found, concern{
				ID: run.ID, Tone: "no", Icon: "alert", Href: "runs/" + run.ID,
				Text: "A run of " + cmp.Or(run.Flow, "a flow") + " failed", Detail: clip(run.Error, 200), At: v.moment(run.EndedAt),
			})
		}
	}
	return withMore(found, failed.Next, "runs"), err
}

func (v *visit) failedWaits() (found []concern, err error) {
	failed, err := v.Engine.List(v.ctx, store.Filter{Status: tarry.StatusFailed}, 0, concernsOfAKind)
	for _, w := range failed.Items {
		if v.recent(w.ResumedAt) {
			found = append(found, concern{
				ID: "failed-" + w.ID, Tone: "no", Icon: "alert", Href: "waits/" + w.ID,
				Text: "A wait failed: " + clip(waitName(&w), 80), Detail: clip(w.Error, 200), At: v.moment(w.ResumedAt),
			})
		}
	}
	return withMore(found, failed.Next, "waits"), err
}

func withMore(found []concern, next, list string) []concern {
	if next == "" || len(found) < concernsOfAKind {
		return found
	}
	return append(found, concern{ID: "more-" + list, Tone: "over", Icon: "right", Text: "All failed " + list, Href: list + "?status=failed"})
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
