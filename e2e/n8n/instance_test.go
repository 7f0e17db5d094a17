// Package n8n_test drives a real n8n, with the community node installed from
// its tarball, against the real tarry binary. Run .ci/n8n first to install that n8n.
package n8n_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/testkit"
)

const (
	packageDir = "../../integrations/n8n"
	// patience is long, because n8n is slow on a busy machine.
	patience = 3 * testkit.Patience
	owner    = `{"email": "owner@example.com", "emailOrLdapLoginId": "owner@example.com", "firstName": "Test", "lastName": "Owner", "password": "For-tests-only-1"}`
	// exitWithParent keeps n8n from outliving a test binary that panics or is killed.
	exitWithParent = `data:text/javascript,process.stdin.on("end", () => process.exit(1)).resume()`
)

// These keep n8n on loopback, and stop it from calling home.
var quietSettings = strings.Fields(`
	N8N_LISTEN_ADDRESS=127.0.0.1 N8N_HOST=127.0.0.1 N8N_RUNNERS_BROKER_LISTEN_ADDRESS=127.0.0.1 N8N_ENGINE_HOST=127.0.0.1
	N8N_DIAGNOSTICS_ENABLED=false N8N_VERSION_NOTIFICATIONS_ENABLED=false N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED=false
	N8N_TEMPLATES_ENABLED=false N8N_DYNAMIC_BANNERS_ENABLED=false N8N_LICENSE_AUTO_RENEW_ENABLED=false
	N8N_AI_GATEWAY_ENABLED=false N8N_VERIFIED_PACKAGES_ENABLED=false N8N_MCP_COMMUNITY_NODE_DISCOVERY_ENABLED=false
	N8N_PYTHON_ENABLED=false N8N_DISABLED_MODULES=mcp-registry,instance-ai,agents,chat-hub,otel,quick-connect,workflow-builder
	N8N_PERSONALIZATION_ENABLED=false N8N_SECURE_COOKIE=false`)

// instance is the one n8n that all tests share. Those that kill it are not parallel.
type instance struct {
	install, home, url string
	envTarryURL        string // the TARRY_URL in its environment
	env                []string
	cookie             string
	cmd                *exec.Cmd
}

var shared struct {
	once  sync.Once
	n8n   instance
	ready bool
}

func TestMain(m *testing.M) {
	testkit.Main(m)
	shared.n8n.kill()
	if shared.n8n.home != "" {
		_ = os.RemoveAll(shared.n8n.home)
	}
}

func sharedN8N(t *testing.T) *instance {
	t.Helper()
	userHome, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(userHome, ".cache"))
	install := cmp.Or(os.Getenv("TARRY_TEST_N8N"), filepath.Join(cache, "tarry-ci", "n8n-2.41.1"))
	for _, needed := range []string{filepath.Join(install, "complete"), filepath.Join(packageDir, "node_modules")} {
		if _, err := os.Stat(needed); err != nil {
			testkit.Missing(t, "n8n or the node's build tools are not installed; run .ci/n8n ("+err.Error()+")")
		}
	}
	shared.once.Do(func() {
		shared.n8n.setUp(t, install)
		shared.ready = true
	})
	if !shared.ready {
		t.Fatal("n8n could not be set up; the first failure has the cause")
	}
	return &shared.n8n
}

func (n *instance) setUp(t *testing.T, install string) {
	home, err := os.MkdirTemp("", "tarry-n8n-") //nolint:usetesting // it outlives the first test
	if err != nil {
		t.Fatal(err)
	}
	*n = instance{install: install, home: home, url: "http://" + testkit.FreeAddress(t), envTarryURL: "http://" + testkit.FreeAddress(t)}
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(strings.TrimPrefix(address, "http://"))
		return port
	}
	n.env = append([]string{
		"PATH=" + filepath.Join(install, "node", "bin") + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + home,
		"N8N_USER_FOLDER=" + home, "N8N_PORT=" + port(n.url), "N8N_RUNNERS_BROKER_PORT=" + port(testkit.FreeAddress(t)),
		"TARRY_URL=" + n.envTarryURL, "TARRY_API_KEY=" + testkit.Key,
	}, quietSettings...)

	nodes := filepath.Join(home, ".n8n", "nodes")
	n.npm(t, packageDir, "pack", "--pack-destination", home)
	tarballs, _ := filepath.Glob(filepath.Join(home, "n8n-nodes-tarry-*.tgz"))
	n.npm(t, home, append([]string{"install", "--offline", "--prefix", nodes}, tarballs...)...)

	n.start(t)
	reply := n.call(t, http.MethodPost, "/rest/owner/setup", json.RawMessage(owner))
	n.cookie, _, _ = strings.Cut(reply.Header.Get("Set-Cookie"), ";")
}

func (n *instance) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(n.install, "node", "bin", program), args...)
	cmd.Env = n.env
	return cmd
}

func (n *instance) npm(t *testing.T, dir string, args ...string) {
	cmd := n.command("npm", append(args, "--no-audit", "--no-fund", "--no-update-notifier")...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("npm %s: %v\n%s", args[0], err, output)
	}
}

func (n *instance) installedNode() string {
	return filepath.Join(n.home, ".n8n", "nodes", "node_modules", "n8n-nodes-tarry")
}

func (n *instance) logPath() string { return filepath.Join(n.home, "n8n.log") }

func (n *instance) log() string {
	text, _ := os.ReadFile(n.logPath())
	return string(text)
}

// start does nothing if n8n is running.
func (n *instance) start(t *testing.T) {
	t.Helper()
	if n.cmd != nil {
		return
	}
	log, err := os.OpenFile(n.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := n.command("node", "--import", exitWithParent, filepath.Join(n.install, "node_modules", "n8n", "bin", "n8n"), "start")
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.home, log, log
	_, err = cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	n.cmd = cmd
	eventually(t, func() error {
		response, err := testkit.Client.Get(n.url + "/healthz/readiness")
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("n8n is not ready:\n%s", tail(n.log()))
		}
		return nil
	})
}

// kill is kill -9.
func (n *instance) kill() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill()
		_ = n.cmd.Wait()
		n.cmd = nil
		testkit.Client.CloseIdleConnections()
	}
}

// call makes a request that n8n's editor would make, which must succeed.
func (n *instance) call(t *testing.T, method, path string, body any) testkit.Reply {
	t.Helper()
	request := ""
	if body != nil {
		request = encode(body)
	}
	caller := testkit.Caller{T: t}
	return caller.Send(method, n.url+path, request, "Cookie", n.cookie, "Content-Type", "application/json").Is(http.StatusOK)
}

// data unwraps an answer of n8n.
func data[T any](reply testkit.Reply) T {
	reply.T.Helper()
	return testkit.Decode[struct{ Data T }](reply).Data
}

func encode(value any) string {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(raw)
}

// eventually polls slowly, because each look costs n8n milliseconds.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func tail(text string) string { return text[max(0, len(text)-2000):] }
