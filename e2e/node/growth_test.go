package node

import (
	"database/sql"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/testkit"
)

func fileSize(dir, name string) int64 {
	info, err := os.Stat(filepath.Join(dir, name))
	if err != nil {
		return 0
	}
	return info.Size()
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

// overlapReaders begins each short read before the last has ended. A busy server's
// own readers do that by chance, and SQLite by itself then never restarts its log.
func overlapReaders(t *testing.T, dataDir string) {
	db := openStore(t, dataDir)
	var last *sql.Tx
	meanwhile(t, 1, func() {
		next, err := db.BeginTx(t.Context(), nil)
		if err == nil {
			err = next.QueryRow(`SELECT count(*) FROM settings`).Scan(new(int))
		}
		if err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
		if last != nil {
			_ = last.Rollback()
		}
		last = next
		<-time.After(10 * time.Millisecond)
	})
}

func TestTheFilesStayBoundedUnderSteadyLoad(t *testing.T) {
	t.Parallel()
	const (
		payloadBytes = 64 << 10 // stored three times in a cycle
		cycles       = 750
		cycleEvery   = 15 * time.Millisecond // so that what retention keeps does not depend on the machine
		maxWAL       = 64 << 20
		maxFile      = 64 << 20
	)
	p := testkit.StartProcess(t, testkit.ProcessOptions{Args: []string{"--retention", "200ms"}})
	var delivered atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { delivered.Add(1) }))
	defer receiver.Close()
	p.PutFlow("relay", `{"steps": [{"id": "nap", "wait": {"duration": "1ms"}}, {"id": "tell", "http": {"url": %q, "body": {}}}]}`, receiver.URL)
	payload := `"` + strings.Repeat("x", payloadBytes) + `"`

	large := p.Create(`{"data": "%s"}`, strings.Repeat("x", 1<<20))
	overlapReaders(t, p.DataDir)
	stopReading := meanwhile(t, 4, func() {
		p.Call(http.MethodGet, "/v1/waits/"+large.ID, "").Is(http.StatusOK)
		p.Call(http.MethodGet, "/v1/waits", "").Is(http.StatusOK)
		<-time.After(20 * time.Millisecond)
	})
	var peakWAL int64
	stopWatching := meanwhile(t, 1, func() {
		peakWAL = max(peakWAL, fileSize(p.DataDir, store.FileName+"-wal"))
		<-time.After(5 * time.Millisecond)
	})
	pace, giveUp := time.Tick(cycleEvery), time.Now().Add(3*time.Minute)
	var begun, fileAtHalf atomic.Int64
	together(12, func(int) {
		for cycle := begun.Add(1); cycle <= cycles && time.Now().Before(giveUp); cycle = begun.Add(1) {
			<-pace
			w := p.Create(`{"data": %s, "labels": {"load": "steady"}, "resume": {"url": %q}}`, payload, receiver.URL)
			p.Answer(w.CallbackURL, payload).Is(http.StatusOK)
			if p.StartRun("relay", payload); cycle == cycles/2 {
				fileAtHalf.Store(fileSize(p.DataDir, store.FileName))
			}
		}
	})
	stopReading()
	testkit.Eventually(t, "every result and request arrives", func() bool { return delivered.Load() >= 2*cycles })
	testkit.Eventually(t, "retention erases all that ended", func() bool {
		return strings.Count(p.Call(http.MethodGet, "/v1/waits", "").Body+p.Call(http.MethodGet, "/v1/runs", "").Body, `"id"`) == 1
	})
	stopWatching()

	file := fileSize(p.DataDir, store.FileName)
	t.Logf("%.0f MiB of payloads: the log peaked at %.1f MiB; the file was %.1f MiB halfway, and %.1f MiB at the end",
		mebibytes(3*cycles*payloadBytes), mebibytes(peakWAL), mebibytes(fileAtHalf.Load()), mebibytes(file))
	if peakWAL > maxWAL || file > maxFile {
		t.Errorf("the most allowed is %.0f MiB of log and %.0f MiB of file", mebibytes(maxWAL), mebibytes(maxFile))
	}
}
