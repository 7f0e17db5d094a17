package n8n_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/browser"
)

// editor is n8n's editor in Chromium, signed in.
type editor struct {
	*rig
	tab context.Context
}

func (r *rig) openEditor() *editor {
	e := &editor{r, browser.New(r.t)}
	browser.Do(e.tab, r.t, chromedp.EmulateViewport(1500, 1500), chromedp.Navigate(r.n8n.url+"/healthz"))
	e.eval(fmt.Sprintf(`document.cookie = %q, true`, r.n8n.cookie+"; path=/"))
	return e
}

func (e *editor) eval(script string) bool {
	e.t.Helper()
	return browser.Eval[bool](e.tab, e.t, script)
}

func (e *editor) open(w *workflow) {
	e.t.Helper()
	browser.Do(e.tab, e.t, chromedp.Navigate(e.n8n.url+"/workflow/"+w.id))
	e.shows(canvas, "Start")
}

const (
	canvas = `[data-test-id="canvas"]`
	panel  = `[data-test-id="ndv"]`
)

// shows waits until a part of the page has each phrase.
func (e *editor) shows(selector string, phrases ...string) {
	e.t.Helper()
	eventually(e.t, func() error {
		text := browser.Eval[string](e.tab, e.t, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("%s lacks %q:\n%s", selector, phrase, text)
			}
		}
		return nil
	})
}

// dispatch waits for an element, and sends it a mouse event.
func (e *editor) dispatch(event, selector string) {
	e.t.Helper()
	eventually(e.t, func() error {
		if !e.eval(fmt.Sprintf(`document.querySelector(%q)?.dispatchEvent(new MouseEvent(%q, {bubbles: true})) !== undefined`, selector, event)) {
			return fmt.Errorf("the page has no %s", selector)
		}
		return nil
	})
}

func (e *editor) openNode(name string) {
	e.t.Helper()
	e.dispatch("dblclick", fmt.Sprintf(`[data-node-name=%q] [data-test-id="canvas-default-node"]`, name))
}

func (e *editor) closeNode() { e.dispatch("click", `[data-test-id="ndv-close-button"]`) }

// screenshot saves the page if TARRY_TEST_SCREENSHOTS names a folder.
func (e *editor) screenshot(name string) {
	e.t.Helper()
	folder := os.Getenv("TARRY_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	e.eval(`new Promise(settled => setTimeout(settled, 1000, true))`)
	png, err := chromedp.Run(e.tab, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, "n8n-"+name+".png"), png, 0o600)
	}
	if err != nil {
		e.t.Fatal(err)
	}
}

func TestEditorShowsEachOperation(t *testing.T) {
	r := newRig(t)
	w := r.build("Start > Wait, Wait > Timer, Timer > Create, Create > Await, Await > Cancel, Cancel > Clear",
		tarryNode("Wait", `{}`), tarryNode("Timer", `{"waitFor": "timestamp", "dateTime": "2030-09-01T09:00:00"}`),
		tarryNode("Create", `{"operation": "create", %s, "limitWaitTime": true, "options": {"quorum": 1, "completeWhen": "{\"body.status\": [\"succeeded\"]}"}}`, aliceAndBob),
		awaitNode("Await"), tarryNode("Cancel", `{"operation": "cancel"}`), tarryNode("Clear", `{"operation": "clear"}`))
	e := r.openEditor()
	e.open(w)
	e.shows(canvas, "Resume", "Timeout", "Rejected", "wait: callbacks")
	e.screenshot("canvas")
	for name, phrases := range map[string][]string{
		"Wait":   {"Wait For", "Limit Wait Time", "Ask for Approval", "Each party needs their URL"},
		"Timer":  {"Date and Time", "time zone"},
		"Create": {"Expected Calls", "Limit Type", "Quorum", "Complete When"},
		"Await":  {"Wait ID"},
		"Cancel": {"Wait ID", "Reason"},
		"Clear":  {"Erases the waits"},
	} {
		e.openNode(name)
		e.shows(panel, phrases...)
		e.screenshot(strings.ToLower(name))
		e.closeNode()
	}

	e.eval(`localStorage.setItem("N8N_THEME", "dark"), true`)
	e.open(r.shipped("approval", testkit.NewReceiver(t)))
	e.screenshot("workflow-approval")
	e.openNode("Ask the approvers")
	e.shows(panel, "Expected Calls", "Title", "Notify URL", "Additional Data")
	e.screenshot("approval")
	e.dispatch("click", `[data-test-id="credential-edit-button"] svg`)
	e.shows(`[data-test-id="editCredential-modal"]`, "Tarry URL", "API Key", "n8n URL")
	e.screenshot("credential")
}

func TestEditorRunsATestExecution(t *testing.T) {
	r := newRig(t)
	w := r.build("Start > Create, Create > Await, Await:2 > Rejected", stock("Start", "manualTrigger", 1, `{}`),
		tarryNode("Create", `{"operation": "create", "askForApproval": true}`), awaitNode("Await"), noOp("Rejected"))
	e := r.openEditor()
	e.open(w)

	// Step by step, as a workflow is built: each step is an execution of its own.
	const step = `[data-test-id="node-execute-button"]`
	e.openNode("Create")
	e.dispatch("click", step)
	created := w.nextExecution().succeeds()
	e.shows(panel, "callbackUrl")
	e.screenshot("create-output")
	e.closeNode()
	e.openNode("Await")
	e.dispatch("click", step)
	awaited := w.nextExecution().parksAt("Await", 1)
	e.screenshot("waiting")
	r.tarry.Answer(created.wait().CallbackURL, `{"decision": "approved", "comment": "by steps"}`).Is(http.StatusOK)
	awaited.succeeds()
	e.shows(panel, "Resume", "by steps")
	e.screenshot("await-output")
	e.closeNode()

	e.dispatch("click", `[data-test-id="execute-workflow-button"]`)
	w.nextExecution().parksAt("Await", 1).answer("default", `{"decision": "rejected"}`).succeeds().puts("Rejected", "status", `["rejected"]`)
	e.dispatch("mouseover", `[data-node-name="Rejected"] [data-test-id="canvas-node-status-success"]`)
	e.screenshot("executed")
}
