// Package node tests one server on SQLite where it meets its machine: a full
// disk, backups, the growth of its files, syncs, and overload.
package node

import (
	"database/sql"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needs tries a command, to learn whether this machine has it and permits it.
func needs(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		testkit.Missing(t, program+": "+err.Error()+": "+string(output))
	}
}

// together runs work in count goroutines, and returns when all have finished.
func together(count int, work func(worker int)) {
	var workers sync.WaitGroup
	for worker := range count {
		workers.Go(func() { work(worker) })
	}
	workers.Wait()
}

// meanwhile repeats work in the background until stop is called, or the test fails or ends.
func meanwhile(t *testing.T, workers int, work func()) (stop func()) {
	const maxRounds = 200_000
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		together(workers, func(int) {
			for round := 0; round < maxRounds && !t.Failed(); round++ {
				select {
				case <-stopping:
					return
				default:
					work()
				}
			}
		})
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	t.Cleanup(stop)
	return stop
}

func openStore(t *testing.T, dataDir string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(dataDir, store.FileName)+"?_pragma=busy_timeout(5000)")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// checkIntegrity takes the folder of a store that no server is using.
func checkIntegrity(t *testing.T, dataDir string) {
	t.Helper()
	db := openStore(t, dataDir)
	defer db.Close()
	var verdict string
	if must(t, db.QueryRow(`PRAGMA integrity_check`).Scan(&verdict)); verdict != "ok" {
		t.Fatalf("integrity_check: %s", verdict)
	}
}
