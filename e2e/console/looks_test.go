package console_test

import (
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/browser"
)

// look checks that the page fits at each width. It audits the two looks that
// between them have both widths and both themes, since an audit is slow.
func (b *tab) look(name string, phrases ...string) {
	b.t.Helper()
	b.says(phrases...)
	browser.EachLook(b.ctx, b.t, "console-"+name, func() {
		if b.text(`innerWidth < 600 === matchMedia("(prefers-color-scheme: dark)").matches`) == "true" {
			browser.Audit(b.ctx, b.t)
		}
	})
}

func TestTheFirstPagesAreAccessibleAndFit(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	b := newTab(t, s.URL)
	b.open("")
	b.fill("key", "not-the-key")
	b.follow("Sign in")
	b.look("sign-in", "not one of this server's keys")
	b.fill("key", s.Key)
	b.follow("Sign in")
	b.look("empty", "Park your first wait", `tarry wait --approve "Ship it?"`)

	b.follow("Ask for an approval")
	b.fill("approval.title", "Ship it?", "timeout", "3 months")
	b.follow("Park the wait")
	b.look("new-wait", "Please check: Timeout")
	b.open("new-flow")
	b.look("editor", "approve", "settle")
	b.fill("source", strings.NewReplacer("1d", "1 month", "duration", "durration").Replace(b.text("source.value")))
	b.follow("Check")
	b.look("editor-errors", "Line 6", "Line 14")
	b.open("waits/wait_0")
	b.look("not-found", "There is no wait")

	long := strings.Repeat("W", 400)
	w := s.Create(`{"callbacks": [%q, "b"], "labels": {%[1]q: %[1]q}, "idempotencyKey": %[1]q, "data": %[1]q, "approval": {"title": "<img src=x onerror=alert(1)> %[1]s", "text": %[1]q}}`, long)
	for name, path := range map[string]string{"long-overview": "", "long-list": "waits", "long-wait": "waits/" + w.ID} {
		b.open(path)
		b.look(name, "<img src=x")
	}
}

func TestThePagesOfABusyDayAreAccessibleAndFit(t *testing.T) {
	t.Parallel()
	d := seedDay(t)
	b := signedIn(t, d.Server)
	b.look("overview", "1 result could not be delivered", "keeps failing", "A run of rollout failed", "Waiting on legal, security", "cart-reminder-5521")
	for _, page := range []struct{ name, path, phrase string }{
		{"waits", "waits?label=team%3Dplatform", "tomas, idris"},
		{"waits-waiting", "waits?status=waiting", "and 42 more"},
		{"wait", "waits/" + d.approval.ID, "The migration is safe"},
		{"wait-crowd", "waits/" + d.crowd.ID + "?name=frame-07", "1–50 of 76"},
		{"wait-given-up", "waits/" + d.givenUp.ID, "has stopped trying"},
		{"answer", "waits/" + d.approval.ID + "/answers/0", "content-type"},
		{"cancel", "waits/" + d.timer.ID + "/cancel", "cannot be undone"},
		{"runs", "runs", "checks (rejected)"},
		{"run", "runs/" + d.parked.ID, "Waiting on jonas, mei"},
		{"run-loop", "runs/" + d.looping.ID, "1 of 4 done"},
		{"run-failed", "runs/" + d.failed.ID, "403"},
		{"run-stopped", "runs/" + d.stopped.ID, "Stopped by the rejected handler"},
		{"flows", "flows", "Release to each region"},
		{"flow", "flows/pay-invoice?step=pay", "(hidden)"},
	} {
		testkit.Same(t, b.open(page.path), 200)
		b.look(page.name, page.phrase)
	}
	b.open("flows/rollout/try?step=deploy")
	b.fill("input", `{"version": "2.15.0", "risky": true, "regions": ["eu-west", "us-east"]}`)
	b.follow("Dry run")
	b.look("dry-run", `Completed as far as the step "deploy"`)
}
