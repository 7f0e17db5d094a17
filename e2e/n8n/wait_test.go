package n8n_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// branches is a Tarry node named Wait, with a node on each of its outputs.
func (r *rig) branches(wait node) *workflow {
	r.t.Helper()
	return r.build("Start > Items, Items > Wait, Wait > Resume, Wait:1 > Timeout, Wait:2 > Rejected",
		split("Items"), wait, noOp("Resume"), noOp("Timeout"), noOp("Rejected"))
}

// leavesBy checks that the execution ends, having taken only this branch, once.
func (e *execution) leavesBy(branch string) *execution {
	e.t.Helper()
	want := map[string]int{"Wait": 1, "Resume": 0, "Timeout": 0, "Rejected": 0}
	want[branch] = 1
	return e.succeeds().ran(want)
}

const (
	oneItem     = `{"items": [{"n": 1}]}`
	aliceAndBob = `"expect": "list", "expectedCalls": {"call": [{"name": "alice"}, {"name": "bob"}]}`
)

func TestDynamicApproversResumeOnce(t *testing.T) {
	t.Parallel()
	r, chat := newRig(t), testkit.NewReceiver(t)
	e := r.branches(tarryNode("Wait", `{"expect": "dynamic", "askForApproval": true, "title": "=Pay {{ $json.invoice }}?",
		"dynamicCalls": "={{ $('Start').first().json.body.approvers.map(name => ({queryParam: 'actor', queryValue: name})) }}",
		"notify": true, "notifyUrl": %q, "additionalData": "={{ {invoice: $json.invoice} }}",
		"notifyOptions": {"headers": {"header": [{"name": "X-Team", "value": "finance"}]}}}`, chat.URL),
	).run(`{"approvers": ["alice", "bob", "cy"], "items": [{"invoice": 1042}, {"invoice": 1043}]}`).parksAt("Wait", 1)

	for range 3 {
		received := chat.Next()
		var notice struct {
			Title   string
			Invoice int
			URL     string           `json:"callback_url"`
			Calls   []tarry.Callback `json:"expected_calls"`
		}
		if err := json.Unmarshal(received.Body, &notice); err != nil || notice.Title != "Pay 1042?" || notice.Invoice != 1042 || received.Header.Get("X-Team") != "finance" {
			t.Fatalf("the notification is %s", received.Body)
		}
		for range 2 {
			r.tarry.Answer(notice.URL, fmt.Sprintf(`{"decision": "approved", "comment": "from %s"}`, notice.Calls[0].QueryValue)).Is(http.StatusOK)
		}
	}
	e.leavesBy("Resume").puts("Resume", "status", `["complete"]`).puts("Resume", "input", `[[{"invoice": 1042}, {"invoice": 1043}]]`)
	for _, name := range []string{"alice", "bob", "cy"} {
		e.puts("Resume", "calls.actor="+name+".body", `[{"decision": "approved", "comment": "from `+name+`"}]`)
	}
	if waits := e.waits(); len(waits) != 1 || waits[0].DueAt != nil || strings.Contains(e.raw, "/c/") {
		t.Errorf("want one wait, with no deadline, and no callback URL in n8n: %+v", waits)
	}
}

func TestTimeoutLeavesByItsOutput(t *testing.T) {
	t.Parallel()
	r, people := newRig(t), testkit.NewReceiver(t)
	// Alice answers as she is notified, so that a slow n8n cannot make her late.
	people.Handle(func(_ http.ResponseWriter, _ *http.Request, received testkit.Received) {
		var notice struct {
			URLs []string `json:"callback_urls"`
		}
		if json.Unmarshal(received.Body, &notice) == nil {
			r.tarry.Answer(notice.URLs[0], `{"ok": true}`)
		}
	})
	e := r.branches(tarryNode("Wait", `{%s, "limitWaitTime": true, "limitAmount": 3, "limitUnit": "seconds", "notify": true, "notifyUrl": %q}`, aliceAndBob, people.URL)).run(oneItem)

	e.leavesBy("Timeout").puts("Timeout", "status", `["timeout"]`).puts("Timeout", "calls.alice.body", `[{"ok": true}]`).
		puts("Timeout", "pending", `[["bob"]]`).puts("Timeout", "input", `[[{"n": 1}]]`)
	w := e.wait()
	if limit := w.DueAt.Sub(w.ParkedAt.Time); limit != 3*time.Second {
		t.Errorf("the limit is %s", limit)
	}
	e.endedOnTime().notEarly("Timeout", w.DueAt.Time, 20*time.Second)
}

