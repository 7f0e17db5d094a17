package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

func TestExitCodeFollowsTheEnding(t *testing.T) {
	for status, test := range map[tarry.Status]struct {
		end  func(b *bench, id string)
		code int
	}{
		tarry.StatusComplete:  {func(b *bench, id string) { b.decide(id, "alice", "approved") }, 0},
		tarry.StatusTimeout:   {func(b *bench, _ string) { b.Advance(2 * time.Hour) }, 2},
		tarry.StatusRejected:  {func(b *bench, id string) { b.decide(id, "alice", "rejected") }, 3},
		tarry.StatusCancelled: {func(b *bench, id string) { succeed(b.t, "waits", "cancel", id) }, 4},
	} {
		t.Run(string(status), func(t *testing.T) {
			b := newBench(t)
			wait := start(t, "wait", "--for", "alice", "--approve", "Deploy?", "--timeout", "1h")
			attach := start(t, "waits", "attach", wait.waitID())
			test.end(b, attach.waitID())

			equal(t, "status", printed[tarry.Wait](wait.exits(test.code)).Status, status)
			equal(t, "output of attach", attach.exits(test.code).stdout.String(), wait.stdout.String())
			lacks(t, wait.stdout.String()+wait.stderr.String(), "/c/", "\x1b", "\r")
		})
	}
}

func TestRefusedNotificationExits4(t *testing.T) {
	newBench(t)
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	equal(t, "status", printed[tarry.Wait](start(t, "wait", "--notify", refusing.URL).exits(4)).Status, tarry.StatusFailed)
}

func TestProgressOffATerminalIsOnlyNews(t *testing.T) {
	b := newBench(t)
	wait := start(t, "wait", "--for", "alice, bob", "--for", "cy", "--quorum", "2", "--approve", "Deploy?")
	id := wait.waitID()
	b.decide(id, "bob", "approved")
	wait.says("Heard from bob: 1 of 3 answered, 1 yes, 2 needed.")
	succeed(t, "waits", "extend", id, "never")
	wait.says("The deadline is now never.")
	b.Stop()
	wait.says("Lost the server")
	b.Start()
	wait.says("The server is back.")
	b.decide(id, "cy", "approved")

	equal(t, "calls", len(printed[tarry.Wait](wait.exits(0)).Calls), 2)
	equal(t, "lines of "+wait.stderr.String(), strings.Count(wait.stderr.String(), "\n"), 7)
}

func TestWhoSeesTheURLs(t *testing.T) {
	const hint = "Get them with: tarry waits urls wait_"
	receiver := testkit.NewReceiver(t)
	var crowd []string
	for i := range urlsOnAScreen + 2 {
		crowd = append(crowd, fmt.Sprint("party", i))
	}
	for name, test := range map[string]struct {
		terminal bool
		args     []string
		want     string
		urls     int
	}{
		"a log":                {false, nil, hint, 0},
		"a log, with notify":   {false, []string{"--notify", receiver.URL}, "is waiting", 0},
		"a log, when asked":    {false, []string{"--show-urls"}, "curl -d '{}' http://", 1},
		"a terminal":           {true, []string{"--for", "alice,bob", "--shared-url"}, "  bob       curl -d '{}' http://", 3},
		"an approval":          {true, []string{"--for", "alice", "--approve", "Go?"}, "  alice  http://", 1},
		"a terminal, told not": {true, []string{"--show-urls=false"}, hint, 0},
		"a crowd":              {true, []string{"--for", strings.Join(crowd, ",")}, "and 2 more: tarry waits urls", urlsOnAScreen},
	} {
		t.Run(name, func(t *testing.T) {
			newBench(t)
			wait := surroundings{terminal: test.terminal}.start(t, append([]string{"wait"}, test.args...)...)
			succeed(t, "waits", "cancel", wait.waitID())
			said := wait.exits(4).stderr.String()
			contains(t, said, test.want)
			equal(t, "URLs shown", strings.Count(said, "/c/"), test.urls)
			equal(t, "hint shown", strings.Contains(said, hint), test.want == hint)
		})
	}
}

func TestDetachAndRejoin(t *testing.T) {
	newBench(t)
	created := printed[tarry.Wait](succeed(t, "wait", "--key", "deploy-7", "--detach"))
	must(tarry.Answer(t.Context(), created.CallbackURL, "done"))

	again := succeed(t, "wait", "--key", "deploy-7", "--show-urls")
	equal(t, "answer", string(printed[tarry.Wait](again).Calls["default"].Body), `"done"`)
	lacks(t, again.stdout.String()+again.stderr.String(), "/c/")
}

func TestDryRun(t *testing.T) {
	b := newBench(t)
	wait := printed[tarry.Wait](succeed(t, "wait", "--dry-run", "--until", "2020-09-01 09:00", "--timezone", "Europe/Berlin"))
	equal(t, "due", wait.DueAt.String(), "2020-09-01T07:00:00.000Z")
	equal(t, "waits", len(b.waits()), 0)
}

