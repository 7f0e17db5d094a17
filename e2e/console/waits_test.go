package console_test

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/browser"
)

func TestAWaitsWholeLifeWithoutJavaScript(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t, testkit.StillClock), testkit.NewReceiver(t)
	b := signedIn(t, s).withoutJavaScript()
	b.open("")
	b.follow("New wait")
	b.fill("approval.title", "Ship it?", "callbacks", "alice\nbob", "timeout", "1h", "resume.url", receiver.URL)
	b.follow("Park the wait")
	b.says("The wait is parked", "When both say yes", "alice, bob")
	id := path.Base(b.text("location.pathname"))

	b.follow("Copy URL of alice")
	s.Answer(b.part(".secret"), `{"decision": "approved", "comment": "Go ahead."}`).Is(200)
	b.follow("Go back")
	b.partSays("#party-0", "Said yes", "Go ahead.")

	b.follow("Extend")
	b.fill("timeout", "3d")
	b.follow("Move the deadline")
	b.partSays("#gist", "in 3d")
	b.follow("Cancel")
	b.fill("reason", "Postponed.")
	b.follow("Cancel the wait")
	b.says("Cancelled: Postponed.")
	receiver.Next()
	b.follow("Redeliver")
	b.follow("Send it again")
	testkit.Eventually(t, "the result is delivered again", func() bool { return s.Get(id).Resume.Status == tarry.ResumeDelivered })
	b.follow("Clear")
	b.follow("Erase the wait")
	b.says("The wait is erased", "There are no waits yet")
	s.Call("GET", "/v1/waits/"+id, "").Is(404)
}

func TestAWaitUpdatesInPlaceAndCopiesAURLUnseen(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	w := s.Create(`{"callbacks": %s}`, names(30, "party-%d"))
	s.Answer(w.CallbackURLs["party-0"], `{"first": true}`).Is(200)
	b := signedIn(t, s)
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
	})
	testkit.Same(t, err, nil)
	b.open("waits/" + w.ID)
	b.do(chromedp.Click(chromedp.CSS("#party-0 summary")))
	b.do(b.click("Copy URL of party-25"))
	b.until(fmt.Sprintf(`navigator.clipboard.readText().then(text => text === %q)`, w.CallbackURLs["party-25"]))
	testkit.Same(t, strings.Contains(b.text("document.documentElement.outerHTML"), "/c/"), false)

	scrolled := b.text("scrollY")
	s.Answer(w.CallbackURLs["party-29"], `{}`).Is(200)
	b.comesToSay("#timeline", "party-29 answered")
	b.partSays("#gist", "2 of 30")
	b.partSays("#party-0", `"first": true`)
	testkit.Same(t, []string{b.text(`document.activeElement.closest("li").id`), b.text("scrollY")}, []string{"party-25", scrolled})
}

func TestListsAreFilteredPagedAndCancelledInBulk(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	for i := range 55 {
		s.Create(`{"idempotencyKey": "job-%d", "labels": {"batch": "%d"}}`, i, i/52)
	}
	b := signedIn(t, s)
	rows := func() int { return browser.Eval[int](b.ctx, t, `document.querySelectorAll("tbody tr").length`) }
	b.follow("All waiting")
	b.follow("Older")
	testkit.Same(t, rows(), 5)
	b.fill("label", "batch=1")
	b.follow("Filter")
	testkit.Same(t, rows(), 3)

	b.do(chromedp.Click(chromedp.CSS("[data-tick-all]")))
	s.Create(`{"idempotencyKey": "latecomer", "labels": {"batch": "1"}}`)
	// Each round of the refresh ends by setting the timer for the next.
	b.text(`(original => { window.rounds = 0; window.setTimeout = (f, ms) => { if (f.name === "refresh") rounds++; return original(f, ms) } })(setTimeout)`)
	b.until(`rounds >= 2`)
	testkit.Same(t, rows(), 3)
	b.do(chromedp.Click(chromedp.CSS("[data-tick-all]")))
	b.comesToSay("tbody", "latecomer")
	b.text(`document.querySelectorAll("tbody tr + tr input").forEach(box => box.click())`)
	b.follow("Cancel selected")
	b.follow("Cancel 3 waits")
	b.says("Cancelled 3.")

	b.fill("label", "batch=0")
	b.follow("Filter")
	b.follow("Cancel all with these labels")
	b.follow("Cancel them all")
	b.says("Cancelled 52.")
	b.follow("Waiting")
	testkit.Same(t, rows(), 1)
	b.partSays("tbody", "latecomer")
}

func TestTheOverviewLeadsToWhatNeedsAttention(t *testing.T) {
	t.Parallel()
	s, receiver := testkit.NewServer(t), testkit.NewReceiver(t)
	b := signedIn(t, s)
	b.says("Park your first wait")
	receiver.Reply(410, "")
	s.Create(`{"duration": "1h", "idempotencyKey": "reminder", "resume": {"url": %q}}`, receiver.URL)
	b.comesToSay("#due", "reminder")
	s.Advance(time.Hour)
	b.comesToSay("#concerns", "1 result could not be delivered")
	b.partSays("#concerns", "clock is 1h ahead")
	b.partSays("#endings", "Complete 1")
	b.follow("1 result could not")
	b.follow("reminder")
	b.partSays("#timeline", "given up after 1 attempt", "HTTP 410")

	s.Stop()
	b.comesToSay(".notices", "may be out of date")
	s.Start()
	b.until(`stale.hidden`)
}

func TestAWaitOfTenThousandAndAHugeAnswerStayUsable(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	crowd, w := s.Create(`{"callbacks": %s}`, names(10_000, "party-%05d")), s.Create(`{}`)
	s.Answer(w.CallbackURL, fmt.Sprintf(`"%s"`, strings.Repeat("x", body.MaxBytes-2))).Is(200)
	b := signedIn(t, s)
	b.open("waits/" + crowd.ID)
	b.follow("Next")
	b.says("51–100 of 10,000")
	b.load(chromedp.SendKeys(chromedp.CSS("[name=name]"), "09876\r"))
	testkit.Same(t, b.part(".parties"), "Pending party-09876 Copy URL of party-09876")

	b.open("waits/" + w.ID)
	b.follow("Open the answer (16.0 MiB)")
	b.says("The start of 16.0 MiB", "Download")
}
