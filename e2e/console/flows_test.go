package console_test

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func TestAFlowIsWrittenTriedAndStarted(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, testkit.StillClock)
	b := signedIn(t, s)
	b.follow("Write a flow")
	file := b.text("source.value")
	b.fill("source", strings.Replace(file, "10m", "10", 1))
	testkit.Same(t, b.follow("Save"), 422)
	b.partSays("#errors", "Line 14, column 17")
	testkit.Same(t, b.part("#gutter .faulty"), "14")
	b.do(chromedp.KeyEvent(kb.End + "m")) // the caret is at the error
	testkit.Same(t, b.text("source.value"), file)
	b.follow("Save")
	b.follow("Edit")
	b.fill("source", strings.Replace(file, "10m", `"{{ trigger.payload.pause }}"`, 1))
	b.follow("Save")
	b.partSays("#versions", "Version 2", "Version 1")

	b.do(b.click("wait step settle"))
	b.comesToSay("#step", "{{ trigger.payload.pause }}")
	b.follow("Test this step")
	b.fill("input", `{"pause": "soon"}`)
	b.follow("Dry run")
	b.partSays("#step", "settle", "Error", "soon")
	b.fill("input", `{"pause": "2h"}`)
	b.follow("Dry run")
	b.partSays("#result", `Completed as far as the step "settle"`, "in 2h")
	b.follow("wait step approve")
	b.partSays("#step", "Ship it?")
	b.fill("simulate.approve", "rejected", "step", "")
	b.follow("Dry run")
	b.partSays("#result", "Stopped by the rejected handler")
	testkit.Same(t, len(testkit.Decode[tarry.WaitPage](s.Call("GET", "/v1/waits", "")).Items), 0)

	b.follow("Start a live run")
	b.follow("Start the run")
	id := path.Base(b.text("location.pathname"))
	s.Answer(s.AwaitStep(id, "approve").CallbackURL, `{"decision": "approved"}`).Is(200)
	b.comesToSay(".node[aria-current]", "Due in 2h")
	b.follow("Timer of 2h")
	b.follow("ship-it")
	b.follow("Cancel")
	b.follow("Cancel the run")
	testkit.Same(t, s.GetRun(id).Status, tarry.RunCancelled)
}

func TestAFailedRunIsExploredAndRetried(t *testing.T) {
	t.Parallel()
	for name, scripted := range map[string]bool{"with JavaScript": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			s, receiver := testkit.NewServer(t), testkit.NewReceiver(t)
			receiver.Handle(func(w http.ResponseWriter, _ *http.Request, got testkit.Received) {
				if strings.Contains(string(got.Body), "third") {
					w.WriteHeader(http.StatusForbidden)
				}
			})
			s.PutFlow("send", `steps: [{id: all, each: {in: "{{ $json }}", steps: [{id: post, http: {url: %q, body: {item: "{{ $item }}"}}}]}}]`, receiver.URL)
			run := s.AwaitRun(s.StartRun("send", `["first", "second", "third"]`).ID)
			b := signedIn(t, s)
			choose := func(name, thenShown string) {
				t.Helper()
				b.text(b.control(name) + ".focus()")
				if scripted {
					b.do(chromedp.KeyEvent(kb.Enter))
					b.comesToSay("#step", thenShown)
					testkit.Same(t, b.text("document.activeElement === "+b.control(name)), "true")
				} else {
					b.load(chromedp.KeyEvent(kb.Enter))
					b.partSays("#step", thenShown)
				}
			}
			if !scripted {
				b.withoutJavaScript()
			}
			b.open("runs?status=failed&flow=send")
			b.follow("send")
			b.partSays("#step", "all/2/post", "403", `"third"`)
			choose("Previous item", "2 of 3 done")
			choose("http step post", `Input 8 bytes Download "second"`)
			b.fill("item", "1")
			b.load(chromedp.SendKeys(chromedp.CSS("[name=item]"), kb.Enter))
			choose("http step post", "all/0/post")

			receiver.Reply(http.StatusOK, "")
			b.follow("Retry")
			b.follow("Retry the run")
			testkit.Same(t, s.AwaitRun(run.ID).Status, tarry.RunComplete)
			testkit.Same(t, len(receiver.All()), 4)
		})
	}
}
