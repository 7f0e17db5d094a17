package n8n_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

// eachCluster has two nodes on PostgreSQL, and the same one twice on SQLite.
func eachCluster(t *testing.T, test func(t *testing.T, nodes [2]client)) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		first := client{testkit.NewServer(t, testkit.OnPostgres(postgresURL))}
		nodes := [2]client{first, first}
		if postgresURL != "" {
			nodes[1] = client{testkit.NewServer(t, testkit.OnPostgres(postgresURL))}
		}
		test(t, nodes)
	})
}

// race makes n requests at once.
func race(n int, request func(i int) testkit.Reply) []testkit.Reply {
	replies, start := make([]testkit.Reply, n), make(chan struct{})
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() {
			<-start
			replies[i] = request(i)
		})
	}
	close(start)
	racers.Wait()
	return replies
}

func TestExactlyOneKeyHearsAllReceived(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes [2]client) {
		keys := []string{"a", "b", "c"}
		for round := range 200 {
			id := fmt.Sprint(round)
			nodes[0].register(id, keys...).Is(http.StatusOK)
			// Each key calls on both nodes.
			replies := race(2*len(keys), func(i int) testkit.Reply { return nodes[i%2].callback(id, keys[i/2], "1") })

			heard := map[string]string{}
			for i, reply := range replies {
				if reply.Status != http.StatusNotFound && strings.Contains(reply.Is(http.StatusOK).Body, `"allReceived":true`) {
					heard[keys[i/2]] = reply.Is(http.StatusOK, `"calls":{"a":1,"b":1,"c":1}`).Body
				}
			}
			if len(heard) != 1 {
				t.Fatalf("round %d: %d keys heard allReceived: %v", round, len(heard), heard)
			}
			for _, key := range keys {
				if again := nodes[round%2].callback(id, key, "2"); heard[key] != "" {
					says(again, heard[key])
				} else {
					again.Is(http.StatusNotFound)
				}
			}
		}
	})
}

func TestRacingRegistersLeaveOneWholeWait(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes [2]client) {
		for round := range 50 {
			key := func(i int) string { return fmt.Sprintf("round %d, racer %d", round, i) }
			for _, reply := range race(4, func(i int) testkit.Reply { return nodes[i%2].register("7", key(i), key(i)+" too") }) {
				reply.Is(http.StatusOK)
			}
			waits := nodes[round%2].waits()
			if len(waits) != 1 {
				t.Fatalf("round %d left %d waits", round, len(waits))
			}
			pending := waits[0].Pending
			if len(pending) != 2 || !strings.HasPrefix(pending[0], fmt.Sprintf("round %d,", round)) || pending[1] != pending[0]+" too" {
				t.Fatalf("round %d left a wait for %q", round, pending)
			}
			nodes[0].callback("7", pending[0], "1").Is(http.StatusOK, `"totalReceived":1,`)
		}
	})
}

func TestOneOfTwoRacingOriginsWins(t *testing.T) {
	eachCluster(t, func(t *testing.T, nodes [2]client) {
		for round := range 50 {
			id := fmt.Sprint(round)
			replies := race(2, func(i int) testkit.Reply {
				return nodes[i].registerAt(fmt.Sprintf("https://n8n-%d.example/", i), id, fmt.Sprint("from ", i))
			})
			winner := 0
			if replies[0].Status != http.StatusOK {
				winner = 1
			}
			replies[winner].Is(http.StatusOK)
			replies[1-winner].Is(http.StatusConflict)
			nodes[1-winner].status(id).Is(http.StatusOK, fmt.Sprintf(`"pending":["from %d"]`, winner))
		}
		if waits := nodes[0].waits(); len(waits) != 50 {
			t.Errorf("%d waits are kept, want 50", len(waits))
		}
	})
}
