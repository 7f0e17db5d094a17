// Package console_test walks through the console in a real Chromium.
package console_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/browser"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// tab is an operator's browser, at the console under base.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func newTab(t *testing.T, base string) *tab {
	b := &tab{t, browser.New(t), base}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func signInLink(s *testkit.Server, base string) string {
	return testkit.Decode[tarry.ConsoleLink](s.Call("POST", "/v1/console-links", fmt.Sprintf(`{"baseUrl": %q}`, base)).Is(200)).URL
}

func signedIn(t *testing.T, s *testkit.Server) *tab {
	b := newTab(t, s.URL)
	b.load(chromedp.Navigate(signInLink(s, s.URL)))
	return b
}

func (b *tab) withoutJavaScript() *tab {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	testkit.Same(b.t, err, nil)
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	browser.Do(b.ctx, b.t, steps...)
}

func (b *tab) load(steps ...chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	return browser.Load(b.ctx, b.t, steps...)
}

func (b *tab) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.base + "/" + path))
}

func (b *tab) text(expression string) string {
	b.t.Helper()
	return browser.Eval[string](b.ctx, b.t, "String("+expression+")")
}

// control finds a link, button or summary of the page's content by the start of its name.
func (b *tab) control(name string) string {
	b.t.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll("main :is(a, button, summary), .top button")].find(e =>
		e.checkVisibility() && (e.ariaLabel ?? e.textContent).trim().replace(/\s+/g, " ").startsWith(%q))`, name)
	if b.text(find) == "undefined" {
		b.t.Fatalf("there is no control %q:\n%s", name, b.text("document.body.innerText"))
	}
	return find
}

// click uses a real pointer, so it fails if something covers the control.
func (b *tab) click(name string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	at := browser.Eval[[2]float64](b.ctx, b.t, `(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+b.control(name)+`)`)
	return chromedp.MouseClickXY(at[0], at[1])
}

// follow clicks a control that leads to another page, and returns that page's status.
func (b *tab) follow(name string) int {
	b.t.Helper()
	return b.load(b.click(name))
}

// fill takes names of fields and their values.
func (b *tab) fill(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.text(fmt.Sprintf(`document.querySelector('main [name=%q]:not([type=hidden])').value = %q`, pairs[i], pairs[i+1]))
	}
}

func (b *tab) says(phrases ...string) {
	b.t.Helper()
	b.partSays("body", phrases...)
}

func (b *tab) part(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.text(fmt.Sprintf("document.querySelector(%q)?.innerText", selector))), " ")
}

func (b *tab) partSays(selector string, phrases ...string) {
	b.t.Helper()
	text := b.part(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			b.t.Fatalf("%s lacks %q:\n%.3000s", selector, phrase, text)
		}
	}
}

// comesToSay waits for a change that needs no new page.
func (b *tab) comesToSay(selector, phrase string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector(%q)?.innerText.replace(/\s+/g, " ").includes(%q)`, selector, phrase))
}

func (b *tab) until(condition string) {
	b.t.Helper()
	testkit.Eventually(b.t, condition, func() bool {
		return browser.Eval[bool](b.ctx, b.t, `new Promise(resolve => setTimeout(resolve, 50)).then(() => `+condition+`).then(Boolean)`)
	})
}
