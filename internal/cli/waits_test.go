package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

func TestList(t *testing.T) {
	b := newBench(t)
	contains(t, succeed(t, "waits", "list").stderr.String(), "No waits found.")
	equal(t, "empty JSON", succeed(t, "waits", "list", "--all", "--json").stdout.String(), "{\n  \"items\": []\n}\n")

	timer := b.park(tarry.WaitRequest{Duration: "1h", IdempotencyKey: "nap"})
	approval := b.park(tarry.WaitRequest{
		Callbacks: tarry.Names("a", "b"), Timeout: "never", Approval: &tarry.Approval{Title: "Deploy?"}, Labels: map[string]string{"to": "eu,us"},
	})
	contains(t, succeed(t, "waits", "list").stdout.String(), "STATUS", timer.ID, "0/2", "never", "Deploy?  to=eu,us")

	listed := func(args ...string) (ids string) {
		for _, wait := range printed[tarry.WaitPage](succeed(t, append([]string{"waits", "list", "--json"}, args...)...)).Items {
			ids += wait.ID
		}
		return ids
	}
	equal(t, "all", listed("--all"), approval.ID+timer.ID)
	equal(t, "by label", listed("--label", "to=eu,us"), approval.ID)
	equal(t, "by key", listed("--key", "nap"), timer.ID)
	equal(t, "by status", listed("--status", "complete"), "")
	equal(t, "undelivered", listed("--undelivered"), "")
	next := strings.Fields(succeed(t, "waits", "list", "--limit", "1").says(`--cursor \S+`))
	equal(t, "second page", listed(next...), timer.ID)
	fail(t, "--limit must be from 1 to 1000", "waits", "list", "--limit", "0")
}

func TestShowHistoryAndURLs(t *testing.T) {
	b := newBench(t)
	wait := b.park(tarry.WaitRequest{Callbacks: tarry.Names("alice", "bob"), Data: json.RawMessage(`{"n":1.0}`)})
	b.decide(wait.ID, "alice", "approved")

	shown := succeed(t, "waits", "show", wait.ID).stdout.String()
	contains(t, shown, "1 of 2 answered", "Pending  bob", `{"n":1.0}`, `{"decision":"approved"}`)
	lacks(t, shown, "/c/")
	equal(t, "received", printed[tarry.Wait](succeed(t, "waits", "show", wait.ID, "--json")).Received, 1)

	contains(t, succeed(t, "waits", "history", wait.ID).stdout.String(), "parked", "call", "alice")
	equal(t, "events", len(printed[tarry.History](succeed(t, "waits", "history", wait.ID, "--json")).Items), 2)

	bob := wait.CallbackURLs["bob"]
	contains(t, succeed(t, "waits", "urls", wait.ID).stdout.String(), "bob    "+bob)
	equal(t, "one URL", succeed(t, "waits", "urls", wait.ID, "--for", "bob").stdout.String(), bob+"\n")
	equal(t, "URL in JSON", printed[tarry.URLs](succeed(t, "waits", "urls", "--json", wait.ID)).CallbackURLs["bob"], bob)
	fail(t, "it has alice, bob", "waits", "urls", wait.ID, "--for", "cy")
	fail(t, "is a timer", "waits", "urls", b.park(tarry.WaitRequest{Duration: "1h"}).ID)
	fail(t, "expected one argument", "waits", "show")
	fail(t, "an argument is empty", "waits", "show", "")
}

func TestExtendUsesTheWaitsOwnMode(t *testing.T) {
	b := newBench(t)
	soon, later := time.Now().Add(time.Hour).Format(time.RFC3339), time.Now().Add(72*time.Hour).Format(time.RFC3339)
	for _, test := range []struct {
		request tarry.WaitRequest
		args    []string
	}{
		{tarry.WaitRequest{Timeout: "1h"}, []string{"3d"}},
		{tarry.WaitRequest{Timeout: "1h"}, []string{"--timeout", later}},
		{tarry.WaitRequest{Duration: "1h"}, []string{"3d"}},
		{tarry.WaitRequest{Until: soon}, []string{later}},
	} {
		moved := printed[tarry.Wait](succeed(t, append([]string{"waits", "extend", "--json", b.park(test.request).ID}, test.args...)...))
		equal(t, "days left", moved.DueAt.Sub(moved.ParkedAt.Time).Round(day), 3*day)
	}
	id := b.waits()[0].ID
	fail(t, "one new deadline", "waits", "extend", id)
	fail(t, "one new deadline", "waits", "extend", id, "1h", "--timeout", "2h")
}

