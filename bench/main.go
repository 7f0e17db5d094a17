// Bench measures Tarry beside Restate and DBOS on the same work. README.md has
// the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	systems   []string
	workloads []string

	rounds       int
	period       time.Duration
	clients      int
	payloadBytes int
	fanIn        int
	timers       int
	burst        int
	parked       int
	peerParked   int
	parkedRuns   int
	loopItems    int
	queued       int
	stored       int

	tarryBinary string
	profileDir  string
	chartFile   string
}

func main() {
	log.SetFlags(0)
	s, err := parseFlags()
	if err == nil {
		err = run(s)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

// run happens twice: first to fetch and build, then without a network to measure.
func run(s settings) error {
	if err := requireDisk(os.TempDir()); err != nil {
		return err
	}
	programs := programDir(os.Getenv(programsVariable))
	if programs == "" {
		return prepareAndIsolate(s)
	}
	defer os.RemoveAll(string(programs))
	if err := raiseLoopback(); err != nil {
		return err
	}

	// The load shares its cores with the servers, so it trades memory for time.
	debug.SetGCPercent(2000)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	measured := &results{}
	err := runTrials(ctx, s, programs, measured)
	writeReport(os.Stdout, s, measured)
	return errors.Join(err, saveChart(s, measured))
}

func parseFlags() (settings, error) {
	var s settings
	var seconds int
	counts := []struct {
		value           *int
		name            string
		standard, least int
		usage           string
	}{
		{&s.rounds, "rounds", 3, 1, "rounds to take the median of"},
		{&seconds, "seconds", 10, 1, "measured seconds per round"},
		{&s.clients, "clients", 64, 1, "keep-alive clients"},
		{&s.payloadBytes, "payload", 200, minPayloadBytes, "bytes in each JSON payload"},
		{&s.fanIn, "fan-in", 5, 1, "callbacks per wait in fan-in"},
		{&s.timers, "timers", 2000, 1, "timers in timers, due " + timerSpacing.String() + " apart"},
		{&s.burst, "burst", 5000, 1, "timers in burst"},
		{&s.parked, "parked", 20000, 1, "waits in parked"},
		{&s.peerParked, "peer-parked", 20000, 1, "the most waits that Restate and DBOS park"},
		{&s.parkedRuns, "parked-runs", manyRuns, fewRuns, "runs in parked-runs"},
		{&s.loopItems, "loop", longLoop, loopGrowth, "items in the longer loop"},
		{&s.queued, "queued", 100_000, fewDeliveries, "deliveries in outbox"},
		{&s.stored, "stored", 100_000, fewStored, "waits in the store for the second column of survey"},
	}
	for _, count := range counts {
		flag.IntVar(count.value, count.name, count.standard, count.usage)
	}
	systems := flag.String("systems", strings.Join(systemNames, ","), "the systems to run, comma-separated")
	flag.StringVar(&s.tarryBinary, "tarry", "", "a Tarry `binary` to use instead of building the checkout")
	flag.StringVar(&s.profileDir, "profile", "", "a `folder` for Tarry's CPU profiles")
	flag.StringVar(&s.chartFile, "chart", "chart.svg", "the `file` for the chart")
	flag.Usage = func() {
		log.Printf("usage: go run . [flags] [workload...]\n\nWorkloads (default: all): %s\n\n", strings.Join(workloadNames(), ", "))
		flag.PrintDefaults()
	}
	flag.Parse()

	for _, count := range counts {
		if *count.value < count.least {
			return s, fmt.Errorf("-%s must be at least %d", count.name, count.least)
		}
	}
	s.period = time.Duration(seconds) * time.Second
	s.systems = strings.Split(*systems, ",")
	if s.workloads = flag.Args(); len(s.workloads) == 0 {
		s.workloads = workloadNames()
	}
	return s, errors.Join(
		requireKnown("system", s.systems, systemNames),
		requireKnown("workload", s.workloads, workloadNames()),
	)
}

func requireKnown(kind string, chosen, known []string) error {
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}
