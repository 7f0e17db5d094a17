package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

const approvalFlow = `
steps:
  - id: approve
    wait: {callbacks: [alice], timeout: 1h, approval: {title: "Go?"}}
`

func (p *process) runID() string { return p.says(`run_\w+`) }

// writeFlows takes a name and a content in turn, and returns the first file's path.
func writeFlows(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func (b *bench) runs() []tarry.Run {
	return must(b.client.ListRuns(b.t.Context(), tarry.RunFilter{})).Items
}

func TestRunExitCodeFollowsTheEnding(t *testing.T) {
	decide := func(decision string) func(*bench, string) {
		return func(b *bench, id string) { b.decide(b.AwaitStep(id, "approve").WaitID, "alice", decision) }
	}
	expire := func(b *bench, _ string) { b.Advance(2 * time.Hour) }
	for name, test := range map[string]struct {
		rest   string
		end    func(b *bench, id string)
		status tarry.RunStatus
		code   int
	}{
		"complete":             {"", decide("approved"), tarry.RunComplete, 0},
		"failed by timeout":    {"", expire, tarry.RunFailed, 2},
		"stopped by timeout":   {"    on: {timeout: end}", expire, tarry.RunStopped, 2},
		"a timeout passed":     {"    on: {timeout: continue}", expire, tarry.RunComplete, 0},
		"failed by rejection":  {"", decide("rejected"), tarry.RunFailed, 3},
		"stopped by rejection": {"    on: {rejected: end}", decide("rejected"), tarry.RunStopped, 3},
		"failed by an error":   {"  - {id: stop, fail: No.}", decide("approved"), tarry.RunFailed, 4},
		"cancelled":            {"", func(b *bench, id string) { succeed(b.t, "runs", "cancel", id) }, tarry.RunCancelled, 4},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			run := start(t, "run", writeFlows(t, "gate.yaml", approvalFlow+test.rest))
			attach := start(t, "runs", "attach", run.runID())
			test.end(b, attach.runID())

			equal(t, "status", printed[tarry.Run](run.exits(test.code)).Status, test.status)
			equal(t, "status of attach", printed[tarry.Run](attach.exits(test.code)).Status, test.status)
			lacks(t, run.stdout.String()+run.stderr.String()+attach.stderr.String(), "/c/", "\x1b", "\r")
		})
	}
}

func TestRunShowsURLsOfStepsThatParkLater(t *testing.T) {
	b := newBench(t)
	succeed(t, "flows", "apply", writeFlows(t, "inner.yaml", approvalFlow))
	run := start(t, "run", "--show-urls", "--input", string(must(json.Marshal(make([]int, 1100)))), writeFlows(t, "outer.yaml", `
steps:
  - {id: many, each: {in: "{{ $json }}", steps: [{id: one, set: 1}]}}
  - {id: pair, wait: {callbacks: [ann, ben]}}
  - {id: sub, call: {flow: inner}}
`))
	answer := func(pattern string, body any) {
		words := strings.Fields(run.says(pattern + `http://\S+\n`))
		must(tarry.Answer(t.Context(), words[len(words)-1], body))
	}
	answer(`ann  curl -d '{}' `, 1)
	run.says("pair: Heard from ann: 1 of 2 answered.")
	b.Stop()
	run.says("Lost the server")
	b.Start()
	answer(`ben  curl -d '{}' `, 2)
	answer(`alice  `, map[string]string{"decision": "approved"})

	said := run.exits(0).stderr.String()
	contains(t, said, "many: complete, 1100 of 1100 done.", "pair: complete.", "sub/call/approve is waiting for alice", "sub: complete.", "Completed.")
	lacks(t, said, "/one")
	equal(t, "URLs shown", strings.Count(said, "/c/"), 3)

	equal(t, "steps", len(printed[tarry.Run](succeed(t, "runs", "show", run.runID(), "--all", "--json")).Steps), 1103)
	contains(t, succeed(t, "runs", "show", run.runID()).stderr.String(), "Add --all")
}

func TestRunBoundsTheURLsOfALoop(t *testing.T) {
	newBench(t)
	file := writeFlows(t, "crowd.yaml", `steps: [{id: all, each: {in: "{{ $json }}", concurrency: 30, steps: [{id: one, wait: {}}]}}]`)
	run := surroundings{terminal: true}.start(t, "run", file, "--input", string(must(json.Marshal(make([]int, 30)))))
	run.says("and 10 more in loops")
	run.says("all: running, 0 of 30 done")
	run.signal()
	equal(t, "URLs shown", strings.Count(run.exits(4).stderr.String(), "/c/"), loopLinesAtATime)
}

func TestSignalCancelsRunButNotAttach(t *testing.T) {
	b := newBench(t)
	run := start(t, "run", writeFlows(t, "gate.yaml", approvalFlow))
	attach := start(t, "runs", "attach", run.runID())
	attach.says("tarry waits urls wait_")
	attach.signal()
	contains(t, attach.exits(1).stderr.String(), "The run goes on")
	equal(t, "status", b.runs()[0].Status, tarry.RunWaiting)

	run.signal()
	equal(t, "reason", printed[tarry.Run](run.exits(4)).Reason, "tarry run was interrupted")
	equal(t, "its wait", b.waits()[0].Status, tarry.StatusCancelled)
}

func TestSignalDuringTheStartLeavesOneCancelledRun(t *testing.T) {
	b := newBench(t)
	arrived := make(chan struct{})
	b.proxy().Spoil(http.MethodPost, "/runs", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		defer func() {
			close(arrived)
			<-r.Context().Done()
		}()
		testproxy.LoseAnswer(w, r, server)
	})
	run := start(t, "run", writeFlows(t, "gate.yaml", approvalFlow))
	<-arrived
	run.signal()
	equal(t, "status", printed[tarry.Run](run.exits(4)).Status, tarry.RunCancelled)
	equal(t, "runs", len(b.runs()), 1)
}