func TestCancel(t *testing.T) {
	b := newBench(t)
	first, second := b.park(tarry.WaitRequest{}), b.park(tarry.WaitRequest{})
	several := start(t, "waits", "cancel", first.ID, "wait_unknown", second.ID, "--reason", "stale").exits(1)
	contains(t, several.stdout.String(), first.ID, second.ID)
	contains(t, several.stderr.String(), "wait_unknown")
	equal(t, "reason", b.waits()[0].Reason, "stale")

	for _, branch := range []string{"main", "main", "next"} {
		b.park(tarry.WaitRequest{Labels: map[string]string{"branch": branch}})
	}
	equal(t, "by label", succeed(t, "waits", "cancel", "--label", "branch=main").stdout.String(), "Cancelled 2 waits.\n")
	fail(t, "either ids or --label", "waits", "cancel")
	fail(t, "either ids or --label", "waits", "cancel", first.ID, "--label", "branch=next")
}

func TestClear(t *testing.T) {
	b := newBench(t)
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer busy.Close()
	owed := b.park(tarry.WaitRequest{Resume: &tarry.Target{URL: busy.URL}})
	b.decide(owed.ID, "default", "approved")
	fail(t, "--force", "waits", "clear", owed.ID)
	equal(t, "last state", printed[tarry.Wait](succeed(t, "waits", "clear", owed.ID, "--force", "--json")).Status, tarry.StatusComplete)

	b.proxy().Spoil(http.MethodDelete, "", testproxy.LoseAnswer)
	contains(t, succeed(t, "waits", "clear", b.park(tarry.WaitRequest{}).ID).stdout.String(), "Cleared")
	equal(t, "waits", len(b.waits()), 0)
}

func TestRedeliverAndSigningSecret(t *testing.T) {
	newBench(t)
	receiver := testkit.NewReceiver(t)
	id := succeed(t, "wait", "--duration", "1ms", "--resume", receiver.URL).waitID()
	receiver.Next()
	succeed(t, "waits", "redeliver", id)
	again := receiver.Next()
	secret := succeed(t, "signing-secret").stdout.String()
	equal(t, "delivered", must(tarry.VerifyDelivery(secret, again.Header, again.Body)).ID, id)
}

func TestUsersTextStaysText(t *testing.T) {
	b := newBench(t)
	const hostile = "x\x1b]0;title\a\u009b2J\u202e\u2028"
	wait := b.park(tarry.WaitRequest{
		Callbacks: tarry.Names("a\u202eb", "c\u202e"), Approval: &tarry.Approval{Title: "go\u202e"}, Labels: map[string]string{"k": "\u2066v"},
	})
	must(tarry.Answer(t.Context(), wait.CallbackURLs["c\u202e"], map[string]string{"decision": "approved", "comment": hostile}))
	must(b.client.CancelWait(t.Context(), wait.ID, hostile+"\nforged line"))

	for _, args := range [][]string{{"list"}, {"show", wait.ID}, {"show", wait.ID, "--json"}, {"history", wait.ID}, {"urls", wait.ID}, {"attach", wait.ID}, {"show", hostile}} {
		p := surroundings{terminal: true}.start(t, append([]string{"waits"}, args...)...)
		<-p.done
		shown := p.stdout.String() + p.stderr.String()
		contains(t, shown, `\u20`)
		lacks(t, shown, "\x1b]", "\a", "\u009b", "\u202e", "\u2066", "\u2028", "\nforged")
	}
	asJSON := surroundings{terminal: true}.start(t, "waits", "show", "--json", wait.ID).exits(0)
	contains(t, printed[tarry.Wait](asJSON).Reason, hostile)
}
