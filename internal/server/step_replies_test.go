package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/testkit"
)

func TestALargeReplyDoesNotRenewItsStepsTimeout(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t), testkit.NewReceiver(t)
	// Each pause is within the timeout, and together they are twice as long.
	receiver.Handle(func(w http.ResponseWriter, r *http.Request, _ testkit.Received) {
		for _, size := range []int{200 << 10, 1 << 20, 4 << 20, 1} {
			select {
			case <-time.After(time.Second):
			case <-r.Context().Done():
				return
			}
			_, _ = io.WriteString(w, strings.Repeat("x", size))
			_ = http.NewResponseController(w).Flush()
		}
	})
	s.PutFlow("slow", `steps: [{id: ask, http: {url: %q, body: 1, timeout: 2s}}, {id: out, set: 1}]`, receiver.URL)
	fails(t, s.AwaitRun(s.StartRun("slow", `null`).ID), "did not answer in time")
}
