package body

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarry/tarry/internal/problem"
)

// link is a connection that delivers a burst of bytes after each gap.
type link struct {
	http.ResponseWriter
	deadline time.Time
	burst    int
	gap      time.Duration
}

func (l *link) SetReadDeadline(deadline time.Time) error {
	l.deadline = deadline
	return nil
}

func (l *link) Read(into []byte) (int, error) {
	if l.gap > time.Until(l.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	<-time.After(l.gap)
	return min(len(into), l.burst), nil
}

func TestPace(t *testing.T) {
	for name, c := range map[string]struct {
		burst   int
		gap     time.Duration
		tooSlow bool
	}{
		"a dial-up modem":    {5 << 10, time.Second, false},
		"a link that pauses": {MaxBytes, 8 * time.Second, false},
		"a trickle":          {1, time.Second, true},
		"silence":            {MaxBytes, time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &link{ResponseWriter: httptest.NewRecorder(), burst: c.burst, gap: c.gap}
				r := httptest.NewRequest(http.MethodPost, "/", w)
				r.ContentLength = MaxBytes
				raw, release, err := NewBudget().Read(w, r, MaxBytes)
				defer release()
				if problem.Is(err, http.StatusRequestTimeout) != c.tooSlow {
					t.Fatalf("got %v", err)
				}
				if !c.tooSlow && (len(raw) != MaxBytes || !w.deadline.IsZero()) {
					t.Errorf("got %d bytes, and the deadline %v was left", len(raw), w.deadline)
				}
			})
		})
	}
}

func TestCommonRequestsAllocateOnlyTheirBytes(t *testing.T) {
	budget, w := NewBudget(), &link{ResponseWriter: httptest.NewRecorder()}
	for size, want := range map[int]float64{0: 0, 200: 1} {
		sent := noise(size)
		source := bytes.NewReader(sent)
		r := httptest.NewRequest(http.MethodPost, "/", source)
		got := testing.AllocsPerRun(100, func() {
			source.Reset(sent)
			raw, release, err := budget.Read(w, r, MaxBytes)
			if err != nil || cap(raw) != size {
				t.Fatalf("got room for %d bytes, %v", cap(raw), err)
			}
			release()
		})
		if got != want {
			t.Errorf("%d bytes took %v allocations, want %v", size, got, want)
		}
	}
}