func TestQuorumAndConditions(t *testing.T) {
	t.Parallel()
	w := newRig(t).branches(tarryNode("Wait", `{%s, "limitWaitTime": true, "options": {"quorum": 1, "sharedUrl": true, "reveal": true,
		"completeWhen": "{\"body.state\": [\"done\"]}", "rejectWhen": "={{ {'body.state': ['failed']} }}",
		"labels": {"label": [{"name": "n", "value": "={{ $json.n }}"}]}}}`, aliceAndBob))

	e := w.run(oneItem).parksAt("Wait", 1)
	made := e.wait()
	if made.DueAt.Sub(made.ParkedAt.Time) != 24*time.Hour || made.Labels["n"] != "1" || made.Labels["n8n.workflow"] != w.id {
		t.Errorf("the wait is %+v", made)
	}
	w.tarry.Answer(made.SharedURL+"&party=bob", `{"state": "running"}`).Is(http.StatusOK, "ignored", `"pending":["alice","bob"]`)
	e.answer("bob", `{"state": "done"}`).leavesBy("Resume").puts("Resume", "pending", `[["alice"]]`)

	e = w.run(oneItem).parksAt("Wait", 1).answer("alice", `{"state": "failed"}`).answer("bob", `{"state": "failed"}`)
	e.leavesBy("Rejected").puts("Rejected", "status", `["rejected"]`).puts("Rejected", "calls.bob.body.state", `["failed"]`)
}

func TestApprovalFieldsAndVeto(t *testing.T) {
	t.Parallel()
	e := newRig(t).branches(tarryNode("Wait", `{"expect": "dynamic", "dynamicCalls": "alice, bob, cy", "askForApproval": true, "veto": true, "options": {"quorum": 2}, "formFields": {"field": [
		{"name": "amount", "type": "number", "defaultValue": "12.5"}, {"name": "urgent", "type": "checkbox", "checked": true},
		{"name": "team", "type": "select", "choices": "red, blue", "defaultValue": "blue"}]}}`)).run(oneItem).parksAt("Wait", 1)
	e.answer("alice", `{"decision": "approved"}`).answer("bob", `{"decision": "rejected"}`).leavesBy("Rejected").
		puts("Rejected", "calls.alice.body", `[{"decision": "approved", "amount": 12.5, "urgent": true, "team": "blue"}]`)
}

func TestExpectedCallsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	w := newRig(t).build("Start > Create", tarryNode("Create", `{"operation": "create", "expect": "dynamic", "dynamicCalls": "={{ $json.body.calls }}"}`))
	for _, typed := range []struct {
		calls any
		want  string
	}{
		{" bob, alice ,\ncy,", `["bob", "alice", "cy"]`},
		{` [{"queryParam": "actor", "queryValue": "alice"}, "bob"]`, `["actor=alice", "bob"]`},
		{[]any{30, 4, "Smith, Ann", object{"queryParam": "id", "queryValue": 7}}, `["30", "4", "Smith, Ann", "id=7"]`},
		{object{"name": "alice"}, `["alice"]`},
	} {
		w.run(encode(object{"calls": typed.calls})).succeeds().puts("Create", "party", typed.want)
	}
	w.run(`{"calls": "['alice']"}`).failsAt("Create", "'Expected Calls' is not valid JSON", "double quotes")
	w.run(`{}`).failsAt("Create", "empty list")
	w.run(`{"calls": "alice, alice"}`).failsAt("Create", "names must be unique")
}

func TestTimersPassItemsThrough(t *testing.T) {
	t.Parallel()
	e := newRig(t).build("Start > Items, Items > File, File > Wait, Wait > Origin, Wait > Read", split("Items"),
		stock("File", "convertToFile", 1.1, `{"operation": "toText", "sourceProperty": "text"}`),
		tarryNode("Wait", `{"waitFor": "duration", "amount": 1.5, "unit": "seconds"}`),
		stock("Origin", "set", 3.4, `{"mode": "raw", "jsonOutput": "={{ $('Items').item.json }}"}`),
		stock("Read", "extractFromFile", 1, `{"operation": "text"}`),
	).run(`{"items": [{"text": "one"}, {"text": "two"}]}`).succeeds()

	e.puts("Origin", "text", `["one", "two"]`).puts("Read", "data", `["one", "two"]`)
	e.endedOnTime().notEarly("Origin", e.wait().ParkedAt.Add(1500*time.Millisecond), patience)
}

