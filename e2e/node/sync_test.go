//go:build linux

package node

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

const (
	tracedClients = 8
	tracedCycles  = 15
	tracedWrites  = 2 * tracedClients * tracedCycles
)

// A kill cannot show this, because the kernel keeps what a dead process wrote.
func TestEveryAcknowledgementFollowsASync(t *testing.T) {
	t.Parallel()
	seen := traceLoad(t, testkit.Binary(t))
	if seen.afterSync != tracedWrites || seen.beforeSync != 0 {
		t.Errorf("of %d acknowledgements, %d followed a sync and %d did not", tracedWrites, seen.afterSync, seen.beforeSync)
	}
}

func TestTheSyncCheckCatchesAServerThatDoesNotSync(t *testing.T) {
	t.Parallel()
	if seen := traceLoad(t, buildWithoutSync(t)); seen.beforeSync != tracedWrites || len(seen.committed) != tracedWrites {
		t.Errorf("of %d writes, the check saw %d committed, and caught %d", tracedWrites, len(seen.committed), seen.beforeSync)
	}
}

func traceLoad(t *testing.T, binary string) *syncAudit {
	needs(t, "strace", "--output=/dev/null", "true")
	trace := filepath.Join(t.TempDir(), "trace")
	p := testkit.StartProcess(t, testkit.ProcessOptions{Command: []string{
		"strace", "--daemonize", "--follow-forks", "--decode-fds=path", "--strings-in-hex=non-ascii-chars", "--string-limit=8192",
		"--trace=read,write,pwrite64,fsync,fdatasync", "--signal=none", "--output=" + trace, binary,
	}})
	together(tracedClients, func(client int) {
		for cycle := range tracedCycles {
			w := p.Create(`{"data": "mark-create-%d-%d."}`, client, cycle)
			p.Answer(w.CallbackURL, fmt.Sprintf(`"mark-answer-%d-%d."`, client, cycle)).Is(http.StatusOK)
		}
	})
	p.Stop(syscall.SIGTERM) // strace shares its standard error, so this waits for both
	text, err := os.ReadFile(trace)
	must(t, err)
	seen := auditSyncs(string(text))
	t.Logf("%d acknowledgements after a sync, %d before one; %d syncs of the log", seen.afterSync, seen.beforeSync, seen.syncs)
	return seen
}

func buildWithoutSync(t *testing.T) string {
	original, err := filepath.Abs("../../internal/store/sqlite.go")
	must(t, err)
	source, err := os.ReadFile(original)
	must(t, err)
	if !strings.Contains(string(source), "synchronous(FULL)") {
		t.Fatalf("%s no longer sets synchronous(FULL)", original)
	}
	dir := t.TempDir()
	changed, overlay, binary := filepath.Join(dir, "sqlite.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "tarry")
	must(t, os.WriteFile(changed, []byte(strings.ReplaceAll(string(source), "synchronous(FULL)", "synchronous(OFF)")), 0o600))
	replacements, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	must(t, os.WriteFile(overlay, replacements, 0o600))
	build := exec.Command("go", "build", "-overlay", overlay, "-o", binary, "../../cmd/tarry")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return binary
}
