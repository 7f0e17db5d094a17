package n8n_test

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

// proxy serves what is behind an address. An error from tamper turns a response into a 502.
func (r *rig) proxy(address string, tamper func(*http.Response) error) string {
	target, _ := url.Parse(address)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ModifyResponse, forward.ErrorLog = tamper, log.New(io.Discard, "", 0)
	server := httptest.NewServer(forward)
	r.t.Cleanup(server.Close)
	return server.URL
}

func (r *rig) connectThrough(tamper func(*http.Response) error) {
	r.connect(object{"url": r.proxy(r.tarry.URL, tamper), "apiKey": testkit.Key})
}

// connectSpoilable puts a proxy before Tarry, in which a test can spoil single requests.
func (r *rig) connectSpoilable() *testproxy.Proxy {
	proxy := testproxy.New(r.t, r.tarry.URL)
	r.connect(object{"url": proxy.URL, "apiKey": testkit.Key})
	return proxy
}

func (r *rig) allWaits() []tarry.Wait {
	r.t.Helper()
	return testkit.Decode[tarry.WaitPage](r.tarry.Call(http.MethodGet, "/v1/waits", "").Is(http.StatusOK)).Items
}

func (e *execution) cancel() *execution {
	e.t.Helper()
	e.tarry.Call(http.MethodPost, "/v1/waits/"+e.wait().ID+"/cancel", `{"reason": "no longer needed"}`).Is(http.StatusOK)
	return e
}

// hides checks that a secret is neither in the execution's error nor in n8n's log, and that the key is nowhere.
func (e *execution) hides(secret string) {
	e.t.Helper()
	if strings.Contains(encode(e.saved.ResultData.Error)+e.n8n.log(), secret) || strings.Contains(e.raw, testkit.Key) {
		e.t.Errorf("execution %s shows a secret", e.id)
	}
}

func TestSetupErrorsSayHowToMend(t *testing.T) {
	t.Parallel()
	// With a public URL, loopback too needs --allow-host.
	r, stranger := newRig(t, "--public-url", "https://tarry.example.com"), testkit.NewReceiver(t)
	stranger.Reply(http.StatusOK, "<html>", "Content-Type", "text/html")
	otherAPI := testkit.NewReceiver(t)
	otherAPI.Reply(http.StatusOK, `{"id": "7", "status": "waiting"}`, "Content-Type", "application/json")
	const wrongKey = testkit.Key + "-but-wrong"
	for _, c := range []struct {
		url, key string
		phrases  []string
	}{
		{r.tarry.URL, wrongKey, []string{"refused the API key", "'API Key'", "tarry key"}},
		{"http://" + testkit.FreeAddress(t), testkit.Key, []string{"Could not reach Tarry at http://127.0.0.1:", "nothing listens there", "tarry serve", "'Tarry URL'"}},
		{stranger.URL, testkit.Key, []string{"not as Tarry does", "'Tarry URL'"}},
		{otherAPI.URL, testkit.Key, []string{"not as Tarry does", "'Tarry URL'"}},
		{"tarry:8277", testkit.Key, []string{"'Tarry URL' start with http://"}},
		{r.tarry.URL, testkit.Key, []string{"may not call n8n back", "--allow-host 127.0.0.1", "'n8n URL'"}},
	} {
		r.connect(object{"url": c.url, "apiKey": c.key})
		e := r.branches(tarryNode("Wait", `{}`)).run(oneItem).failsAt("Wait", c.phrases...)
		e.hides(c.key)
		e.hides(e.saved.ResumeToken)
	}
	if waits := r.allWaits(); len(waits) != 0 {
		t.Errorf("the failures left %d waits", len(waits))
	}
}

func TestSilentServerIsAnError(t *testing.T) {
	t.Parallel()
	r, silent := newRig(t), testkit.NewReceiver(t)
	silent.Handle(func(_ http.ResponseWriter, request *http.Request, _ testkit.Received) { <-request.Context().Done() })
	r.connect(object{"url": silent.URL, "apiKey": testkit.Key})
	r.branches(tarryNode("Wait", `{}`)).run(oneItem).failsAt("Wait", "no answer in time").hides(testkit.Key)
}

func TestCredentialTest(t *testing.T) {
	t.Parallel()
	r, stranger := newRig(t), testkit.NewReceiver(t)
	test := func(url, key, want string) {
		t.Helper()
		credential := object{"id": r.credential["id"], "name": "Tarry", "type": "tarryApi", "data": object{"url": url, "apiKey": key}}
		r.call(http.MethodPost, "/rest/credentials/test", object{"credentials": credential}).Is(http.StatusOK, want)
	}
	test(r.tarry.URL+"/", testkit.Key+"\n", `"status":"OK"`)
	test(r.tarry.URL, "wrong", "Tarry refused the API key")
	for body, label := range map[string]string{"<html>": "text/html", `{"ok": true}`: "application/json", "": "text/plain"} {
		stranger.Reply(http.StatusOK, body, "Content-Type", label)
		test(stranger.URL, testkit.Key, "not as Tarry does")
	}
}

