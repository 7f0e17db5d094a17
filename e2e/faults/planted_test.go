//go:build unix

package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// plant is a real bug. One binary holds them all, and a variable turns one on.
type plant struct {
	name       string
	pkg, file  string
	old, new   string // in new, PLANTED(faulty, sound) chooses
	provokedBy fault
	breaks     rule
}

var plants = []plant{
	{
		name: "no row lock", pkg: "store", file: "tx_waits.go",
		old:        "` FROM waits w WHERE id IN($1) FOR UPDATE SKIP LOCKED`",
		new:        "` FROM waits w WHERE id IN($1)` + PLANTED(``, ` FOR UPDATE SKIP LOCKED`)",
		provokedBy: drop, breaks: notLinearizable,
	},
	{
		name: "no deadline check", pkg: "wait", file: "rules.go",
		old:        "step.expire()\n\terr := event.apply(&step)",
		new:        "if _, timer := event.(Tick); PLANTED(timer, true) { step.expire() }\n\terr := event.apply(&step)",
		provokedBy: drop, breaks: late,
	},
	{
		name: "the node's own clock", pkg: "store", file: "postgres.go",
		old:        "return conn, now, nil",
		new:        "return conn, PLANTED(time.Now(), now), nil",
		provokedBy: drop, breaks: early,
	},
	{
		name: "no synchronous commit", pkg: "store", file: "postgres.go",
		old:        "{sql: writeSettings,",
		new:        `{sql: PLANTED(strings.Replace(writeSettings, "'synchronous_commit', 'on'", "'synchronous_commit', 'off'", 1), writeSettings),`,
		provokedBy: failover, breaks: lost,
	},
	{
		name: "a dead node's POST is sent again", pkg: "courier", file: "step.go",
		old:        "delivery.Orphaned && !step.Idempotent",
		new:        "PLANTED(false, delivery.Orphaned) && !step.Idempotent",
		provokedBy: kill, breaks: paidTwice,
	},
}

const plantHelper = `import "os"

func planted[T any](name string, faulty, sound T) T {
	if os.Getenv("` + plantVariable + `") == name {
		return faulty
	}
	return sound
}
`

func (p plant) rewrite() rewrite {
	return rewrite{module + "/internal/" + p.pkg, p.file, p.old, strings.ReplaceAll(p.new, "PLANTED(", fmt.Sprintf("planted(%q, ", p.name)), plantHelper}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	requirePostgres(t)
	var rewrites []rewrite
	for _, p := range plants {
		rewrites = append(rewrites, p.rewrite())
	}
	program := build(t, rewrites...)
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			r := startTrial(t, *seedFlag, program, p.name)
			await(t, fmt.Sprintf("the checker finds that %s", p.breaks), func() bool {
				r.inject(p.provokedBy)
				return within(longerThanALease, func() bool {
					r.awaitService()
					found := check(r.snapshot())
					i := slices.IndexFunc(found, func(v violation) bool { return v.rule == p.breaks })
					if i >= 0 {
						t.Logf("%s: %s", p.breaks, found[i].detail)
					}
					return i >= 0
				})
			})
		})
	}
}
