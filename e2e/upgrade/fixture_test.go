// Package upgrade keeps a store of each format, with work parked in it, and
// tests that today's server finishes that work. To make the newest format's:
//
//	go test ./e2e/upgrade -run TestRegenerate -regenerate
package upgrade

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	migrationsDir = "../../internal/store/migrations"
	publicURL     = "https://tarry.example"
)

// fixture is what goes with the dump of one store. It holds its own script, so
// that what an old version promised does not change with this package.
type fixture struct {
	MadeAt     time.Time         `json:"madeAt"`
	Receiver   string            `json:"receiver"`   // the address that its deliveries go to
	Migrations map[string]string `json:"migrations"` // the SHA-256 of each file that made it
	Steps      []step            `json:"steps"`
}

// A step moves the clock, makes a request, or awaits a delivery.
type step struct {
	About string `json:"about"`

	Advance string `json:"advance,omitempty"`

	Method string          `json:"method,omitempty"`
	URL    string          `json:"url,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
	Status int             `json:"status,omitempty"`

	Delivery  string            `json:"delivery,omitempty"` // its path at the receiver
	Secret    string            `json:"secret,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Want      json.RawMessage   `json:"want,omitempty"`      // JSON that the answer or delivery holds at least
	WantWords string            `json:"wantWords,omitempty"` // text that it holds exactly
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func databaseName(postgresURL string) string {
	if postgresURL == "" {
		return "sqlite"
	}
	return "postgres"
}

// fixturePath lacks the extension: .sql for the dump, and .json for the fixture.
func fixturePath(format int, database string) string {
	return filepath.Join("testdata", strconv.Itoa(format), database)
}

func readFixture(t *testing.T, format int, database string) (kept fixture) {
	raw, err := os.ReadFile(fixturePath(format, database) + ".json")
	must(t, err)
	must(t, json.Unmarshal(raw, &kept))
	return kept
}

func keptFormats(t *testing.T) (formats []int) {
	entries, err := os.ReadDir("testdata")
	must(t, err)
	for _, entry := range entries {
		if format, err := strconv.Atoi(entry.Name()); err == nil {
			formats = append(formats, format)
		}
	}
	return formats
}

// migrations returns each file's checksum, and the format that they lead to.
func migrations(t *testing.T, database string) (checksums map[string]string, format int) {
	paths, err := filepath.Glob(filepath.Join(migrationsDir, database, "*.sql"))
	must(t, err)
	checksums = map[string]string{}
	for _, path := range paths {
		text, name := readText(t, path), filepath.Base(path)
		checksums[name], format = fmt.Sprintf("%x", sha256.Sum256([]byte(text))), max(format, formatOf(t, name))
	}
	return checksums, format
}

func formatOf(t *testing.T, migration string) int {
	digits, _, _ := strings.Cut(migration, "_")
	format, err := strconv.Atoi(digits)
	must(t, err)
	return format
}

// readText undoes the line endings of a checkout on Windows.
func readText(t *testing.T, path string) string {
	raw, err := os.ReadFile(path)
	must(t, err)
	return strings.ReplaceAll(string(raw), "\r\n", "\n")
}

// startReceiver takes the very address that a store names, since digests in the
// store cover it. It comes before the server, so that nothing else is sent to.
func startReceiver(t *testing.T, address string) *testkit.Receiver {
	var listener net.Listener
	testkit.Eventually(t, address+" is free", func() bool {
		var err error
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	return testkit.NewReceiverOn(t, listener)
}

func startServer(t *testing.T, dataDir, postgresURL string, clock func() time.Time) *testkit.Server {
	return testkit.NewServer(t, func(c *server.Config) {
		c.DataDir, c.Postgres, c.Clock = dataDir, postgresURL, clock
		c.PublicURL, c.AllowHosts = publicURL, []string{"127.0.0.1"}
	})
}

// local leads a public URL to the server.
func local(s *testkit.Server, url string) string { return s.URL + strings.TrimPrefix(url, publicURL) }
