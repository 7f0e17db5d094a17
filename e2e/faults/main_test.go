//go:build unix

// Package faults tests the promises on a real cluster while it breaks. See docs/testing.md.
package faults

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "decides the load, the order of the faults and their victims")
	durationFlag = flag.Duration("duration", 0, "keep starting rounds of all the faults for this long (default: one round)")
	historyFlag  = flag.String("history", "", "check this saved history.json, and start no cluster")
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A history without these would pass for want of anything to judge.
var requiredCases = []string{
	"create 201", "create 200", "answer 200", "answer 410", "duplicate answers", "move 200", "cancel 200", "read 200",
	"ended complete", "ended timeout", "ended rejected", "ended cancelled", "unknown outcomes",
	"runs", "payments of unknown outcome", "resume arrivals", "notify arrivals", "job arrivals", "pay arrivals",
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	h := obtainHistory(t)
	counts := h.tally()
	t.Logf("seed %d\n%s", h.Seed, h.faultTable())
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%7d %s", counts[name], name)
	}

	requireNone(t, check(h))
	for _, s := range h.Strikes {
		if s.Hits == 0 {
			t.Errorf("%s on %s hit nothing", s.Fault, s.Node)
		}
	}
	for _, name := range requiredCases {
		if counts[name] == 0 {
			t.Errorf("the history has no case of %q", name)
		}
	}
	t.Run("corrupted", func(t *testing.T) { testCorruptionsAreCaught(t, h) })
}

func requireNone(t *testing.T, found []violation) {
	t.Helper()
	for _, v := range found[:min(len(found), 10)] {
		t.Errorf("%s: %s", v.rule, v.detail)
	}
	if len(found) > 0 {
		t.Fatalf("%d violations in all", len(found))
	}
}

func obtainHistory(t *testing.T) (h history) {
	if *historyFlag != "" {
		saved, err := os.ReadFile(*historyFlag)
		must(t, err)
		must(t, json.Unmarshal(saved, &h))
		return h
	}
	requirePostgres(t)
	r := startTrial(t, *seedFlag, build(t), "")
	r.addStandby()
	r.injectFor(*durationFlag)
	// The planted bugs are looked for in unfinished histories, so a sound one must pass.
	requireNone(t, slices.DeleteFunc(check(r.snapshot()), func(v violation) bool { return v.rule == stuck || v.rule == undelivered }))
	return r.finish()
}

// requirePostgres skips before the build, which is slow on a cold cache.
func requirePostgres(t *testing.T) { testkit.PostgresURL(t) }
