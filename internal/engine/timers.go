package engine

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	// The loop reads this far ahead, and then looks again. That is also how it
	// finds the timers that other nodes set.
	timerHorizon = 500 * time.Millisecond
	// Another node holds the wait, and is most likely ending it.
	heldElsewhereDelay = 50 * time.Millisecond
	stuckDelay         = 200 * time.Millisecond

	setAsideFor = time.Minute
	maxSetAside = 10_000
)

// setAside holds the rows that background work fails on, and when to try each
// again, so that they do not block the rows behind them.
type setAside map[ids.ID]wait.Instant

func (s setAside) forgetOld(now wait.Instant) {
	maps.DeleteFunc(s, func(_ ids.ID, until wait.Instant) bool { return until <= now })
}

func (s setAside) has(id ids.ID) bool { return s[id] != 0 }

// judge reports an error, sets its row aside if the row is the cause, and says
// whether the cause was the server or the database instead.
func (e *Engine) judge(ctx context.Context, aside setAside, id ids.ID, err error) (passing bool) {
	if ctx.Err() != nil || e.Explain(err).Status == http.StatusServiceUnavailable || len(aside) >= maxSetAside {
		return true
	}
	e.log.Error("a wait is set aside, and will be tried again", "wait", id.Text(wait.IDPrefix), "in", setAsideFor.String())
	aside[id] = e.Now().Add(setAsideFor)
	return false
}

// runTimers is the one loop behind every deadline and reminder. It only says
// when to look: the rules decide, on the transaction's clock.
func (e *Engine) runTimers(ctx context.Context) {
	var upcoming []store.Timer
	aside := setAside{}
	for ctx.Err() == nil {
		next := wait.Never
		if len(upcoming) > 0 {
			next = upcoming[0].WakeAt
		}
		if e.timerAlarm.Sleep(ctx, next) {
			upcoming = e.readTimers(ctx, aside)
		}
		now := e.Now()
		due := slices.IndexFunc(upcoming, func(t store.Timer) bool { return t.WakeAt > now })
		if due < 0 {
			due = len(upcoming)
		}
		if e.fire(ctx, upcoming[:due], aside) {
			e.timerAlarm.Reset(e.Now().Add(stuckDelay))
		}
		upcoming = upcoming[due:]
	}
}

func (e *Engine) readTimers(ctx context.Context, aside setAside) []store.Timer {
	now := e.Now()
	aside.forgetOld(now)
	horizon, limit := now.Add(timerHorizon), maxBatchJobs+len(aside)
	e.timerAlarm.Reset(horizon)
	timers, err := e.store.Timers(ctx, horizon, limit)
	if err != nil {
		e.Report(ctx, err)
		return nil
	}
	if len(timers) == limit {
		e.timerAlarm.Lower(timers[limit-1].WakeAt)
	}
	return slices.DeleteFunc(timers, func(t store.Timer) bool {
		if aside.has(t.ID) {
			e.timerAlarm.Lower(aside[t.ID])
		}
		return aside.has(t.ID)
	})
}

// fire reports whether trying again at once would only spin.
func (e *Engine) fire(ctx context.Context, due []store.Timer, aside setAside) (stuck bool) {
	commands := make([]*Command, len(due))
	for i, timer := range due {
		var event wait.Event = wait.Tick{}
		var specErr error
		var bytes int
		if timer.DueAt > e.Now() && timer.WakeAt < timer.DueAt {
			var spec *wait.Spec
			if spec, specErr = e.Spec(ctx, timer.ID); specErr == nil {
				event, bytes = wait.Remind{Spec: spec}, noticeBytes(spec)
			}
		}
		commands[i] = &Command{
			Bytes: bytes, Lock: lockWait(timer.ID), PassOver: true,
			Apply: func(tx *Tx) (err error) {
				if err = specErr; err == nil {
					_, err = tx.Apply(timer.ID, event)
				}
				return err
			},
		}
	}

	for i, err := range e.DoAll(ctx, commands) {
		gone := errors.Is(err, store.ErrNotFound) || problem.Is(err, http.StatusNotFound)
		switch {
		case gone && len(aside) < maxSetAside:
			aside[due[i].ID] = e.Now().Add(heldElsewhereDelay)
			e.timerAlarm.Lower(aside[due[i].ID])
		case gone, err != nil && e.judge(ctx, aside, due[i].ID, err):
			stuck = true
		}
	}
	return stuck
}
