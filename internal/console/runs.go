package console

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// runRow is a run in a few words.
type runRow struct {
	*tarry.Run
	Step, Took     string // Step is where it is, or where it ended early
	Tags           []link
	Started, Ended *moment
}

func (v *visit) runRow(run *tarry.Run) runRow {
	row := runRow{Run: run, Tags: labelLinks("runs", run.Labels), Started: v.moment(&run.StartedAt), Ended: v.moment(run.EndedAt)}
	if run.EndedAt != nil {
		row.Took = span(run.EndedAt.Sub(run.StartedAt.Time))
	}
	if exit := cmp.Or(run.FailedBy, run.StoppedBy); exit != nil {
		row.Step = exit.Step + " (" + strings.ToLower(lookOf(exit.Exit).Word) + ")"
	}
	return row
}

func (v *visit) runRows(runs []tarry.Run) (rows []runRow, err error) {
	list := make([]ids.ID, len(runs))
	var open []ids.ID
	for i := range runs {
		if list[i], _ = ids.Parse(flow.IDPrefix, runs[i].ID); !runs[i].Status.Ended() {
			open = append(open, list[i])
		}
	}
	paths, err := v.Store.OpenSteps(v.ctx, open)
	for i := range runs {
		rows = append(rows, v.runRow(&runs[i]))
		if at := paths[list[i]]; at != "" {
			rows[i].Step = path.Base(at)
		}
	}
	return rows, err
}

type runList struct {
	*list
	Rows []runRow
}

func (v *visit) listRuns() error {
	l, err := readList(v, "runs", flow.IDPrefix, store.RunStatuses())
	if to := addressOfID(l.key); to != "" {
		return v.redirect(to)
	}
	var found tarry.RunPage
	if err == nil {
		found, err = v.Runner.List(v.ctx, store.RunFilter{Status: tarry.RunStatus(l.status), Flow: l.flow, Labels: l.labels, Key: l.key}, l.before, pageSize)
	}
	view := runList{list: l}
	if l.Pager = v.cursorPager(found.Next, "Newest", "Older"); err == nil {
		view.Rows, err = v.runRows(found.Items)
	}
	return v.showList(l, view, err)
}

func (v *visit) cancelRuns() error {
	return v.cancelMany(bulk{
		noun: "run", idPrefix: flow.IDPrefix, consequence: "Their waits, requests and called runs are cancelled too. This cannot be undone.",
		one: func(id ids.ID, cancel wait.Cancel) (bool, error) {
			open, err := v.Store.StillWaiting(v.ctx, []ids.ID{id})
			if err == nil && len(open) > 0 {
				_, err = v.Runner.Cancel(v.ctx, id, cancel.Reason)
			}
			return len(open) > 0, err
		},
		matching: func(labels map[string]string, cancel wait.Cancel) (int, error) {
			return v.Runner.CancelMatching(v.ctx, labels, cancel.Reason)
		},
	})
}

func runAddress(id ids.ID) string { return "runs/" + id.Text(flow.IDPrefix) }

func withRun(handle func(*visit, ids.ID, *tarry.Run) error) handler {
	return func(v *visit) error {
		id, ok := ids.Parse(flow.IDPrefix, v.r.PathValue("id"))
		if !ok {
			return runner.NotFound(v.r.PathValue("id"))
		}
		run, err := v.Runner.Read(v.ctx, id, false)
		if err != nil {
			return err
		}
		return handle(v, id, run)
	}
}

func (v *visit) askAboutRun(run *tarry.Run, title string, q *question, notice string, act func() error) error {
	q.Back, q.Subjects = "runs/"+run.ID, []string{strings.TrimSuffix(run.Flow+" · "+run.IdempotencyKey, " · ")}
	return v.ask(page{Title: title, Section: "runs", Crumbs: []link{{Text: "Runs", Href: "runs"}, {Text: run.ID, Href: q.Back}}}, q, notice, act)
}

func (v *visit) cancelRun(id ids.ID, run *tarry.Run) error {
	q := &question{form: reasonForm(), Submit: "Cancel the run", Destructive: true, Detail: "Its waits, requests and called runs are cancelled too. This cannot be undone."}
	return v.askAboutRun(run, "Cancel this run?", q, "cancelled", func() error {
		cancel, err := parseReason(&q.form)
		if err == nil {
			_, err = v.Runner.Cancel(v.ctx, id, cancel.Reason)
		}
		return err
	})
}

func (v *visit) retryRun(id ids.ID, run *tarry.Run) error {
	q := &question{Submit: "Retry the run", Detail: "It goes on at the step that failed. Finished steps stand, an http step is sent again with the same key, and a wait gets new URLs."}
	return v.askAboutRun(run, "Retry this run?", q, "retried", func() error {
		seen, err := strconv.Atoi(v.query.Get("retries")) // so that a double click retries once
		if err != nil {
			seen = run.Retries
		}
		_, err = v.Runner.RetryOnce(v.ctx, id, seen)
		return err
	})
}