func TestDatesAreInTheWorkflowsZone(t *testing.T) {
	t.Parallel()
	year := time.Now().Year() + 1
	e := newRig(t).build("Start > Picked, Picked > Offset, Offset > Luxon, Luxon > Limit",
		tarryNode("Picked", `{"operation": "create", "waitFor": "timestamp", "dateTime": "%d-09-01T09:00:00"}`, year),
		tarryNode("Offset", `{"operation": "create", "waitFor": "timestamp", "dateTime": "%d-09-01T09:00:00+02:00"}`, year),
		tarryNode("Luxon", `{"operation": "create", "waitFor": "timestamp", "dateTime": "={{ DateTime.fromISO('%d-09-01T09:00', {zone: 'Asia/Tokyo'}) }}"}`, year),
		tarryNode("Limit", `{"operation": "create", "limitWaitTime": true, "limitType": "timestamp", "limitDateTime": "%d-09-01T10:00:00"}`, year),
	).run(`{}`).succeeds()
	for name, utc := range map[string]string{"Picked": "03:30", "Offset": "07:00", "Luxon": "00:00", "Limit": "04:30"} {
		e.puts(name, "dueAt", fmt.Sprintf(`["%d-09-01T%s:00.000Z"]`, year, utc))
	}
}

func TestWaitThatEndsBeforeN8NHasParked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The node gets its answer only once n8n has refused a delivery.
	r.connectThrough(func(response *http.Response) error {
		if response.Request.Method == http.MethodPost {
			r.attemptIsAnswered(r.allWaits()[0].ID, http.StatusConflict)
		}
		return nil
	})
	r.build("Start > Items, Items > Wait, Wait > Resume", split("Items"),
		tarryNode("Wait", `{"waitFor": "timestamp", "dateTime": "2020-01-01T00:00:00"}`), noOp("Resume"),
	).run(oneItem).leavesBy("Resume").puts("Resume", "n", `[1]`)
}

func TestResultTooLargeToDeliverArrivesWhole(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 9<<20)
	e := newRig(t).build("Start > Wait, Wait > Size", tarryNode("Wait", `{}`),
		stock("Size", "set", 3.4, `{"mode": "raw", "jsonOutput": "={{ {size: $json.calls.default.body.length} }}"}`),
	).run(`{}`).parksAt("Wait", 1)
	e.answer("default", `"`+large+`"`).succeeds().puts("Size", "size", fmt.Sprint([]int{len(large)}))
}

func TestManyItemsAreOneWait(t *testing.T) {
	t.Parallel()
	items := slices.Repeat([]object{{"n": 1}}, 2000)
	e := newRig(t).branches(tarryNode("Wait", `{}`)).run(encode(object{"items": items})).parksAt("Wait", 1)
	e.answer("default", `{}`).leavesBy("Resume").puts("Resume", "input", "["+encode(items)+"]")
	if waits := e.waits(); len(waits) != 1 {
		t.Errorf("%d waits, want 1", len(waits))
	}
}

func TestSubWorkflowResumesItsParent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	child := r.build("Start > Wait", stock("Start", "executeWorkflowTrigger", 1.1, `{"inputSource": "passthrough"}`), tarryNode("Wait", `{}`)).publish()
	parent := r.build("Start > Child", stock("Child", "executeWorkflow", 1.2, `{"workflowId": {"__rl": true, "mode": "id", "value": %q}}`, child.id))

	e := parent.run(`{}`).parksAt("Child", 1)
	child.nextExecution().parksAt("Wait", 1).answer("default", `{"ok": true}`)
	e.succeeds().puts("Child", "calls.default.body", `[{"ok": true}]`)

	e = parent.run(`{}`).parksAt("Child", 1)
	child.nextExecution().parksAt("Wait", 1).cancel()
	e.failsAt("Child", "was cancelled")
}
