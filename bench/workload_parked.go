package main

import (
	"context"
	"time"
)

const resendInterval = 50 * time.Millisecond

func runParked(t *trial) error {
	if !isTarry(t.systemName) {
		return t.measureParked(min(t.parked, t.peerParked))
	}
	if err := t.startSystem(forShortWaits); err != nil {
		return err
	}
	empty, err := t.measureCycles("parked-empty", t.waitsOf(1))
	if err != nil {
		return err
	}
	if err := t.measureParked(t.parked); err != nil {
		return err
	}
	if err := t.system.startServer(t.newClient()); err != nil {
		return err
	}
	full, err := t.measureCycles("parked-full", t.waitsOf(1))
	if err != nil {
		return err
	}
	t.record(parkedCycleRate, full.perSecond)
	t.record(parkedCycleShare, 100*full.perSecond/empty.perSecond)
	return nil
}

// measureParked leaves the server shut down, with the waits in its store.
func (t *trial) measureParked(count int) error {
	if err := t.startSystem(forManyWaits); err != nil {
		return err
	}
	s := t.system
	emptyBytes, _, err := diskUse(s.storeDir, s.isLog)
	if err != nil {
		return err
	}

	var sample ticket
	var sampleData []byte
	err = t.share(count, func(c *client, job int) error {
		data := newPayload(t.payloadBytes)
		wait, err := s.createWait(c, 1, data)
		if job == count/2 {
			sample, sampleData = wait, data
		}
		return err
	})
	if err != nil {
		return err
	}
	t.record(parkedCount, float64(count))

	if err := t.recordRest(); err != nil {
		return err
	}
	if err := t.recordRestart(sample, sampleData); err != nil {
		return err
	}

	// Only a clean stop moves all that was in the log or in memory to the data files.
	if err := s.server.shutDown(); err != nil {
		return err
	}
	fullBytes, _, err := diskUse(s.storeDir, s.isLog)
	if err == nil {
		t.record(diskPerWait, float64(fullBytes-emptyBytes)/float64(count))
	}
	return err
}

// recordRest measures what the system takes while it has nothing to do.
func (t *trial) recordRest() error {
	s := t.system
	if err := sleep(t.ctx, quietTime); err != nil {
		return err
	}
	ownBefore, postgresBefore := s.usage()
	if err := sleep(t.ctx, t.period); err != nil {
		return err
	}
	own, postgres := s.usage()
	record := func(memory, idleCPU metric, before, after usage) {
		t.record(memory, float64(after.memoryBytes)/mib)
		t.record(idleCPU, 100*(after.cpu-before.cpu).Seconds()/t.period.Seconds())
	}
	record(parkedMemory, parkedIdleCPU, ownBefore, own)
	if s.postgres != nil {
		record(postgresMemory, postgresIdleCPU, postgresBefore, postgres)
	}

	_, logBytes, err := diskUse(s.storeDir, s.isLog)
	if err == nil {
		t.record(logSize, float64(logBytes)/mib)
	}
	return err
}

// memoryAtRest is the server's own, in MiB.
func (t *trial) memoryAtRest() (float64, error) {
	err := sleep(t.ctx, quietTime+t.period)
	own, _ := t.system.usage()
	return float64(own.memoryBytes) / mib, err
}

func (t *trial) recordRestart(wait ticket, data []byte) error {
	c, payload := t.newClient(), newPayload(t.payloadBytes)
	t.system.server.kill()

	began := time.Now()
	if err := t.system.startServerUntil(c, func() error { return t.answerInsistently(wait, payload) }); err != nil {
		return err
	}
	elapsed := time.Since(began)
	if err := wait.requireResult(c, payload, data); err != nil {
		return err
	}
	t.record(restartTime, milliseconds(elapsed))
	return nil
}

// answerInsistently resends a callback until one copy is answered. Restate holds
// a request that came too soon in a backoff that can outlast its recovery.
func (t *trial) answerInsistently(wait ticket, payload []byte) error {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	outcome := make(chan error)
	for {
		go func() {
			select {
			case outcome <- wait.answer(&client{ctx: ctx, transport: t.transport}, 0, payload):
			case <-ctx.Done():
			}
		}()
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(resendInterval):
		}
	}
}
