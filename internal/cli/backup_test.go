package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

func TestBackupRestores(t *testing.T) {
	b := newBench(t)
	wait := b.park(tarry.WaitRequest{})
	dataDir := t.TempDir()
	path := filepath.Join(dataDir, "tarry.db")
	succeed(t, "backup", path)
	equal(t, "mode", must(os.Stat(path)).Mode(), 0o600)
	contains(t, succeed(t, "backup", "-").stdout.String(), "SQLite format 3")

	_, url := serve(t, "--data-dir", dataDir)
	contains(t, succeed(t, "waits", "list", "--url", url).stdout.String(), wait.ID)
}

func TestBackupNeverHarmsAFile(t *testing.T) {
	proxy := newBench(t).proxy()
	path := writeFile(t, "precious")
	folder := filepath.Dir(path)
	fail(t, "--force", "backup", path)
	fail(t, "name a file", "backup", folder, "--force")
	fail(t, "cannot write in", "backup", filepath.Join(folder, "missing", "copy.db"))

	proxy.Spoil(http.MethodGet, "/backup", testproxy.CutAnswer, testproxy.CutAnswer)
	fail(t, "broke off", "backup", path, "--force")
	fail(t, "broke off", "backup", filepath.Join(folder, "new.db"))
	equal(t, "files", len(must(os.ReadDir(folder))), 1)
	equal(t, "content", string(must(os.ReadFile(path))), "precious")

	succeed(t, "backup", path, "--force")
	contains(t, string(must(os.ReadFile(path))), "SQLite format 3")
}
