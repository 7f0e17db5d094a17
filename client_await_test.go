package tarry_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

func TestAwaitOutlastsARestart(t *testing.T) {
	_, server := newClient(t)
	client := tarry.NewClient(server.URL, server.Key, tarry.WithRetryFor(0))
	created := must(client.CreateWait(t.Context(), tarry.WaitRequest{
		Callbacks: tarry.Names("alice", "bob"), Timeout: "1h", Data: json.RawMessage(`[1]`),
	}))

	// Each step is taken when AwaitWait has reported the one before.
	outages := 0
	wait := must(client.AwaitWait(t.Context(), created.ID, tarry.OnProgress(func(wait *tarry.Wait, outage error) {
		switch {
		case outage != nil:
			if outages++; outages == 3 {
				server.Start()
				must(tarry.Answer(t.Context(), created.CallbackURLs["alice"], "yes"))
			}
		case wait.Received == 0:
			server.Stop()
		default:
			server.Advance(2 * time.Hour)
		}
	})))
	equal(t, "status", wait.Status, tarry.StatusTimeout)
	equal(t, "alice's answer", string(wait.Calls["alice"].Body), `"yes"`)
	equal(t, "data", string(wait.Data), `[1]`)
}

func TestAwaitWithoutAHookReturnsTheWholeWait(t *testing.T) {
	client, proxy, _ := newProxiedClient(t, tarry.WithRetryFor(0))
	created := must(client.CreateWait(t.Context(), tarry.WaitRequest{}))
	answerAtOnce := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.URL.RawQuery = ""
		server.ServeHTTP(w, r)
	}
	endTheWait := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		must(tarry.Answer(t.Context(), created.CallbackURL, 7))
		server.ServeHTTP(w, r)
	}
	// Once the server has been seen, even a proxy's 404 is only an outage.
	proxy.Spoil(http.MethodGet, "", answerAtOnce, testproxy.Page(http.StatusNotFound), endTheWait, testproxy.CutAnswer, testproxy.Page(http.StatusBadGateway))
	equal(t, "answer", string(must(client.AwaitWait(t.Context(), created.ID)).Calls["default"].Body), "7")
}

func TestAwaitGivesUpOnAVerdict(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	created := must(client.CreateWait(t.Context(), tarry.WaitRequest{}))

	_, err := client.AwaitWait(t.Context(), "wait_unknown")
	wantProblem(t, err, http.StatusNotFound)
	_, err = tarry.NewClient(server.URL, "not-the-right-key").AwaitWait(t.Context(), created.ID)
	wantProblem(t, err, http.StatusUnauthorized)

	otherJSON := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"ok": true}`))
	}
	for _, fault := range []testproxy.Fault{testproxy.Page(http.StatusNotFound), otherJSON} {
		proxy.Spoil(http.MethodGet, "", fault)
		_, err = client.AwaitWait(t.Context(), created.ID)
		wantErrorWith(t, err, "not a reply of Tarry's")
	}
}

func TestAwaitEndsWithItsContextAndLeavesTheWait(t *testing.T) {
	client, _ := newClient(t)
	created := must(client.CreateWait(t.Context(), tarry.WaitRequest{}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := client.AwaitWait(ctx, created.ID, tarry.OnProgress(func(*tarry.Wait, error) { cancel() }))
	equal(t, "is the context's error", errors.Is(err, context.Canceled), true)
	equal(t, "status", must(client.GetWait(t.Context(), created.ID)).Status, tarry.StatusWaiting)
}
