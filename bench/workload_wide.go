package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tarry/tarry"
)

const narrowCallbacks, wideCallbacks = 1000, 10000

func runWide(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	// A cold start would fall on the narrow wait, and flatter the ratio.
	if _, err := t.timeOneWait(narrowCallbacks); err != nil {
		return err
	}
	narrow, err := t.timeOneWait(narrowCallbacks)
	if err != nil {
		return err
	}
	return t.profiled(t.workload.name, narrow*wideCallbacks/narrowCallbacks, func() error {
		wide, err := t.timeOneWait(wideCallbacks)
		if err != nil {
			return err
		}
		t.record(narrowTime, milliseconds(narrow))
		t.record(wideTime, milliseconds(wide))
		t.record(wideGrowth, float64(wide)/float64(narrow))
		return nil
	})
}

// timeOneWait creates a wait, has the clients answer it, and reads it.
func (t *trial) timeOneWait(callbacks int) (time.Duration, error) {
	c, payloads := t.newClient(), newPayloads(callbacks, t.payloadBytes)

	began := time.Now()
	wait, err := t.system.createWait(c, callbacks, nil)
	if err != nil {
		return 0, err
	}
	err = t.share(callbacks, func(c *client, party int) error { return wait.answer(c, party, payloads[party]) })
	if err != nil {
		return 0, err
	}
	result, err := c.get(wait.resultURL, wait.resultHeader)
	if err != nil {
		return 0, err
	}
	elapsed := time.Since(began)
	return elapsed, requireCalls(result, payloads)
}

// requireCalls decodes the result, which is too long to search once per payload.
func requireCalls(result []byte, payloads [][]byte) error {
	var wait tarry.Wait
	if err := json.Unmarshal(result, &wait); err != nil {
		return err
	}
	if wait.Status != tarry.StatusComplete {
		return fmt.Errorf("the wait is %s after all its callbacks", wait.Status)
	}
	bodies := make(map[string]bool, len(wait.Calls))
	for _, call := range wait.Calls {
		bodies[string(call.Body)] = true
	}
	for _, payload := range payloads {
		if !bodies[string(payload)] {
			return fmt.Errorf("the payload %.60s is not among the wait's %d calls", payload, len(wait.Calls))
		}
	}
	return nil
}
