package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const trialTimeout = time.Hour

type workload struct {
	name      string
	run       func(*trial) error
	tarryOnly bool
}

var workloads = []workload{
	{name: "cycle", run: runCycle},
	{name: "fan-in", run: runFanIn},
	{name: "flow-cycle", run: runFlowCycle},
	{name: "latency", run: runLatency},
	{name: "timers", run: runTimers},
	{name: "burst", run: runBurst},
	{name: "parked", run: runParked},
	{name: "wide", run: runWide, tarryOnly: true},
	{name: "parked-runs", run: runParkedRuns, tarryOnly: true},
	{name: "loop", run: runLoop, tarryOnly: true},
	{name: "outbox", run: runOutbox, tarryOnly: true},
	{name: "survey", run: runSurvey, tarryOnly: true},
}

func workloadNames() []string {
	names := make([]string, len(workloads))
	for i, w := range workloads {
		names[i] = w.name
	}
	return names
}

// runTrials lets the systems take turns within each round, so that a slow spell
// of the machine does not fall on one of them alone.
func runTrials(ctx context.Context, s settings, programs programDir, measured *results) error {
	for _, w := range workloads {
		if !slices.Contains(s.workloads, w.name) {
			continue
		}
		for round := 1; round <= s.rounds; round++ {
			for _, system := range s.systems {
				if w.tarryOnly && !isTarry(system) {
					continue
				}
				t := &trial{settings: s, programs: programs, measured: measured, workload: w, systemName: system, round: round}
				log.Println(t)
				if err := t.run(ctx); err != nil {
					return fmt.Errorf("%s: %w", t, err)
				}
			}
		}
	}
	return nil
}

// trial is one round of one workload on one system.
type trial struct {
	settings
	programs   programDir
	measured   *results
	workload   workload
	systemName string
	round      int

	ctx       context.Context
	transport *http.Transport
	system    *system
}

func (t *trial) String() string {
	return fmt.Sprintf("%s on %s, round %d", t.workload.name, t.systemName, t.round)
}

func (t *trial) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t.ctx, t.transport = ctx, newTransport(t.clients)
	defer t.removeSystem()

	err := t.workload.run(t)
	if err != nil && t.system != nil {
		return t.system.withLogs(err)
	}
	return err
}

// startSystem starts the trial's system on empty storage, in place of any before.
func (t *trial) startSystem(tuned tuning) error {
	t.removeSystem()
	dir, err := os.MkdirTemp("", "tarry-bench-")
	if err != nil {
		return err
	}
	t.system = &system{dir: dir}
	// What earlier work left unwritten would otherwise slow this system's syncs.
	defer unix.Sync()
	switch t.systemName {
	case restate:
		return t.system.startRestate(t.newClient(), t.programs, tuned)
	case dbos:
		return t.system.startDBOS(t.newClient(), t.programs)
	default:
		return t.system.startTarry(t.newClient(), t.programs, t.systemName == tarryPostgres)
	}
}

func (t *trial) removeSystem() {
	if t.system != nil {
		t.transport.CloseIdleConnections()
		t.system.remove()
		t.system = nil
	}
}

func (t *trial) newClient() *client { return &client{ctx: t.ctx, transport: t.transport} }

func (t *trial) record(m metric, value float64) {
	log.Printf("  %s: %s", m, formatFigure(value))
	t.measured.add(m, t.systemName, value)
}

// startClients runs work on every client. The context ends when one of them fails.
func (t *trial) startClients(work func(*client) error) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(t.ctx)
	for range t.clients {
		group.Go(func() error { return work(&client{ctx: ctx, transport: t.transport}) })
	}
	return group, ctx
}

// share spreads a number of jobs over the clients.
func (t *trial) share(jobs int, do func(c *client, job int) error) error {
	var taken atomic.Int64
	group, _ := t.startClients(func(c *client) error {
		for {
			job := int(taken.Add(1)) - 1
			if job >= jobs {
				return nil
			}
			if err := do(c, job); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// profiled runs measure, and with -profile has Tarry profile itself meanwhile.
func (t *trial) profiled(name string, length time.Duration, measure func() error) error {
	if t.profileDir == "" || !isTarry(t.systemName) {
		return measure()
	}
	var group errgroup.Group
	group.Go(measure)
	group.Go(func() error {
		url := fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", serverURL, math.Ceil(length.Seconds()))
		patient := &client{ctx: t.ctx, transport: &http.Transport{DisableKeepAlives: true}}
		profile, err := patient.get(url, keyedHeader)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(t.profileDir, 0o755); err != nil {
			return err
		}
		file := fmt.Sprintf("%s-%s-%d.prof", t.systemName, name, t.round)
		return os.WriteFile(filepath.Join(t.profileDir, file), profile, 0o644)
	})
	return group.Wait()
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
