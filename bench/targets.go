package main

import "fmt"

type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

const million = 1_000_000

// scale is a size that a workload must reach for a target to count as met.
type scale struct {
	count metric
	flag  string
	least int
}

var (
	millionParked = scale{parkedCount, "parked", million}
	millionQueued = scale{queuedCount, "queued", million}
	allRunsParked = scale{runsCount, "parked-runs", manyRuns}
	fullLoop      = scale{loopCount, "loop", longLoop}
)

// target bounds one of Tarry's figures, or its ratio to a peer's.
type target struct {
	metric metric
	system string // empty: Tarry on either store
	bound  bound
	limit  float64
	peer   string // empty: the limit is on the figure itself
	needs  scale
}

var targets = []target{
	{metric: cycleRate, system: tarrySQLite, bound: atLeast, limit: 3, peer: restate},
	{metric: cycleRate, system: tarryPostgres, bound: atLeast, limit: 5, peer: dbos},
	{metric: fanInRate, system: tarrySQLite, bound: atLeast, limit: 2.5, peer: restate},
	{metric: fanInRate, system: tarryPostgres, bound: atLeast, limit: 5, peer: dbos},
	{metric: flowRate, system: tarrySQLite, bound: atLeast, limit: 2, peer: restate},
	{metric: flowRate, system: tarryPostgres, bound: atLeast, limit: 3, peer: dbos},
	{metric: latencyP50, bound: atMost, limit: 0.5, peer: restate},
	{metric: lateP99, bound: atMost, limit: 1, peer: restate},
	{metric: burstTime, bound: atMost, limit: 0.5, peer: restate},
	{metric: parkedMemory, bound: under, limit: 100, needs: millionParked},
	{metric: parkedIdleCPU, bound: under, limit: 1, needs: millionParked},
	{metric: diskPerWait, bound: under, limit: 500},
	{metric: restartTime, bound: atMost, limit: 0.2, peer: restate, needs: millionParked},
	{metric: parkedCycleShare, bound: atLeast, limit: 80, needs: millionParked},
	{metric: wideGrowth, bound: atMost, limit: 12},
	{metric: runsAddedMemory, bound: under, limit: 10, needs: allRunsParked},
	{metric: runsRestartMemory, bound: under, limit: 100, needs: allRunsParked},
	{metric: setsGrowth, bound: atMost, limit: 12, needs: fullLoop},
	{metric: waitsGrowth, bound: atMost, limit: 12, needs: fullLoop},
	{metric: queuedAddedMemory, bound: under, limit: 10, needs: millionQueued},
	{metric: queuedDelay, bound: under, limit: 100, needs: millionQueued},
}

// verdict is a row of the report's second table.
type verdict struct{ reached, wanted, outcome string }

// judge reports false when the target is not this system's, or a figure is missing.
func (t target) judge(r *results, system string) (verdict, bool) {
	value, measured := r.figure(t.metric, system)
	if !measured || !isTarry(system) || t.system != "" && t.system != system {
		return verdict{}, false
	}
	var unit string
	if t.peer != "" {
		peerValue, measured := r.figure(t.metric, t.peer)
		if !measured {
			return verdict{}, false
		}
		value, unit = value/peerValue, "× "+t.peer
	}

	v := verdict{reached: formatFigure(value) + unit, wanted: fmt.Sprintf("%s %g%s", t.bound, t.limit, unit), outcome: "met"}
	if count, _ := r.figure(t.needs.count, system); !t.allows(value) {
		v.outcome = "**missed**"
	} else if count < float64(t.needs.least) {
		v.outcome = fmt.Sprintf("open: needs `-%s %d`", t.needs.flag, t.needs.least)
	}
	return v, true
}

func (t target) allows(value float64) bool {
	switch t.bound {
	case atLeast:
		return value >= t.limit
	case atMost:
		return value <= t.limit
	default:
		return value < t.limit
	}
}
