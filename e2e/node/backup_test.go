package node

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
)

// startOn starts a server on a store that already exists.
func startOn(t *testing.T, dataDir string) *testkit.Process {
	p := testkit.StartProcess(t, testkit.ProcessOptions{})
	p.Kill()
	p.DataDir = dataDir
	p.Start()
	return p
}

func TestABackupUnderLoadRestoresWhole(t *testing.T) {
	t.Parallel()
	restoredDir := t.TempDir()
	p, acknowledged := testkit.StartProcess(t, testkit.ProcessOptions{}), &ledger{padding: 8000}
	p.PutFlow("ask", `{"steps": [{"id": "ask", "wait": {}}]}`)
	run := p.StartRun("ask", `{}`)
	runPath := strings.TrimPrefix(p.AwaitStep(run.ID, "ask").CallbackURL, p.URL)
	stop := meanwhile(t, 8, func() { acknowledged.add(p).Is(http.StatusOK) })
	for count := 100; count <= 1000; count += 100 {
		testkit.Eventually(t, "the store grows", func() bool { return len(acknowledged.soFar()) >= count })
	}

	before := acknowledged.soFar()
	backup := exec.Command(testkit.Binary(t), "backup", filepath.Join(restoredDir, store.FileName))
	backup.Env = p.ClientEnv()
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	during := len(acknowledged.soFar()) - len(before)
	stop()
	p.Kill()
	if during == 0 {
		t.Error("nothing was acknowledged during the backup")
	}
	t.Logf("%d waits before the backup of %.1f MiB, and %d during it", len(before), mebibytes(fileSize(restoredDir, store.FileName)), during)

	checkIntegrity(t, restoredDir)
	restored := startOn(t, restoredDir)
	// The totals are written with the rows, so they agree only in a copy of one moment.
	if counted, listed := int(restored.Metric("tarry_waits_waiting")), countWaiting(restored); counted != listed {
		t.Errorf("the copy counts %d waits, and holds %d", counted, listed)
	}
	checkKept(t, restored, before)
	restored.Answer(restored.URL+runPath, `{}`).Is(http.StatusOK, "complete")
	if status := restored.AwaitRun(run.ID).Status; status != tarry.RunComplete {
		t.Errorf("the run is %s", status)
	}
}

func countWaiting(p *testkit.Process) (count int) {
	for cursor := ""; ; {
		page := testkit.Decode[tarry.WaitPage](p.Call(http.MethodGet, "/v1/waits?status=waiting"+cursor, "").Is(http.StatusOK))
		if count += len(page.Items); page.Next == "" {
			return count
		}
		cursor = "&cursor=" + page.Next
	}
}
