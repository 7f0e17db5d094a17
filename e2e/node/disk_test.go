//go:build linux

package node

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
)

// startOnSmallDisk returns the data folder as the server sees it. The mount ends with the process.
func startOnSmallDisk(t *testing.T) (p *testkit.Process, dataDir string) {
	const mount = "mount -t tmpfs -o size=24m tmpfs "
	needs(t, "unshare", "--map-root-user", "--mount", "sh", "-c", mount+`"$0"`, t.TempDir())
	p = testkit.StartProcess(t, testkit.ProcessOptions{Command: []string{
		"unshare", "--map-root-user", "--mount", "sh", "-c", `for dataDir; do :; done; ` + mount + `"$dataDir" && exec "$0" "$@"`, testkit.Binary(t),
	}})
	return p, fmt.Sprintf("/proc/%d/root%s", p.PID(), p.DataDir)
}

func fillDisk(t *testing.T, dir string) (makeRoom func()) {
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { must(t, os.Remove(ballast)) }
}

func wantRetryLater(t *testing.T, reply testkit.Reply) {
	t.Helper()
	if reply.Is(http.StatusServiceUnavailable, "full").Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
}

func TestAFullDiskRefusesWritesAndRecovers(t *testing.T) {
	t.Parallel()
	p, dataDir := startOnSmallDisk(t)
	receiver, acknowledged := testkit.NewReceiver(t), &ledger{padding: 1000}
	trigger := p.PutFlow("nap", `{"trigger": "webhook", "steps": [{"id": "nap", "wait": {"duration": "3s"}}]}`).TriggerURL
	together(4, func(int) {
		for range 20 {
			acknowledged.add(p).Is(http.StatusOK)
		}
	})
	open, run := p.Create(`{}`), p.StartRun("nap", `{}`)
	timer := p.Create(`{"duration": "3s", "resume": {"url": %q}}`, receiver.URL)

	makeRoom := fillDisk(t, dataDir)
	together(4, func(int) {
		for range 20 {
			if reply := acknowledged.add(p); reply.Status != http.StatusOK {
				wantRetryLater(t, reply)
			}
		}
	})
	large := `"` + strings.Repeat("x", 100_000) + `"`
	wantRetryLater(t, p.Call(http.MethodPost, "/v1/waits", `{"data": `+large+`}`))
	wantRetryLater(t, p.Answer(open.CallbackURL, large))
	wantRetryLater(t, p.Answer(trigger, large))
	wantRetryLater(t, p.Call(http.MethodGet, "/v1/backup", ""))
	<-time.After(time.Until(timer.DueAt.Add(time.Second)))
	wantRetryLater(t, p.Call(http.MethodGet, "/readyz", ""))
	p.Call(http.MethodGet, "/healthz", "").Is(http.StatusOK)
	p.Call(http.MethodGet, "/v1/waits", "").Is(http.StatusOK, open.ID)
	p.GetRun(run.ID)
	for _, promised := range acknowledged.soFar() {
		p.Call(http.MethodGet, "/v1/waits/"+promised.id, "").Is(http.StatusOK, promised.data, promised.answer)
	}
	t.Logf("the overdue timer is %s while the disk is full", p.Get(timer.ID).Status)

	makeRoom()
	roomAt := time.Now()
	testkit.Eventually(t, "the server is ready", func() bool { return p.Call(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	testkit.Reply{T: t, Body: string(receiver.Next().Body)}.Is(0, timer.ID, `"status":"complete"`)
	t.Logf("its result arrived %s after room was made", time.Since(roomAt).Round(time.Millisecond))
	if status := p.AwaitRun(run.ID).Status; status != tarry.RunComplete {
		t.Errorf("the run is %s", status)
	}
	p.Answer(open.CallbackURL, large).Is(http.StatusOK, "complete")

	// A copy of the files is what a crash would leave, so this checks the disk and not a cache.
	testkit.Eventually(t, "the writing stops", func() bool { return p.Metric("tarry_deliveries_pending") == 0 })
	copyDir, database := t.TempDir(), filepath.Join(dataDir, store.FileName)
	must(t, exec.Command("cp", database, database+"-wal", copyDir).Run())
	checkIntegrity(t, copyDir)
	checkKept(t, startOn(t, copyDir), acknowledged.soFar())
	checkKept(t, p, acknowledged.soFar())
}
