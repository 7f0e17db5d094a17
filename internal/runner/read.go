package runner

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
)

// stepsShown is how many steps come with a run. Steps pages through the rest.
const stepsShown = 1000

// Read returns a run with its first steps, and their inputs and outputs if asked.
func (r *Runner) Read(ctx context.Context, id ids.ID, withValues bool) (*tarry.Run, error) {
	return r.Await(ctx, id, 0, withValues)
}

// Await is Read, once the run has ended or the time is up.
func (r *Runner) Await(ctx context.Context, id ids.ID, longest time.Duration, withValues bool) (*tarry.Run, error) {
	willBlock := longest > 0
	run, err := engine.Block(ctx, r.Engine, id, longest, func(ending any) (*loaded, bool, error) {
		if run, _ := ending.(*loaded); run != nil {
			return run, true, nil
		}
		// If another node has ended a run that we remember as live, polling finds that.
		mayWait := willBlock
		willBlock = false
		if run := r.recall(ctx, id); run != nil && (run.justCompleted() || mayWait && !run.header.Status.Ended()) {
			return run, run.header.Status.Ended(), nil
		}
		run, err := r.load(ctx, id, false)
		return run, err == nil && run.header.Status.Ended(), err
	})
	if err != nil {
		return nil, err
	}
	return run.view(ctx, withValues)
}

func (run *loaded) view(ctx context.Context, withValues bool) (*tarry.Run, error) {
	s, rows, next := &source{Runner: run.Runner, ctx: ctx, run: run.run}, run.run.Rows, "" // others may share run
	if !run.run.Whole {
		var err error
		if rows, next, err = s.stepRows(0, stepsShown); err != nil {
			return nil, err
		}
	}
	shown, err := flow.View(&run.header, rows, s, withValues)
	if shown.NextSteps = next; err == nil {
		err = s.addSetbacks(shown.Steps)
	}
	return &shown, err
}

// addSetbacks says why an http step is still running, where an attempt has failed.
func (s *source) addSetbacks(steps []tarry.RunStep) error {
	sending := map[string]*tarry.RunStep{}
	for i, step := range steps {
		if step.Kind == string(flow.KindHTTP) && !step.Status.Ended() {
			sending[step.Path] = &steps[i]
		}
	}
	if len(sending) == 0 {
		return nil
	}
	setbacks, err := s.Store.Setbacks(s.ctx, s.run.ID, stepsShown)
	for _, setback := range setbacks {
		if step := sending[setback.Path]; step != nil {
			step.Error = fmt.Sprintf("Attempt %d failed, and it will be tried again: %s", setback.Attempt, setback.Cause)
		}
	}
	return err
}

func (s *source) stepRows(afterSeq, limit int) (rows []flow.Row, next string, err error) {
	if rows, err = s.Store.StepRows(s.ctx, s.run.ID, afterSeq, limit+1); len(rows) > limit {
		rows, next = rows[:limit], strconv.Itoa(rows[limit-1].Seq)
	}
	return rows, next, err
}

// Steps returns a page of a run's steps, in the order in which they began.
func (r *Runner) Steps(ctx context.Context, id ids.ID, cursor string, limit int, withValues bool) (page tarry.StepPage, err error) {
	after, err := numberCursor(cursor, 0)
	if err != nil {
		return page, err
	}
	run, err := r.load(ctx, id, false)
	if err != nil {
		return page, err
	}
	run.run = &store.Run{ID: id} // the rows that follow may be newer than those in memory
	var rows []flow.Row
	if rows, page.Next, err = run.stepRows(after, limit); err != nil {
		return page, err
	}
	var outputs flow.OutputReader
	if withValues {
		outputs = run
	}
	if page.Items, err = flow.ViewSteps(rows, outputs); err != nil {
		return page, err
	}
	return page, run.addSetbacks(page.Items)
}

// Step returns the instance at a path, and nil if the run has none there.
func (r *Runner) Step(ctx context.Context, id ids.ID, path string, withValues bool) (*tarry.RunStep, error) {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return nil, nil
	}
	s := &source{Runner: r, ctx: ctx, run: &store.Run{ID: id}}
	row, err := s.Instance(path)
	if err != nil || row == nil || row.Seq == 0 {
		return nil, err
	}
	var outputs flow.OutputReader
	if withValues {
		outputs = s
	}
	steps, err := flow.ViewSteps([]flow.Row{*row}, outputs)
	if err != nil {
		return nil, err
	}
	return &steps[0], s.addSetbacks(steps)
}

// LiveSteps returns the first steps of a run that are running or waiting, wherever they are in it.
func (r *Runner) LiveSteps(ctx context.Context, id ids.ID, limit int) ([]tarry.RunStep, error) {
	run, err := r.load(ctx, id, false)
	if err != nil {
		return nil, err
	}
	rows, err := run.Live("", "", limit)
	if err != nil {
		return nil, err
	}
	steps, err := flow.ViewSteps(rows, nil)
	if err != nil {
		return nil, err
	}
	return steps, run.addSetbacks(steps)
}

// List returns a page of runs without their outputs and steps, newest first.
func (r *Runner) List(ctx context.Context, filter store.RunFilter, before ids.ID, limit int) (page tarry.RunPage, err error) {
	if filter.Flow != "" {
		if err := flow.CheckName("flow", filter.Flow); err != nil {
			return page, err
		}
	}
	found, err := r.Store.FindRuns(ctx, filter, before, limit+1)
	if err != nil {
		return page, err
	}
	if len(found) > limit {
		found, page.Next = found[:limit], found[limit-1].Text(flow.IDPrefix)
	}
	runs, err := r.Store.Runs(ctx, found, nil, nil)
	if err != nil {
		return page, err
	}
	for _, id := range found {
		if runs[id] == nil {
			continue
		}
		switch header, err := decodeHeader(runs[id]); {
		case err != nil:
			page.Items = append(page.Items, tarry.Run{ID: id.Text(flow.IDPrefix), Status: tarry.RunFailed, Error: r.Engine.Explain(err).Detail, StartedAt: tarry.Time{Time: id.Time()}})
		case filter.Status == "" || header.Status == filter.Status: // or it changed between the two queries
			page.Items = append(page.Items, header.Wire())
		}
	}
	return page, nil
}
