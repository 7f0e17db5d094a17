package upgrade

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func TestEveryKeptStoreIsFinished(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		for _, format := range keptFormats(t) {
			t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
				if postgresURL != "" {
					postgresURL = testkit.PostgresURL(t)
				}
				finish(t, format, postgresURL)
			})
		}
	})
}

func TestKeptMigrationsAreUnchanged(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		checksums, newest := migrations(t, database)
		if !slices.Contains(keptFormats(t), newest) {
			t.Errorf("no store of format %d is kept; run: go test ./e2e/upgrade -run TestRegenerate -regenerate", newest)
		}
		for _, format := range keptFormats(t) {
			for name, checksum := range readFixture(t, format, database).Migrations {
				if checksums[name] != checksum {
					t.Errorf("%s/%s has changed since it made stores of format %d, which will not run it again; add a migration instead", database, name, format)
				}
			}
		}
	}
}

func finish(t *testing.T, format int, postgresURL string) {
	database, dataDir := databaseName(postgresURL), t.TempDir()
	kept := readFixture(t, format, database)
	restore(t, dataDir, postgresURL, readText(t, fixturePath(format, database)+".sql"))
	receiver, opened := startReceiver(t, kept.Receiver), time.Now()
	s := startServer(t, dataDir, postgresURL, func() time.Time { return kept.MadeAt.Add(time.Minute + time.Since(opened)) })

	for _, step := range kept.Steps {
		switch {
		case step.Advance != "":
			by, err := time.ParseDuration(step.Advance)
			must(t, err)
			s.Advance(by)
		case step.Delivery != "":
			step.awaitDelivery(t, receiver)
		default:
			step.request(t, s)
		}
	}
	for _, gauge := range []string{"tarry_waits_waiting", "tarry_runs_live", "tarry_deliveries_pending", "tarry_results_given_up", "tarry_damaged_rows_total"} {
		testkit.Eventually(t, gauge+" is 0", func() bool { return s.Metric(gauge) == 0 })
	}
}

func (st *step) request(t *testing.T, s *testkit.Server) {
	headers := []string{"Content-Type", "application/json"}
	if strings.HasPrefix(st.URL, publicURL+"/v1/") {
		headers = append(headers, "Authorization", "Bearer "+s.Key)
	}
	reply := s.Send(st.Method, local(s, st.URL), string(st.Body), headers...)
	if reply.Status != st.Status || !st.fits([]byte(reply.Body)) {
		t.Fatalf("%s: got %d %s\nwant %d %s %s", st.About, reply.Status, reply.Body, st.Status, st.Want, st.WantWords)
	}
}

func (st *step) awaitDelivery(t *testing.T, receiver *testkit.Receiver) {
	var got testkit.Received
	testkit.Eventually(t, st.About, func() bool {
		return slices.ContainsFunc(receiver.All(), func(received testkit.Received) bool {
			got = received
			return got.Method == http.MethodPost && got.URL.Path == st.Delivery && st.fits(got.Body)
		})
	})
	for name, value := range st.Headers {
		if got.Header.Get(name) != value {
			t.Errorf("%s: its %s is %q, want %q", st.About, name, got.Header.Get(name), value)
		}
	}
	if st.Secret != "" {
		if err := tarry.VerifySignature(st.Secret, got.Header, got.Body); err != nil {
			t.Errorf("%s: %v", st.About, err)
		}
	}
}

func (st *step) fits(body []byte) bool {
	return bytes.Contains(body, []byte(st.WantWords)) && (st.Want == nil || holds(decode(body), decode(st.Want)))
}

func decode(raw []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	return value
}

// holds lets a later version add fields to objects.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, isObject := got.(map[string]any)
		for name, value := range want {
			if !holds(object[name], value) {
				return false
			}
		}
		return isObject
	case []any:
		list, isList := got.([]any)
		return isList && slices.EqualFunc(list, want, holds)
	}
	return got == want
}
