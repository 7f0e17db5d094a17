package main

import (
	"math"
	"slices"
)

// metric is a row of the report, by its heading.
type metric string

const (
	cycleRate  metric = "cycle, per second"
	cycleCPU   metric = "cycle, server CPU µs each"
	fanInRate  metric = "fan-in, per second"
	fanInCPU   metric = "fan-in, server CPU µs each"
	flowRate   metric = "flow cycle, per second"
	flowCPU    metric = "flow cycle, server CPU µs each"
	latencyP50 metric = "callback to result, p50 ms"

	lateP50   metric = "timers, p50 ms late"
	lateP99   metric = "timers, p99 ms late"
	lateMax   metric = "timers, most ms late"
	burstTime metric = "burst, ms to the last resume"

	parkedCount      metric = "parked, waits"
	parkedMemory     metric = "parked, MiB of memory"
	parkedIdleCPU    metric = "parked, idle % of a core"
	postgresMemory   metric = "parked, PostgreSQL's MiB of memory"
	postgresIdleCPU  metric = "parked, PostgreSQL's idle % of a core"
	logSize          metric = "parked, MiB of write-ahead log"
	diskPerWait      metric = "parked, disk bytes per wait"
	restartTime      metric = "parked, ms from restart to first callback"
	parkedCycleRate  metric = "parked, cycles per second"
	parkedCycleShare metric = "parked, % of the empty store's cycle rate"

	narrowTime metric = "wide, ms for 1,000 callbacks"
	wideTime   metric = "wide, ms for 10,000 callbacks"
	wideGrowth metric = "wide, 10,000 over 1,000"

	runsCount         metric = "parked runs, runs"
	fewRunsMemory     metric = "parked runs, MiB of memory with 1,000"
	runsMemory        metric = "parked runs, MiB of memory with all"
	runsAddedMemory   metric = "parked runs, MiB added"
	runsRestartMemory metric = "parked runs, MiB of memory after a restart"

	loopCount      metric = "loop, items in the longer"
	shortSetsTime  metric = "loop of sets, ms for the shorter"
	longSetsTime   metric = "loop of sets, ms for the longer"
	setsGrowth     metric = "loop of sets, longer over shorter"
	shortWaitsTime metric = "loop of waits, ms for the shorter"
	longWaitsTime  metric = "loop of waits, ms for the longer"
	waitsGrowth    metric = "loop of waits, longer over shorter"

	queuedCount       metric = "outbox, deliveries queued"
	fewQueuedMemory   metric = "outbox, MiB of memory with 10,000"
	queuedMemory      metric = "outbox, MiB of memory with all"
	queuedAddedMemory metric = "outbox, MiB added"
	fewQueuedDelay    metric = "outbox, p50 ms to a healthy receiver with 10,000"
	queuedDelay       metric = "outbox, p50 ms to a healthy receiver with all"
)

type cell struct {
	metric metric
	system string
}

// results holds each round's figures.
type results struct {
	metrics []metric // in the order first measured
	rounds  map[cell][]float64
	survey  *results // whose columns are a system and a shape
}

func (r *results) add(m metric, system string, value float64) {
	if r.rounds == nil {
		r.rounds = map[cell][]float64{}
	}
	if !slices.Contains(r.metrics, m) {
		r.metrics = append(r.metrics, m)
	}
	r.rounds[cell{m, system}] = append(r.rounds[cell{m, system}], value)
}

// figure is the median of the rounds.
func (r *results) figure(m metric, system string) (value float64, measured bool) {
	rounds, measured := r.rounds[cell{m, system}]
	if !measured {
		return 0, false
	}
	return median(rounds), true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile is the least value that this percentage of the values do not exceed.
func percentile(values []float64, percent float64) float64 {
	rank := int(math.Ceil(percent * float64(len(values)) / 100))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}
