package main

const fewRuns, manyRuns = 1000, 100_000

func runParkedRuns(t *trial) error {
	if err := t.startSystem(forManyWaits); err != nil {
		return err
	}
	c := t.newClient()
	if err := putFlow(c, gateFlowName, gateFlow); err != nil {
		return err
	}
	sample, err := startRun(c, gateFlowName, newPayload(t.payloadBytes), 1)
	if err != nil {
		return err
	}
	few, err := t.memoryAfterParking(fewRuns - 1)
	if err != nil {
		return err
	}
	all, err := t.memoryAfterParking(t.parkedRuns - fewRuns)
	if err != nil {
		return err
	}
	t.record(runsCount, float64(t.parkedRuns))
	t.record(fewRunsMemory, few)
	t.record(runsMemory, all)
	t.record(runsAddedMemory, all-few)

	t.system.server.kill()
	if err := t.system.startServer(c); err != nil {
		return err
	}
	if err := t.cycle(c, func(*client) (ticket, error) { return sample, nil }); err != nil {
		return err
	}
	restarted, err := t.memoryAtRest()
	if err == nil {
		t.record(runsRestartMemory, restarted)
	}
	return err
}

func (t *trial) memoryAfterParking(runs int) (float64, error) {
	err := t.share(runs, func(c *client, _ int) error {
		_, err := startRun(c, gateFlowName, newPayload(t.payloadBytes), 1)
		return err
	})
	if err != nil {
		return 0, err
	}
	return t.memoryAtRest()
}
