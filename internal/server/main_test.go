package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func atOnce(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

func inTurns(n, workers int, do func(i int)) {
	atOnce(workers, func(worker int) {
		for i := worker; i < n; i += workers {
			do(i)
		}
	})
}

func names(n int, format string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	raw, _ := json.Marshal(list)
	return string(raw)
}

func token(callbackURL string) string { return callbackURL[strings.LastIndex(callbackURL, "/")+1:] }

func eventTypes(events []tarry.Event) (types []tarry.EventType) {
	for _, event := range events {
		types = append(types, event.Type)
	}
	return types
}

func list(s *testkit.Server, query string) tarry.WaitPage {
	s.T.Helper()
	return testkit.Decode[tarry.WaitPage](s.Call("GET", "/v1/waits?"+query, "").Is(200))
}

func listedIDs(s *testkit.Server, query string) (found []string) {
	s.T.Helper()
	for _, item := range list(s, query).Items {
		found = append(found, item.ID)
	}
	return found
}

// awaitTimer watches a metric, because reading an overdue wait would end it by itself.
func awaitTimer(s *testkit.Server, stillWaiting float64) {
	s.T.Helper()
	testkit.Eventually(s.T, "the timers fire", func() bool { return s.Metric("tarry_waits_waiting") == stillWaiting })
}
