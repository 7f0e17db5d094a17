package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func (b *tab) cookiePaths() (paths []string) {
	found, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	testkit.Same(b.t, err, nil)
	for _, cookie := range found.Cookies {
		paths = append(paths, cookie.Path)
	}
	return paths
}

func TestSigningInThroughEitherKindOfProxyOrPastIt(t *testing.T) {
	t.Parallel()
	const prefix = "/tools/tarry"
	address := testkit.FreeAddress(t)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: address}) }}
	keeping, stripping := httptest.NewServer(forward), httptest.NewServer(http.StripPrefix(prefix, forward))
	t.Cleanup(keeping.Close)
	t.Cleanup(stripping.Close)
	s := testkit.NewServer(t, func(c *server.Config) { c.Listen, c.PublicURL = address, keeping.URL+prefix })

	b := newTab(t, "")
	for base, cookiePath := range map[string]string{keeping.URL + prefix: prefix, stripping.URL + prefix: prefix, s.URL: "/"} {
		w := s.Create(`{}`)
		b.base = base
		b.open("waits/" + w.ID)
		b.says("Sign in")
		testkit.Same(t, b.text(`getComputedStyle(document.querySelector(".gate")).display`), "grid") // the style sheet has loaded
		b.fill("key", s.Key)
		b.follow("Sign in")
		testkit.Same(t, b.text("location"), base+"/waits/"+w.ID)
		testkit.Same(t, b.cookiePaths(), []string{cookiePath})
		testkit.Same(t, b.text("document.cookie"), "")

		b.follow("Cancel")
		b.follow("Cancel the wait")
		testkit.Same(t, []any{b.text("location"), s.Get(w.ID).Status}, []any{base + "/waits/" + w.ID, tarry.StatusCancelled})
		b.follow("Sign out")
		b.says("You are signed out")
		testkit.Same(t, b.cookiePaths(), nil)
	}
}

func TestAnotherSiteMayHoldALinkButCannotAct(t *testing.T) {
	t.Parallel()
	s, site := testkit.NewServer(t), testkit.NewReceiver(t)
	w := s.Create(`{}`)
	site.Reply(200, fmt.Sprintf(`<main><a href=%q>Open</a><form method="post" action="%s/waits/%s/cancel"><button>Cancel</button></form></main>`,
		signInLink(s, s.URL), s.URL, w.ID), "Content-Type", "text/html")
	b := newTab(t, strings.Replace(site.URL, "127.0.0.1", "localhost", 1))
	b.open("")
	b.follow("Open")
	b.says("Waiting now")
	testkit.Same(t, b.text(`navigation.entries().map(entry => entry.url)`), s.URL+"/")
	testkit.Same(t, strings.Contains(b.text("document.referrer"), "link="), false)

	b.open("")
	testkit.Same(t, b.follow("Cancel"), 403)
	b.says("came from another site")
	testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
}

func TestTheKeyboardAloneSignsInAndFindsAWait(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Create(`{"idempotencyKey": "order-7", "approval": {"title": "Refund order 7?"}}`)
	b := newTab(t, s.URL)
	b.open("")
	b.until(`document.activeElement.name === "key"`)
	b.load(chromedp.KeyEvent(s.Key + kb.Enter))
	b.load(chromedp.KeyEvent(strings.Repeat("\t", 7) + "order-7" + kb.Enter))
	b.partSays("h1", "Refund order 7?")
	b.do(chromedp.KeyEvent("\t" + kb.Enter))
	b.until(`document.activeElement.id === "main"`)
}
