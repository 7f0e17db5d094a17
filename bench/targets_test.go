package main

import (
	"slices"
	"testing"
)

func TestTargetRows(t *testing.T) {
	type rounds = map[cell][]float64
	for name, c := range map[string]struct {
		rounds rounds
		want   []string // the one row, without its heading
	}{
		"a ratio of medians, at its limit": {
			rounds{{cycleRate, tarrySQLite}: {30, 1, 900}, {cycleRate, restate}: {10, 10, 500}},
			[]string{tarrySQLite, "3.00× restate", "at least 3× restate", "met"},
		},
		"a time that is too long": {
			rounds{{burstTime, tarryPostgres}: {6}, {burstTime, restate}: {10}},
			[]string{tarryPostgres, "0.60× restate", "at most 0.5× restate", "**missed**"},
		},
		"under excludes the limit": {
			rounds{{diskPerWait, tarrySQLite}: {500}, {diskPerWait, dbos}: {1}},
			[]string{tarrySQLite, "500", "under 500", "**missed**"},
		},
		"too few parked": {
			rounds{{parkedMemory, tarrySQLite}: {50}, {parkedCount, tarrySQLite}: {million - 1}},
			[]string{tarrySQLite, "50.0", "under 100", "open: needs `-parked 1000000`"},
		},
		"too few queued, however many parked": {
			rounds{{queuedDelay, tarrySQLite}: {5}, {queuedCount, tarrySQLite}: {1000}, {parkedCount, tarrySQLite}: {million}},
			[]string{tarrySQLite, "5.00", "under 100", "open: needs `-queued 1000000`"},
		},
		"enough parked": {
			rounds{{parkedMemory, tarrySQLite}: {50}, {parkedCount, tarrySQLite}: {million}},
			[]string{tarrySQLite, "50.0", "under 100", "met"},
		},
		"only the other store's peer ran": {
			rounds{{cycleRate, tarrySQLite}: {30}, {cycleRate, dbos}: {1}},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, row := range targetRows(&results{rounds: c.rounds}, systemNames) {
				got = append(got, row[1:]...)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