func TestSignalCancelsWaitButNotAttach(t *testing.T) {
	b := newBench(t)
	wait := start(t, "wait", "--for", "alice,bob")
	attach := start(t, "waits", "attach", wait.waitID())
	b.decide(attach.waitID(), "alice", "approved")

	attach.signal()
	equal(t, "output of attach", attach.exits(1).stdout.String(), "")
	equal(t, "status after attach", b.waits()[0].Status, tarry.StatusWaiting)

	wait.signal()
	result := printed[tarry.Wait](wait.exits(4))
	equal(t, "status", result.Status, tarry.StatusCancelled)
	equal(t, "calls", len(result.Calls), 1)
}

func TestSignalWhileTheCreateIsInFlight(t *testing.T) {
	for _, args := range [][]string{{"wait"}, {"wait", "--detach"}} {
		b := newBench(t)
		stored := make(chan struct{})
		b.proxy().Spoil(http.MethodPost, "/waits", func(_ http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			close(stored)
			<-r.Context().Done()
		})
		wait := start(t, args...)
		<-stored
		wait.signal()
		wait.exits(4)
		equal(t, "waits", len(b.waits()), 1)
		equal(t, "status", b.waits()[0].Status, tarry.StatusCancelled)
	}
}

func TestSignalWhileTheServerIsAway(t *testing.T) {
	b := newBench(t)
	wait := start(t, "wait")
	wait.waitID()
	b.Stop()
	wait.says("Lost the server")
	wait.signal()
	wait.says("Cancelling")
	b.Start()
	equal(t, "status", printed[tarry.Wait](wait.exits(4)).Status, tarry.StatusCancelled)
}

func TestSignalBeforeAnythingWasSent(t *testing.T) {
	b := newBench(t)
	ctx, signal := context.WithCancel(t.Context())
	signal()
	var stderr output
	equal(t, "exit code", Run(ctx, []string{"tarry", "wait"}, nil, &output{}, &stderr), 1)
	contains(t, stderr.String(), "interrupted")
	equal(t, "waits", len(b.waits()), 0)
}

func TestCancelThatLosesReportsTheRealEnding(t *testing.T) {
	b := newBench(t)
	proxy := b.proxy()
	wait := start(t, "wait", "--approve", "Deploy?")
	id := wait.waitID()
	proxy.Spoil(http.MethodPost, "/cancel", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		b.decide(id, "default", "rejected")
		server.ServeHTTP(w, r)
	})
	wait.signal()
	equal(t, "status", printed[tarry.Wait](wait.exits(3)).Status, tarry.StatusRejected)
}

func TestCancelThatFailsSaysWhatIsLeft(t *testing.T) {
	newBench(t).proxy().Spoil(http.MethodPost, "/cancel", testproxy.Page(http.StatusForbidden))
	wait := start(t, "wait")
	id := wait.waitID()
	wait.signal()
	contains(t, wait.exits(1).stderr.String(), "may still be waiting", "tarry waits cancel "+id)
}

func TestCreateThatMayHaveLandedIsRepeated(t *testing.T) {
	b := newBench(t)
	// The Retry-After is longer than a first try lasts.
	b.proxy().Spoil(http.MethodPost, "/waits", testproxy.LoseAnswer, testproxy.Page(http.StatusServiceUnavailable, "Retry-After", "60"))
	contains(t, succeed(t, "wait", "--duration", "1ms").stderr.String(), "Lost the server", "The server is back.")
	equal(t, "waits", len(b.waits()), 1)
}

func TestClearedWaitIsNotASuccess(t *testing.T) {
	b := newBench(t)
	proxy := b.proxy()
	proxy.Spoil(http.MethodGet, "", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		must(b.client.ClearWait(t.Context(), b.waits()[0].ID))
		server.ServeHTTP(w, r)
	})
	fail(t, "it was cleared", "wait")
}

func TestNoFlagsValueOpensTheGate(t *testing.T) {
	newBench(t)
	start(t, "wait", "--for", "alice", "--approve", completionFlag).exits(exitError)
	start(t, "run", "deploy", "-input", completionFlag).exits(exitError)
	contains(t, succeed(t, "wait", "--appr", completionFlag).stdout.String(), "--approve")
}

func TestADeepAnswerDoesNotSwellTheResult(t *testing.T) {
	b := newBench(t)
	wait := b.park(tarry.WaitRequest{})
	deep := strings.Repeat("[", 900) + strings.Repeat("0,", 5000) + "0" + strings.Repeat("]", 900)
	must(tarry.Answer(t.Context(), wait.CallbackURL, json.RawMessage(deep)))

	attach := succeed(t, "waits", "attach", wait.ID)
	equal(t, "is near the answer's size", len(attach.stdout.String()) < 2*len(deep), true)
	equal(t, "has the answer", string(printed[tarry.Wait](attach).Calls["default"].Body) == deep, true)
}