func TestEnvironmentStandsInForACredential(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, n8n: sharedN8N(t)}
	r.tarry = &testkit.Process{Caller: testkit.Caller{T: t, URL: r.n8n.envTarryURL, Key: testkit.Key}, DataDir: t.TempDir()}
	w := r.branches(tarryNode("Wait", `{}`))
	w.run(oneItem).failsAt("Wait", "nothing listens there", "TARRY_URL").hides(testkit.Key)

	t.Cleanup(r.tarry.Kill)
	r.tarry.Start()
	w.run(oneItem).parksAt("Wait", 1).answer("default", `{}`).leavesBy("Resume")
}

func TestN8NAtAnotherAddress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.proxy(r.n8n.url, nil)
	r.connect(object{"url": r.tarry.URL, "apiKey": testkit.Key, "n8nUrl": other + "/"})
	e := r.branches(tarryNode("Wait", `{}`)).run(oneItem).parksAt("Wait", 1).answer("default", `{}`).leavesBy("Resume")
	if resume := e.wait().Resume; resume.URL != other {
		t.Errorf("the result went to %s, want %s", resume.URL, other)
	}
}

func TestCancelledAndFailedWaitsAreErrors(t *testing.T) {
	t.Parallel()
	r, refusing := newRig(t), testkit.NewReceiver(t)
	refusing.Reply(http.StatusForbidden, "")
	noBranch := map[string]int{"Resume": 0, "Timeout": 0, "Rejected": 0}

	r.branches(tarryNode("Wait", `{"notify": true, "notifyUrl": %q}`, refusing.URL)).run(oneItem).failsAt("Wait", "failed", "403").ran(noBranch)

	// Retry On Fail must neither ask everyone again nor park on the ended wait.
	e := r.branches(tarryNode("Wait", `{}`).with("retryOnFail", true).with("waitBetweenTries", 1)).run(oneItem)
	e.parksAt("Wait", 1).cancel().failsAt("Wait", "was cancelled", "no longer needed").ran(noBranch)
	if waits := e.waits(); len(waits) != 1 {
		t.Errorf("%d waits, want 1", len(waits))
	}
	e.retry().parksAt("Wait", 1).answer("default", `{}`).leavesBy("Resume").puts("Resume", "input", `[[{"n": 1}]]`)
}

func TestOnErrorSetting(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for setting, runs := range map[string]map[string]int{"continueErrorOutput": {"Resume": 0, "Error": 1}, "continueRegularOutput": {"Resume": 1, "Error": 0}} {
		e := r.build("Start > Items, Items > Wait, Wait > Resume, Wait:3 > Error", split("Items"), tarryNode("Wait", `{}`).with("onError", setting), noOp("Resume"), noOp("Error")).run(oneItem)
		e.parksAt("Wait", 1).cancel().succeeds().ran(runs)
		e.puts(e.saved.ResultData.LastNodeExecuted, "error", `["The wait `+e.wait().ID+` was cancelled: no longer needed"]`)
	}
}

func TestRetryOfTheNodeMakesOneWait(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The answers are lost until a retry of the node, whose $now has moved on, has been refused.
	var refused atomic.Bool
	r.connectThrough(func(response *http.Response) error {
		if response.StatusCode == http.StatusConflict {
			refused.Store(true)
		}
		if !refused.Load() {
			return errors.New("lost")
		}
		return nil
	})
	e := r.build("Start > Create, Create > Answer, Answer > Await", answerEach("Answer"), awaitNode("Await"),
		tarryNode("Create", `{"operation": "create", "options": {"labels": {"label": [{"name": "at", "value": "={{ Date.now() }}"}]}}}`).with("retryOnFail", true),
	).run(`{}`).succeeds().puts("Await", "status", `["complete"]`)
	if waits := e.waits(); len(waits) != 1 || !refused.Load() {
		t.Errorf("%d waits, want 1 after a conflict", len(waits))
	}
}

func TestRetryOfTheExecutionKeepsItsWait(t *testing.T) {
	t.Parallel()
	r, tasks := newRig(t), testkit.NewReceiver(t)
	tasks.Reply(http.StatusInternalServerError, "")
	e := r.build("Start > Create, Create > Task, Task > Await, Await > Clear", createFor("Create", "alice"), post("Task", tasks.URL, "{}"),
		awaitNode("Await"), tarryNode("Clear", `{"operation": "clear"}`)).run(`{}`).failsAt("Task", "service")

	tasks.Reply(http.StatusOK, "{}")
	retried := e.retry().parksAt("Await", 1)
	e.answer("alice", `1`)
	retried.succeeds().puts("Await", "calls.alice.body", `[1]`).puts("Clear", "completed", `[1]`)
}
