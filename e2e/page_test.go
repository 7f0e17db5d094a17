package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/browser"
)

const invoice = `{"callbacks": ["alice", "bob", "cy"], "quorum": 2, "timeout": "3d", "timezone": "Europe/Berlin", "reveal": %t, "approval": {
	"title": "Pay invoice 1042?", "text": "Paper and toner for the second floor.\nTotal: €1,250.50, due on 1 March.", "fields": [
	{"name": "amount", "label": "Amount to pay", "type": "number", "default": 1250.50, "required": true},
	{"name": "account", "type": "select", "options": ["Office supplies", "IT & equipment"]},
	{"name": "reference", "label": "Order number", "required": true},
	{"name": "message", "label": "Message to the supplier", "type": "textarea", "default": "\nThank you.\nPayment follows this week."},
	{"name": "checked", "label": "I have checked the delivery", "type": "checkbox"}]}}`

// behindProxy serves under a path prefix, through a proxy that strips it and changes Host.
func behindProxy(t *testing.T) *testkit.Server {
	address := testkit.FreeAddress(t)
	proxy := httptest.NewServer(http.StripPrefix("/tools/tarry", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
	}}))
	t.Cleanup(proxy.Close)
	return testkit.NewServer(t, func(c *server.Config) { c.Listen, c.PublicURL = address, proxy.URL+"/tools/tarry" })
}

func pageSays(ctx context.Context, t *testing.T, phrases ...string) {
	t.Helper()
	text := browser.Eval[string](ctx, t, "document.body.innerText")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("the page lacks %q:\n%s", phrase, text)
		}
	}
}

func TestApprovingByKeyboardWithoutJavaScriptBehindAProxy(t *testing.T) {
	s, ctx := behindProxy(t), browser.New(t)
	_, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	testkit.Same(t, err, nil)
	w := s.Create(invoice, false)
	testkit.Same(t, browser.Load(ctx, t, chromedp.Navigate(w.CallbackURLs["alice"])), 200)
	testkit.Same(t, browser.Eval[string](ctx, t, `getComputedStyle(document.querySelector(".actions")).display`), "grid") // the policy let the style in

	// A blank passes the browser's own check, and fails the server's. Enter must not decide.
	browser.Do(ctx, t, chromedp.KeyEvent("\t\tI\t "+kb.Enter+"\t\t \tLooks <right>\t"))
	testkit.Same(t, browser.Load(ctx, t, chromedp.KeyEvent(kb.Enter)), 422)
	pageSays(ctx, t, "has not been saved", "Order number is required to approve")
	testkit.Same(t, s.Get(w.ID).Received, 0)

	browser.Do(ctx, t, chromedp.SendKeys(chromedp.CSS("[name=reference]"), kb.Delete+"PO-7"+kb.Enter))
	testkit.Same(t, browser.Load(ctx, t, chromedp.Click(chromedp.CSS(".approve"))), 200)
	pageSays(ctx, t, "You approved", "1 of 3 have answered")
	testkit.Same(t, string(s.Get(w.ID).Calls["alice"].Body),
		`{"decision":"approved","comment":"Looks <right>","amount":1250.50,"account":"IT & equipment","reference":"PO-7","message":"\nThank you.\nPayment follows this week.","checked":true}`)
	testkit.Same(t, browser.Load(ctx, t, chromedp.Reload()), 200)

	browser.Load(ctx, t, chromedp.Navigate(w.CallbackURLs["bob"]))
	testkit.Same(t, browser.Load(ctx, t, chromedp.Click(chromedp.CSS(".reject"))), 200) // required binds only a yes
	pageSays(ctx, t, "You rejected")
	got := s.Get(w.ID)
	testkit.Same(t, []any{got.Status, got.Received, *got.Approved}, []any{tarry.StatusWaiting, 2, 1})
}

func TestEveryStateOfThePageIsAccessibleAndFits(t *testing.T) {
	s, ctx := testkit.NewServer(t), browser.New(t)
	look := func(state string, phrases ...string) {
		t.Helper()
		pageSays(ctx, t, phrases...)
		browser.EachLook(ctx, t, "approval-"+state, func() { browser.Audit(ctx, t) })
	}
	open := func(link string) { browser.Load(ctx, t, chromedp.Navigate(link)) }

	simple := s.Create(`{"timeout": "1h", "approval": {"title": "Deploy v2 to production?"}}`)
	open(simple.CallbackURL)
	look("simple", "Deploy v2 to production?", "minutes left")

	w := s.Create(invoice, true)
	s.Answer(w.CallbackURLs["bob"], `{"decision": "rejected", "comment": "The order was for less."}`).Is(200)
	open(w.CallbackURLs["alice"])
	look("form", "for alice", "The order was for less.", "Waiting")
	browser.Do(ctx, t, chromedp.SendKeys(chromedp.CSS("[name=reference]"), " "))
	browser.Load(ctx, t, chromedp.Click(chromedp.CSS(".approve")))
	look("invalid", "is required to approve")
	browser.Do(ctx, t, chromedp.SendKeys(chromedp.CSS("[name=reference]"), kb.Delete+"PO-7"))
	browser.Load(ctx, t, chromedp.Click(chromedp.CSS(".approve")))
	look("approved", "You approved", "PO-7")
	open(w.CallbackURLs["bob"])
	look("rejected", "You rejected")

	long := strings.Repeat("W", 300)
	open(s.Create(`{"callbacks": [%q], "approval": {"title": "<img src=x onerror=alert(1)> %[1]s", "text": %[1]q, "fields": [{"name": %[1]q, "type": "select", "options": [%[1]q]}]}}`, long).CallbackURL)
	look("long", "<img src=x")

	s.Call("POST", "/v1/waits/"+w.ID+"/cancel", "").Is(200)
	open(w.CallbackURLs["cy"])
	look("cancelled", "was cancelled")
	s.Advance(time.Hour)
	open(simple.CallbackURL)
	look("expired", "has expired")
	open(simple.CallbackURL[:len(simple.CallbackURL)-1])
	look("unknown", "does not work")
}

func TestTheMailLeadsToThePage(t *testing.T) {
	relay, ctx := testkit.NewMailServer(t, nil), browser.New(t)
	s := testkit.NewServer(t, func(c *server.Config) { c.SMTP, c.MailFrom = relay.URL("smtp"), "tarry@example.com" })
	s.Create(`{"callbacks": [{"name": "alice", "email": "alice@example.com"}], "approval": {"title": "Pay invoice 1042?", "text": "Paper and toner.\nTotal: €1,250.50."}}`)
	mailbox := testkit.NewReceiver(t)
	mailbox.Reply(200, relay.Await(t, 1)[0].HTML, "Content-Type", "text/html")
	browser.Load(ctx, t, chromedp.Navigate(mailbox.URL))
	browser.EachLook(ctx, t, "mail", func() { pageSays(ctx, t, "Please answer by") })
	browser.Load(ctx, t, chromedp.Click(chromedp.CSS("a")))
	pageSays(ctx, t, "Approval request for alice")
}
