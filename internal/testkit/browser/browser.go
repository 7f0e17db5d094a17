// Package browser drives a real Chromium for tests.
package browser

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tarry/tarry/internal/testkit"
)

// New starts Chromium, and returns the context of its tab. Chromium resolves no
// name but loopback's, so it reaches only the servers of the test.
func New(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "chromium is not on PATH (on Debian: apt-get install chromium)")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser(); stopClock() })
	Do(ctx, t)
	return ctx
}

// Do runs steps, and fails the test if one fails.
func Do(ctx context.Context, t testing.TB, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

// Load runs steps that lead to another page, and returns that page's status.
func Load(ctx context.Context, t testing.TB, steps ...chromedp.Action[chromedp.Void]) int {
	t.Helper()
	response, err := chromedp.RunResponse(ctx, steps...)
	if err != nil {
		t.Fatal(err)
	}
	return int(response.Status)
}

// Eval returns the value of a JavaScript expression in the page.
func Eval[T any](ctx context.Context, t testing.TB, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// EachLook calls check with the page at phone and desktop widths, light and
// dark. No look may scroll sideways. When TARRY_TEST_SCREENSHOTS names a
// folder, each is saved there.
func EachLook(ctx context.Context, t testing.TB, name string, check func()) {
	t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone-dark", "dark", 360, 740}, {"phone-light", "light", 360, 740}, {"desktop-dark", "dark", 1280, 800}, {"desktop-light", "light", 1280, 800}} {
		Do(ctx, t, chromedp.EmulateViewport(look.width, look.height))
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}
		if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		if Eval[bool](ctx, t, `document.documentElement.scrollWidth > innerWidth`) {
			t.Errorf("%s scrolls sideways on %s", name, look.name)
		}
		check()
		if folder := os.Getenv("TARRY_TEST_SCREENSHOTS"); folder != "" {
			png, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(filepath.Join(folder, name+"-"+look.name+".png"), png, 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

// Audit fails the test on any serious finding of axe-core, the accessibility
// checker. TARRY_TEST_AXE is the path of its axe.min.js.
func Audit(ctx context.Context, t testing.TB) {
	t.Helper()
	source, err := os.ReadFile(os.Getenv("TARRY_TEST_AXE"))
	if err != nil {
		testkit.Missing(t, "TARRY_TEST_AXE does not name axe.min.js (from npm's axe-core)")
	}
	if !Eval[bool](ctx, t, `"axe" in window`) {
		Eval[bool](ctx, t, string(source)+";true")
	}
	for _, finding := range Eval[[]string](ctx, t, `axe.run().then(result => result.violations
		.filter(v => ["serious", "critical"].includes(v.impact))
		.map(v => v.help + ": " + v.nodes.map(node => node.html).slice(0, 3).join(" ")))`) {
		t.Errorf("axe on %s: %s", Eval[string](ctx, t, "document.title"), finding)
	}
}
