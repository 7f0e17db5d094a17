package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	fewStored      = 1000
	largePayload   = 1 << 20
	manyParties    = 10_000
	purgedWaits    = 10
	cancelledWaits = 1000
	surveySamples  = 15
	surveyPatience = 500 * time.Millisecond // per operation, once it has three samples
)

// shape is one column of the survey. Each differs from the first in one size.
type shape struct {
	name             string
	payload, parties int
}

var (
	smallShape  = shape{"base", 200, 2}
	storedShape = shape{"stored", 200, 2}
	shapes      = []shape{smallShape, storedShape, {"1 MiB", largePayload, 2}, {"10,000 parties", 200, manyParties}}
)

// runSurvey times everything else that a user calls, with one client.
func runSurvey(t *trial) error {
	for _, s := range shapes {
		stored := fewStored
		if s == storedShape {
			stored = t.stored
		}
		if err := t.surveyShape(s, stored); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) startStore(stored int) error {
	if err := t.startSystem(forManyWaits); err != nil {
		return err
	}
	for name, file := range map[string]string{gateFlowName: gateFlow, "ask": askFlow} {
		if err := putFlow(t.newClient(), name, file); err != nil {
			return err
		}
	}
	defer unix.Sync() // or the first calls would wait for the disk to catch up
	return t.store(stored)
}

// store fills the store with a mix, in turns: of ten waits, five go on, four
// have ended and one belongs to a run. All but those share one label.
func (t *trial) store(count int) error {
	return t.share(count, func(c *client, i int) error {
		path, request := "/v1/waits", `{"labels":{"kind":"common"},"data":%s}`
		switch {
		case i%10 == 9:
			path, request = "/v1/flows/"+gateFlowName+"/runs", `{"input":%s}`
		case i%2 == 1:
			request = `{"until":"2020-01-01T00:00:00Z","labels":{"kind":"common","ended":"yes"},"data":%s}`
		}
		_, err := c.post(serverURL+path, keyedHeader, fmt.Appendf(nil, request, newPayload(smallShape.payload)))
		return err
	})
}

func (t *trial) surveyShape(s shape, stored int) error {
	if err := t.startStore(stored); err != nil {
		return err
	}
	v := &surveyor{trial: t, client: t.newClient(), shape: s, payload: newRecords(s.payload)}
	for _, op := range operations {
		var samples []float64
		for began := time.Now(); len(samples) < surveySamples && (len(samples) < 3 || time.Since(began) < surveyPatience); {
			timed := op.prepare(v)
			started := time.Now()
			if timed(); v.err != nil {
				return fmt.Errorf("%s, %s: %w", op.name, s.name, v.err)
			}
			samples = append(samples, milliseconds(time.Since(started)))
		}
		t.recordSurvey(op.name, s, median(samples))
	}
	return t.surveyRetention(v)
}

func (t *trial) recordSurvey(name string, s shape, ms float64) {
	if t.measured.survey == nil {
		t.measured.survey = &results{}
	}
	t.measured.survey.add(metric(name), t.systemName+s.name, ms)
}

// surveyRetention restarts the server with no retention, and times how long the
// ended waits take to go. The time includes the start, so it is an upper bound.
func (t *trial) surveyRetention(v *surveyor) error {
	s := v.shape
	purge := func() error {
		usual := t.system.server.command
		t.system.server.kill()
		t.system.server.command = append(slices.Clip(usual), "--retention", "1ms")
		err := t.system.startServerUntil(v.client, func() error {
			for _, status := range []string{"complete", "cancelled"} {
				if page, err := v.client.get(serverURL+"/v1/waits?limit=1&status="+status, keyedHeader); err != nil || string(page) != `{"items":[]}` {
					return fmt.Errorf("ended waits are left: %w", err)
				}
			}
			return nil
		})
		t.system.server.command = usual
		return err
	}
	restart := func() error {
		t.system.server.kill()
		return t.system.startServer(v.client)
	}
	for _, untimed := range []func() error{purge, restart} {
		if err := untimed(); err != nil {
			return err
		}
	}
	for range purgedWaits {
		v.call(http.MethodPost, v.answered().path+"/cancel", "")
	}
	began := time.Now()
	if err := purge(); err != nil || v.err != nil {
		return fmt.Errorf("retention, %s: %w", s.name, cmp.Or(v.err, err))
	}
	t.recordSurvey(fmt.Sprintf("start, and purge %d waits", purgedWaits), s, milliseconds(time.Since(began)))
	return nil
}

func writeSurvey(w io.Writer, s settings, r *results) {
	for _, system := range s.systems {
		if r == nil || !isTarry(system) {
			continue
		}
		heading, columns := []string{"ms on " + system}, []string{}
		for _, column := range shapes {
			heading, columns = append(heading, column.name), append(columns, system+column.name)
		}
		heading[2] = formatFigure(float64(s.stored)) + " stored"
		writeTable(w, heading, figureRows(r, columns))
	}
}
