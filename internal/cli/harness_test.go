package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

// hung is how long a test waits for what should take a moment.
const hung = time.Minute

// bench is a real server that the commands of a test find through the environment.
type bench struct {
	*testkit.Server
	t      *testing.T
	client *tarry.Client
}

func newBench(t *testing.T) *bench {
	t.Helper()
	server := testkit.NewServer(t)
	t.Setenv("TARRY_URL", server.URL)
	t.Setenv("TARRY_API_KEY", server.Key)
	t.Setenv("TARRY_DATA_DIR", t.TempDir())
	return &bench{Server: server, t: t, client: tarry.NewClient(server.URL, server.Key)}
}

// proxy sends the commands through a proxy from now on.
func (b *bench) proxy() *testproxy.Proxy {
	proxy := testproxy.New(b.t, b.URL)
	b.t.Setenv("TARRY_URL", proxy.URL)
	return proxy
}

func (b *bench) park(request tarry.WaitRequest) *tarry.Wait {
	return must(b.client.CreateWait(b.t.Context(), request))
}

func (b *bench) waits() []tarry.Wait {
	return must(b.client.ListWaits(b.t.Context(), tarry.WaitFilter{})).Items
}

func (b *bench) urlOf(id, party string) string {
	return must(b.client.WaitURLs(b.t.Context(), id)).CallbackURLs[party]
}

func (b *bench) decide(id, party, decision string) {
	must(tarry.Answer(b.t.Context(), b.urlOf(id, party), map[string]string{"decision": decision}))
}

// output can be read while it is being written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one command line, running in this process.
type process struct {
	t              *testing.T
	stdout, stderr output
	signal         context.CancelFunc
	done           chan struct{}
	code           int
}

// surroundings is what a command is connected to.
type surroundings struct {
	stdin    io.Reader
	terminal bool
}

func (s surroundings) start(t *testing.T, args ...string) *process {
	ctx, signal := context.WithCancel(t.Context())
	p := &process{t: t, signal: signal, done: make(chan struct{})}
	a := &app{stdin: s.stdin, stdout: &screen{out: &p.stdout, terminal: s.terminal}, stderr: &screen{out: &p.stderr, terminal: s.terminal}}
	go func() {
		defer close(p.done)
		p.code = a.run(ctx, append([]string{"tarry"}, args...))
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

func start(t *testing.T, args ...string) *process { return surroundings{}.start(t, args...) }

func succeed(t *testing.T, args ...string) *process {
	t.Helper()
	return start(t, args...).exits(exitComplete)
}

// fail runs a command that must exit 1, with this on standard error and nothing on standard output.
func fail(t *testing.T, message string, args ...string) {
	t.Helper()
	p := start(t, args...).exits(exitError)
	contains(t, p.stderr.String(), message)
	equal(t, "standard output", p.stdout.String(), "")
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(hung):
		p.t.Fatalf("still running, after saying:\n%s", &p.stderr)
	}
	if p.code != code {
		p.t.Fatalf("exit code = %d, want %d, after saying:\n%s", p.code, code, &p.stderr)
	}
	return p
}

// says blocks until standard error matches, and returns the match.
func (p *process) says(pattern string) string {
	p.t.Helper()
	return awaitMatch(p.t, &p.stderr, pattern)
}

func awaitMatch(t *testing.T, o *output, pattern string) string {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	for giveUp := time.Now().Add(hung); time.Now().Before(giveUp); time.Sleep(2 * time.Millisecond) {
		if match := expression.FindString(o.String()); match != "" {
			return match
		}
	}
	t.Fatalf("never said %q, only:\n%s", pattern, o)
	return ""
}

const waitIDPattern = `wait_\w+`

func (p *process) waitID() string { return p.says(waitIDPattern) }

func printed[T any](p *process) (value T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &value); err != nil {
		p.t.Fatalf("%v in standard output:\n%s", err, &p.stdout)
	}
	return value
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%s", part, text)
		}
	}
}
