package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	timerSpacing = 5 * time.Millisecond

	// Timers are first due when the slowest system has stored them and gone quiet.
	leadPerTimer = 2 * time.Millisecond
	quietTime    = 3 * time.Second
)

func runTimers(t *trial) error {
	latenessMs, err := t.measureLateness(forShortWaits, t.timers, timerSpacing)
	if err != nil {
		return err
	}
	t.record(lateP50, median(latenessMs))
	t.record(lateP99, percentile(latenessMs, 99))
	t.record(lateMax, slices.Max(latenessMs))
	return nil
}

func runBurst(t *trial) error {
	latenessMs, err := t.measureLateness(forManyWaits, t.burst, 0)
	if err == nil {
		t.record(burstTime, slices.Max(latenessMs))
	}
	return err
}

func (t *trial) measureLateness(tuned tuning, count int, spacing time.Duration) (latenessMs []float64, err error) {
	if err := t.startSystem(tuned); err != nil {
		return nil, err
	}
	// Whole milliseconds, which is as fine as the systems store them.
	firstDue := time.Now().Add(quietTime + time.Duration(count)*leadPerTimer).Truncate(time.Millisecond)
	r := newReceiver(newPayloads(count, t.payloadBytes), func(timer int) time.Time {
		return firstDue.Add(time.Duration(timer) * spacing)
	})
	server := httptest.NewServer(r)
	defer server.Close()

	err = t.share(count, func(c *client, timer int) error {
		return t.system.createTimer(c, r.due(timer), server.URL+"/"+strconv.Itoa(timer), r.payloads[timer])
	})
	if err != nil {
		return nil, err
	}
	const margin = 100 * time.Millisecond
	if time.Until(firstDue) < margin {
		return nil, fmt.Errorf("the %d timers were not all stored before the first was due", count)
	}
	if err := sleep(t.ctx, time.Until(firstDue)-margin); err != nil {
		return nil, err
	}
	span := time.Until(r.due(count - 1))
	if err := t.profiled(t.workload.name, span, func() error { return r.await(t.ctx, span+answerTimeout) }); err != nil {
		return nil, err
	}
	return r.latenessMs, nil
}

// receiver takes the resume POSTs, at a path that is the timer's number.
type receiver struct {
	due      func(timer int) time.Time
	payloads [][]byte
	outcome  chan error // the first fault, or nil when all have arrived

	mu         sync.Mutex
	arrived    []bool
	latenessMs []float64
}

func newReceiver(payloads [][]byte, due func(timer int) time.Time) *receiver {
	return &receiver{due: due, payloads: payloads, arrived: make([]bool, len(payloads)), outcome: make(chan error, 1)}
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	if all, err := r.take(request, time.Now()); all || err != nil {
		select {
		case r.outcome <- err:
		default:
		}
	}
}

func (r *receiver) take(request *http.Request, now time.Time) (all bool, err error) {
	timer, err := strconv.Atoi(strings.TrimPrefix(request.URL.Path, "/"))
	if err != nil || timer < 0 || timer >= len(r.payloads) {
		return false, fmt.Errorf("a resume came for the unknown timer %s", request.URL.Path)
	}
	lateness := now.Sub(r.due(timer))
	if lateness < 0 {
		return false, fmt.Errorf("timer %d came %s early", timer, -lateness)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return false, err
	}
	if err := requirePayloads(body, r.payloads[timer]); err != nil {
		return false, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	// Delivery is at least once, so a repeat is no fault.
	if !r.arrived[timer] {
		r.arrived[timer] = true
		r.latenessMs = append(r.latenessMs, milliseconds(lateness))
	}
	return len(r.latenessMs) == len(r.payloads), nil
}

func (r *receiver) await(ctx context.Context, patience time.Duration) error {
	select {
	case err := <-r.outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		r.mu.Lock()
		defer r.mu.Unlock()
		return fmt.Errorf("only %d of %d resumes arrived", len(r.latenessMs), len(r.payloads))
	}
}
