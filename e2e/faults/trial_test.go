//go:build unix

package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/tarry/tarry"
)

// trial is a cluster under load.
type trial struct {
	*cluster
	*recorder
	client   *client
	dice     *rand.Rand
	stopLoad func()
}

func startTrial(t *testing.T, seed uint64, program, plant string) *trial {
	r := &trial{
		cluster:  startCluster(t, program, plant),
		recorder: &recorder{history: history{Seed: seed, Plans: map[string]plan{}}},
		dice:     rand.New(rand.NewPCG(seed, maxSessions)),
	}
	r.client = &client{r.recorder, r.nodes, &http.Client{Timeout: requestTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: maxOpenSessions}}}
	worldURL, stop := startWorld(t, r.client), make(chan struct{})
	var load sync.WaitGroup
	load.Go(func() { r.client.generateLoad(t.Context(), stop, worldURL) })
	r.stopLoad = sync.OnceFunc(func() {
		close(stop)
		load.Wait()
	})
	t.Cleanup(func() {
		r.stopLoad()
		r.client.http.CloseIdleConnections()
		if t.Failed() {
			r.save()
		}
	})
	r.awaitService()
	return r
}

// awaitService returns once every node is making waits.
func (r *trial) awaitService() {
	since := now()
	for _, n := range r.nodes {
		await(r.t, n.name+" makes waits", func() bool {
			return r.count(since, func(o op) bool { return o.Call > since && o.Node == n.name && o.Status == http.StatusCreated }) >= 3
		})
	}
}

func (r *trial) note(what ...any) {
	r.t.Helper()
	r.t.Log(append([]any{now()}, what...)...)
}

func (r *trial) inject(f fault) {
	victim := r.nodes[r.dice.IntN(nodeCount)]
	s := strike{Fault: f.name, Node: victim.name, From: now()}
	r.note(f.name, victim.name)
	s.Hits = f.inject(r, victim)
	r.awaitService()
	s.To = now()
	r.with(func(h *history) { h.Strikes = append(h.Strikes, s) })
}

// injectRound injects each fault once, in an order that the seed decides.
func (r *trial) injectRound() {
	for _, i := range r.dice.Perm(len(allFaults)) {
		r.inject(allFaults[i])
	}
}

// finish lets the cluster end its work, and then reads everything back. The
// gauges come first because a read would itself end a wait that is overdue.
func (r *trial) finish() history {
	r.note("the faults are over")
	r.stopLoad()
	leftovers := map[string]float64{}
	// A retry backs off for about as long as its receiver has been failing.
	within(2*patience, func() bool {
		open := 0.0
		for _, gauge := range []string{"tarry_waits_waiting", "tarry_runs_live", "tarry_deliveries_pending"} {
			leftovers[gauge] = r.nodes[0].Metric(gauge)
			open += max(leftovers[gauge], -leftovers[gauge])
		}
		return open == 0
	})
	r.with(func(h *history) { h.Leftovers = leftovers })
	r.note("open work:", leftovers)

	reads := map[string]request{}
	for _, o := range r.snapshot().Ops {
		if o.Wait != nil {
			reads[o.Key] = readRequest(o.Wait, "")
		} else if o.Run != nil {
			reads[o.Key] = readRunRequest(o.Key, o.Run.ID)
		}
	}
	for _, final := range reads {
		final.Final = true
		await(r.t, "a node answers a read", func() bool { return r.client.send(r.client.anyNode(), final).answered() })
	}
	r.note("all is read back")
	return r.snapshot()
}

// save keeps the history and the nodes' logs past the end of the test.
func (r *trial) save() {
	dir, err := os.MkdirTemp("", fmt.Sprintf("tarry-faults-%d-", r.Seed))
	must(r.t, err)
	must(r.t, os.WriteFile(dir+"/history.json", []byte(encode(r.snapshot())), 0o600))
	for _, n := range r.nodes {
		must(r.t, os.WriteFile(dir+"/"+n.name+".log", []byte(n.Log()), 0o600))
	}
	r.t.Logf("this was -seed %d; its history.json and logs are in %s", r.Seed, dir)
}

// tally counts the cases that a history holds, by name.
func (h *history) tally() map[string]int {
	counts := map[string]int{"requests": len(h.Ops), "waits": len(h.Plans)}
	for _, o := range h.Ops {
		switch {
		case o.unknown():
			counts["unknown outcomes"]++
		case o.Final && o.Wait != nil:
			counts["ended "+string(o.Wait.Status)]++
		case o.Final && o.Run != nil:
			counts["runs"]++
			counts["payments of unknown outcome"] += strings.Count(string(o.Run.Output), outcomeUnknown)
		case o.Receipt.Status == tarry.ReceiptDuplicate:
			counts["duplicate answers"]++
		case o.answered():
			counts[fmt.Sprint(o.Kind, " ", o.Status)]++
		}
	}
	for _, a := range h.Arrivals {
		counts[string(a.Kind)+" arrivals"]++
	}
	return counts
}

// faultTable says what each fault hit, and how many requests it left in doubt.
func (h *history) faultTable() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\thit\tunknown outcomes")
	for _, f := range allFaults {
		var times, hits, unknown int
		for _, s := range h.Strikes {
			if s.Fault == f.name {
				times, hits = times+1, hits+s.Hits
				unknown += countOf(h.Ops, func(o op) bool { return o.unknown() && s.From <= o.Return && o.Return <= s.To })
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d %s\t%d\n", f.name, times, hits, f.hits, unknown)
	}
	_ = table.Flush()
	return text.String()
}

func (r *trial) injectFor(duration time.Duration) {
	end := time.Now().Add(duration)
	for r.injectRound(); time.Now().Before(end); {
		r.injectRound()
	}
}
