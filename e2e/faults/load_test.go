//go:build unix

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tarry/tarry"
)

const (
	sessionEvery    = 30 * time.Millisecond
	maxOpenSessions = 128
	maxSessions     = 200_000
	runEvery        = 8 // sessions
	maxParties      = 3
)

var partyNames = [maxParties]string{"ann", "bob", "cy"}

// session is the life of one wait or run. The seed and its number decide all that it asks for.
type session struct {
	*client
	key      string
	dice     *rand.Rand
	worldURL string
}

// generateLoad starts sessions at a steady rate, up to a bound, whatever
// one node does. Sessions that are open at the stop go on until ctx ends.
func (c *client) generateLoad(ctx context.Context, stop <-chan struct{}, worldURL string) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	open, ticks := make(chan struct{}, maxOpenSessions), time.Tick(sessionEvery)
	for number := range uint64(maxSessions) {
		<-ticks
		select {
		case <-stop:
			return
		case open <- struct{}{}:
		}
		s := &session{c, fmt.Sprint("k", number), rand.New(rand.NewPCG(c.Seed, number)), worldURL}
		sessions.Go(func() {
			defer func() { <-open }()
			if number%runEvery == 0 {
				s.insist(ctx, startRunRequest(s.key))
			} else {
				s.useWait(ctx)
			}
		})
	}
}

func (s *session) oneIn(n int) bool { return s.dice.IntN(n) == 0 }
func (s *session) node() *node      { return s.nodes[s.dice.IntN(len(s.nodes))] }

func (s *session) milliseconds(from, to int) time.Duration {
	return time.Duration(from+s.dice.IntN(to-from)) * time.Millisecond
}

// insist repeats an idempotent request until it is answered. At times it races a copy of it.
func (s *session) insist(ctx context.Context, r request) op {
	var copies sync.WaitGroup
	defer copies.Wait()
	if n := s.node(); s.oneIn(4) {
		copies.Go(func() { s.send(n, r) })
	}
	o := s.send(s.node(), r)
	for giveUp := now().add(patience); !o.answered() && ctx.Err() == nil && now() < giveUp; {
		time.Sleep(300 * time.Millisecond)
		o = s.send(s.anyNode(), r)
	}
	return o
}

func (s *session) plan() plan {
	p := plan{Mode: tarry.ModeWebhook, Resume: !s.oneIn(3)}
	switch s.dice.IntN(10) {
	case 0:
		p.Mode = tarry.ModeDuration
	case 1:
		p.Mode = tarry.ModeTimestamp
	default:
		p.Parties = partyNames[:1+s.dice.IntN(maxParties)]
		p.Quorum = 1 + s.dice.IntN(len(p.Parties))
		p.Approval, p.Notify = s.oneIn(2), s.oneIn(6)
		p.Veto = p.Approval && s.oneIn(3)
	}
	return p
}

func (s *session) deadline(mode tarry.Mode, after time.Duration) deadline {
	if asInstant := s.oneIn(4); mode == tarry.ModeTimestamp || mode == tarry.ModeWebhook && asInstant {
		return deadline{At: now().add(after) / precision * precision}
	}
	return deadline{After: after}
}

func (s *session) useWait(ctx context.Context) {
	p, life := s.plan(), s.milliseconds(100, 1200)
	s.with(func(h *history) { h.Plans[s.key] = p })
	if p.Notify { // it ends only if its notifications arrive, since the world then answers
		s.insist(ctx, createRequest(s.key, p, deadline{}, s.worldURL))
		return
	}
	created := s.insist(ctx, createRequest(s.key, p, s.deadline(p.Mode, life), s.worldURL))
	if !created.acknowledged() {
		return
	}

	// Most requests come together, or at the deadline, to race each other and the timer.
	together, untilDue := time.Duration(s.dice.Int64N(int64(life))), life
	if due := created.Wait.DueAt; due != nil {
		untilDue = min(life, time.Until(due.Time))
	}
	var requests sync.WaitGroup
	for i := range 2 + s.dice.IntN(5) {
		delays := []time.Duration{together, together, untilDue + s.milliseconds(-4, 3), s.milliseconds(0, 1400)}
		delay, n, r := delays[s.dice.IntN(len(delays))], s.node(), s.nextRequest(p, created.Wait, fmt.Sprint("m", i))
		requests.Go(func() {
			time.Sleep(delay)
			s.send(n, r)
		})
	}
	requests.Wait()
	s.send(s.node(), readRequest(created.Wait, ""))
}

func (s *session) nextRequest(p plan, w *tarry.Wait, mark string) request {
	switch roll := s.dice.IntN(20); {
	case roll < 12 && p.Mode == tarry.ModeWebhook:
		party := p.Parties[s.dice.IntN(len(p.Parties))]
		return answerRequest(s.key, party, w.CallbackURLs[party], mark, p.Approval && s.oneIn(3))
	case roll%4 == 0:
		return moveRequest(w, s.deadline(p.Mode, s.milliseconds(50, 1500)))
	case roll%4 == 1:
		return cancelRequest(w, mark)
	case roll%4 == 2:
		return readRequest(w, "?block=1s")
	}
	return readRequest(w, "")
}
