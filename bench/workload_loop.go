package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

const longLoop, loopGrowth = 10_000, 10

const setsFlow = `
steps:
  - id: all
    each:
      in: "{{ $json }}"
      steps:
        - {id: copy, set: "{{ $item }}"}
`

// waitsFlow takes a concurrency and the URL of callBack.
const waitsFlow = `
steps:
  - id: all
    each:
      in: "{{ $json }}"
      concurrency: %d
      steps:
        - id: gate
          wait:
            notify:
              url: %s
              body: {url: "{{ $callbackUrl }}", item: "{{ $item }}"}
        - {id: reply, set: "{{ gate.request.body }}"}
`

func runLoop(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	parties := httptest.NewServer(http.HandlerFunc(t.callBack))
	defer parties.Close()
	t.record(loopCount, float64(t.loopItems))
	if err := t.recordLoops("sets", setsFlow, shortSetsTime, longSetsTime, setsGrowth); err != nil {
		return err
	}
	return t.recordLoops("waits", fmt.Sprintf(waitsFlow, t.clients, parties.URL), shortWaitsTime, longWaitsTime, waitsGrowth)
}

// callBack answers a wait with its own item. Its 400 fails the wait, and so the run.
func (t *trial) callBack(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		URL  string
		Item json.RawMessage
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	if err == nil {
		_, err = t.newClient().post(asked.URL, plainHeader, asked.Item)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (t *trial) recordLoops(flow, file string, shortTime, longTime, growth metric) error {
	if err := putFlow(t.newClient(), flow, file); err != nil {
		return err
	}
	// A cold start would fall on the short loop, and flatter the ratio.
	if _, err := t.timeOneLoop(flow, t.loopItems/loopGrowth); err != nil {
		return err
	}
	short, err := t.timeOneLoop(flow, t.loopItems/loopGrowth)
	if err != nil {
		return err
	}
	return t.profiled("loop-"+flow, short*loopGrowth, func() error {
		long, err := t.timeOneLoop(flow, t.loopItems)
		if err != nil {
			return err
		}
		t.record(shortTime, milliseconds(short))
		t.record(longTime, milliseconds(long))
		t.record(growth, float64(long)/float64(short))
		return nil
	})
}

func (t *trial) timeOneLoop(flow string, items int) (time.Duration, error) {
	c := t.newClient()
	list := slices.Concat([]byte("["), bytes.Join(newPayloads(items, t.payloadBytes), []byte(",")), []byte("]"))

	began := time.Now()
	run, err := startRun(c, flow, list, 0)
	if err == nil {
		err = run.requireResult(c, list)
	}
	return time.Since(began), err
}
