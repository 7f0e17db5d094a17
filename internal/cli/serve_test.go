package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/server"
)

const loopbackURLPattern = `http://127\.0\.0\.1:\d+`

// serve runs "tarry serve" on a terminal and a free port.
func serve(t *testing.T, args ...string) (p *process, url string) {
	t.Helper()
	p = surroundings{terminal: true}.start(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	p.says("tarry wait")
	return p, p.says(loopbackURLPattern)
}

func TestFirstStartNeedsNoKey(t *testing.T) {
	dataDir := t.TempDir()
	t.Setenv("TARRY_DATA_DIR", dataDir)
	t.Setenv("TARRY_API_KEY", "")
	t.Setenv("TARRY_RETENTION", "")
	fail(t, "makes one at its first start", "key")

	running, url := serve(t)
	t.Setenv("TARRY_URL", url)
	succeed(t, "wait", "--duration", "1ms")
	key := must(server.ReadKey(dataDir))
	equal(t, "key", succeed(t, "key").stdout.String(), key+"\n")
	fail(t, "There is no key in", "waits", "list", "--data-dir", t.TempDir())

	sent, _ := findKey("https://tarry.example", dataDir)
	equal(t, "key for another machine", sent, "")

	running.signal()
	said := running.exits(0).stderr.String()
	contains(t, said, "level=INFO", "export TARRY_URL="+url, "export TARRY_DATA_DIR=")
	lacks(t, said, key)
	fail(t, `Start a server with "tarry serve"`, "wait")
}

func TestServeLogsJSONOffATerminal(t *testing.T) {
	t.Setenv("TARRY_DATA_DIR", t.TempDir())
	t.Setenv("TARRY_LISTEN", "127.0.0.1:0")
	t.Setenv("TARRY_API_KEY", "the-first-key-0123456789, the-second-key-0123456789")
	running := start(t, "serve")
	t.Setenv("TARRY_URL", running.says(loopbackURLPattern))
	succeed(t, "waits", "list")
	t.Setenv("TARRY_API_KEY", "the-second-key-0123456789")
	succeed(t, "waits", "list")
	t.Setenv("TARRY_API_KEY", "another-key-0123456789")
	fail(t, "The key in TARRY_API_KEY is not one of this server's", "waits", "list")

	running.signal()
	for line := range strings.Lines(running.exits(0).stderr.String()) {
		equal(t, line+" is JSON", json.Valid([]byte(line)), true)
	}
}

func TestServeRefusesBadSettings(t *testing.T) {
	t.Setenv("TARRY_DATA_DIR", t.TempDir())
	t.Setenv("TARRY_LISTEN", "127.0.0.1:0")
	for _, flag := range []string{"--log-level", "--log-format", "--retention"} {
		fail(t, flag, "serve", flag, "nonsense")
	}
	fail(t, "--postgres is empty", "serve", "--postgres", "")
	fail(t, "\ntarry: --drain", "serve", "--retention", "nonsense", "--drain", "nonsense")
}

func TestIsLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"http://127.0.0.1:8277": true, "http://localhost/x": true, "http://[::1]:1": true,
		"http://localhost.example": false, "http://127.0.0.1.example": false, "http://127.0.0.1@tarry.example": false, "http://10.0.0.1": false, "%": false,
	} {
		equal(t, url, isLoopback(url), want)
	}
}
