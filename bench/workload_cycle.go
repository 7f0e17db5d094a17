package main

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"
)

const (
	warmUp = 2 * time.Second

	// readerHeadStart lets a wait park, and its reader block, before the callback.
	readerHeadStart = 5 * time.Millisecond
)

// opener begins one cycle.
type opener func(*client) (ticket, error)

func (t *trial) waitsOf(callbacks int) opener {
	return func(c *client) (ticket, error) { return t.system.createWait(c, callbacks, nil) }
}

func runCycle(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	return t.recordCycles(t.waitsOf(1), cycleRate, cycleCPU)
}

func runFanIn(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	return t.recordCycles(t.waitsOf(t.fanIn), fanInRate, fanInCPU)
}

func runFlowCycle(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	open := t.waitsOf(1) // on a peer, every wait is a workflow already
	if isTarry(t.systemName) {
		if err := putFlow(t.newClient(), gateFlowName, gateFlow); err != nil {
			return err
		}
		open = func(c *client) (ticket, error) { return startRun(c, gateFlowName, []byte("{}"), 1) }
	}
	return t.recordCycles(open, flowRate, flowCPU)
}

func (t *trial) recordCycles(open opener, rate, cpu metric) error {
	speed, err := t.measureCycles(t.workload.name, open)
	if err != nil {
		return err
	}
	t.record(rate, speed.perSecond)
	t.record(cpu, speed.cpuMicrosecondsEach)
	return nil
}

type speed struct{ perSecond, cpuMicrosecondsEach float64 }

// measureCycles keeps every client busy, and counts the cycles that end within
// the measured period.
func (t *trial) measureCycles(profileName string, open opener) (speed, error) {
	var finished atomic.Int64
	var enough atomic.Bool
	clients, running := t.startClients(func(c *client) error {
		for !enough.Load() {
			if err := t.cycle(c, open); err != nil {
				return err
			}
			finished.Add(1)
		}
		return nil
	})

	var measured speed
	measure := func() error {
		cpuBefore, before, began := t.system.cpuTime(), finished.Load(), time.Now()
		if err := sleep(running, t.period); err != nil {
			return err
		}
		cycles, elapsed, cpu := float64(finished.Load()-before), time.Since(began), t.system.cpuTime()-cpuBefore
		if cycles == 0 {
			return errors.New("no cycle ended in the measured period")
		}
		measured = speed{cycles / elapsed.Seconds(), float64(cpu.Microseconds()) / cycles}
		return nil
	}
	err := sleep(running, warmUp)
	if err == nil {
		err = t.profiled(profileName, t.period, measure)
	}
	enough.Store(true)
	return measured, cmp.Or(clients.Wait(), err)
}

func (t *trial) cycle(c *client, open opener) error {
	wait, err := open(c)
	if err != nil {
		return err
	}
	payloads := newPayloads(len(wait.callbackURLs), t.payloadBytes)
	for party, payload := range payloads {
		if err := wait.answer(c, party, payload); err != nil {
			return err
		}
	}
	return wait.requireResult(c, payloads...)
}

func runLatency(t *trial) error {
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	if _, err := t.sampleLatencies(warmUp); err != nil {
		return err
	}
	return t.profiled(t.workload.name, t.period, func() error {
		latencies, err := t.sampleLatencies(t.period)
		if err == nil {
			t.record(latencyP50, median(latencies))
		}
		return err
	})
}

func (t *trial) sampleLatencies(period time.Duration) (latenciesMs []float64, err error) {
	sender, reader := t.newClient(), t.newClient()
	for began := time.Now(); time.Since(began) < period; {
		latency, err := t.callbackToResult(sender, reader)
		if err != nil {
			return nil, err
		}
		latenciesMs = append(latenciesMs, milliseconds(latency))
	}
	return latenciesMs, nil
}

func (t *trial) callbackToResult(sender, reader *client) (time.Duration, error) {
	wait, err := t.system.createWait(sender, 1, nil)
	if err != nil {
		return 0, err
	}
	payload := newPayload(t.payloadBytes)
	var readAt time.Time
	read := make(chan error, 1)
	go func() {
		err := wait.requireResult(reader, payload)
		readAt = time.Now()
		read <- err
	}()
	time.Sleep(readerHeadStart)

	sentAt := time.Now()
	if err := wait.answer(sender, 0, payload); err != nil {
		return 0, err
	}
	err = <-read
	return readAt.Sub(sentAt), err
}
