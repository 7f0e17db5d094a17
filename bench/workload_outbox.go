package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
)

const (
	fewDeliveries = 10_000
	delaySamples  = 21
	gaugeInterval = 500 * time.Millisecond
)

func runOutbox(t *trial) error {
	if err := t.startSystem(forManyWaits); err != nil {
		return err
	}
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does net/http notice a hang-up
		<-r.Context().Done()
	}))
	defer silent.Close()
	defer t.system.server.kill() // Close waits for the requests that hang

	few, err := t.recordQueue(silent.URL, 0, fewDeliveries, fewQueuedMemory, fewQueuedDelay)
	if err != nil {
		return err
	}
	all, err := t.recordQueue(silent.URL, fewDeliveries, t.queued, queuedMemory, queuedDelay)
	if err != nil {
		return err
	}
	t.record(queuedCount, float64(t.queued))
	t.record(queuedAddedMemory, all-few)
	return nil
}

// recordQueue grows the queue to a size, and returns the memory at that size.
func (t *trial) recordQueue(silentURL string, from, to int, memory, delay metric) (float64, error) {
	err := t.share(to-from, func(c *client, _ int) error {
		return t.system.createTimer(c, time.Now(), silentURL, newPayload(t.payloadBytes))
	})
	if err != nil {
		return 0, err
	}
	if err := t.awaitQueued(to); err != nil {
		return 0, err
	}
	used, err := t.memoryAtRest()
	if err != nil {
		return 0, err
	}
	t.record(memory, used)
	return used, t.recordHealthyDelay(delay)
}

// awaitQueued takes the server's own count, as a due timer is not yet a delivery.
func (t *trial) awaitQueued(count int) error {
	c := t.newClient()
	for began := time.Now(); ; {
		metrics, err := c.get(serverURL+"/metrics", keyedHeader)
		if err != nil {
			return err
		}
		_, rest, _ := bytes.Cut(metrics, []byte("\ntarry_deliveries_pending "))
		gauge, _, _ := bytes.Cut(rest, []byte("\n"))
		if queued, _ := strconv.ParseFloat(string(gauge), 64); queued >= float64(count) {
			return nil
		}
		if time.Since(began) > answerTimeout {
			return fmt.Errorf("the server counts %q deliveries, not %d", gauge, count)
		}
		if err := sleep(t.ctx, gaugeInterval); err != nil {
			return err
		}
	}
}

func (t *trial) recordHealthyDelay(delay metric) error {
	c := t.newClient()
	var delaysMs []float64
	for range delaySamples {
		due := time.Now().Truncate(time.Millisecond)
		r := newReceiver(newPayloads(1, t.payloadBytes), func(int) time.Time { return due })
		healthy := httptest.NewServer(r)
		err := t.system.createTimer(c, due, healthy.URL+"/0", r.payloads[0])
		if err == nil {
			err = r.await(t.ctx, answerTimeout)
		}
		if healthy.Close(); err != nil {
			return err
		}
		delaysMs = append(delaysMs, r.latenessMs[0])
	}
	t.record(delay, median(delaysMs))
	return nil
}