func TestTheFilesKeyStartsOneRun(t *testing.T) {
	b := newBench(t)
	file := writeFlows(t, "gate.yaml", `idempotencyKey: "{{ trigger.payload.n }}"`+approvalFlow)
	first := printed[tarry.Run](succeed(t, "run", file, "--input", `{"n": 7}`, "--label", "team=a", "--detach"))
	must(tarry.Answer(t.Context(), first.Steps[0].CallbackURL, map[string]string{"decision": "approved"}))

	again := succeed(t, "run", "gate", "--input", `{"n": 7}`)
	equal(t, "run", printed[tarry.Run](again).ID, first.ID)
	contains(t, again.stderr.String(), `Nothing new was started: the key "7"`)
	succeed(t, "run", "gate", "--input", `{"n": 7}`, "--key", "other", "--label", "team=a", "--detach")
	equal(t, "runs", len(b.runs()), 2)
	contains(t, succeed(t, "runs", "list", "--flow", "gate", "--status", "complete").stdout.String(), first.ID, "team=a")
	contains(t, succeed(t, "runs", "cancel", "--label", "team=a").stdout.String(), "Cancelled 1 run.")
}

func TestRunInputForms(t *testing.T) {
	const id = "8202522731445525542"
	echo, input := writeFlows(t, "echo.yaml", `steps: [{id: echo, set: "{{ $json }}"}]`), writeFile(t, "\uFEFF["+id+"]\r\n")
	for value, want := range map[string]string{input: "[" + id + "]", "@" + input: "[" + id + "]", "[ 1 ]": "[1]", id: id, "-": `"piped"`} {
		dry := surroundings{stdin: strings.NewReader(`"piped"`)}.start(t, "run", echo, "--dry-run", "--json", "--input", value)
		equal(t, value, strings.Join(strings.Fields(string(printed[tarry.Run](dry.exits(0)).Output)), ""), want)
	}
	fail(t, "--input: it is not valid JSON", "run", echo, "--input", "{a: 1}")
	fail(t, "--input: open missing.json", "run", echo, "--input", "missing.json")
	fail(t, "open missing.yaml", "run", "missing.yaml")
	fail(t, "need --dry-run", "run", echo, "--simulate", "echo=error")
	fail(t, "need --dry-run", "run", echo, "--step", "echo")
	fail(t, "must be STEP=EXIT, STEP=@FILE", "run", echo, "--dry-run", "--simulate", "echo=reply.json")
}

func TestDryRunNeedsNoServer(t *testing.T) {
	t.Setenv("TARRY_URL", "not a URL")
	const outer = `
steps:
  - {id: sub, call: {flow: inner}}
  - {id: fetch, http: {url: "https://api.example/{{ $json }}"}}
  - {id: last, set: "{{ fetch.payload.total }}"}
`
	file := writeFlows(t, "outer.yaml", outer, "other-name.yml", "name: inner"+approvalFlow, "input.json", "[]")
	dry := func(code int, args ...string) string {
		return start(t, append([]string{"run", file, "--dry-run", "--input", "7"}, args...)...).exits(code).stdout.String()
	}
	contains(t, dry(0, "--simulate", "fetch=@"+writeFile(t, `{"total": "\u009b12"}`)),
		"sub/call/approve (wait): complete", `"Go?"`, "(in ", `"https://api.example/7"`, `"\u009b12"`, "Completed.")
	contains(t, dry(4), "--simulate fetch=@")
	contains(t, dry(3, "--simulate", "sub.approve=rejected"), "sub (call): rejected")
	contains(t, dry(4, "--simulate", "fetch=error", "--simulate", `fetch={"why": 1}`), "output.why")
	lacks(t, dry(0, "--step", "fetch"), "last (set)")

	contains(t, start(t, "run", "--dry-run", writeFlows(t, "outer.yaml", outer)).exits(4).stderr.String(), `valid flow named "inner"`)
	fail(t, "inner.yaml:1:1:", "run", "--dry-run", writeFlows(t, "outer.yaml", outer, "inner.yaml", "stepz: []"))
	fail(t, `both the flow "inner"`, "run", "--dry-run", writeFlows(t, "outer.yaml", outer, "inner.yaml", approvalFlow, "inner.yml", approvalFlow))
}

func TestRetryAndShowARun(t *testing.T) {
	newBench(t)
	bank := testkit.NewReceiver(t)
	bank.Reply(http.StatusBadRequest, "")
	file := writeFlows(t, "pay.yaml", fmt.Sprintf(`steps: [{id: pay, http: {url: %q, body: 1}}]`, bank.URL))
	run := start(t, "run", file, "--label", "who=\u202eevil").exits(4)
	id := run.runID()
	contains(t, run.stderr.String(), "pay: error.", "tarry runs retry "+id)
	contains(t, succeed(t, "runs", "list").stdout.String(), "failed (pay: error)", `who=\u202eevil`)

	bank.Reply(http.StatusOK, `{"paid": true}`, "Content-Type", "application/json")
	contains(t, succeed(t, "runs", "retry", id).stdout.String(), "Retried "+id)
	succeed(t, "runs", "attach", id)
	contains(t, succeed(t, "runs", "show", id).stdout.String(), "pay, version 1", "Retries", "pay   http  complete")
	contains(t, succeed(t, "runs", "show", id, "--values").stdout.String(), "output.paid  true")
	equal(t, "dry run of the stored flow", printed[tarry.Run](succeed(t, "run", "pay", "--dry-run", "--json")).DryRun, true)
	equal(t, "payments sent", len(bank.All()), 2)
}
