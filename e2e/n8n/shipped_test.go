package n8n_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

// shipped imports a workflow from the installed package. Only its two placeholder addresses change.
func (r *rig) shipped(name string, tasks *testkit.Receiver) *workflow {
	r.t.Helper()
	source, err := os.ReadFile(filepath.Join(r.n8n.installedNode(), "workflows", name+".json"))
	if err != nil {
		r.t.Fatal(err)
	}
	w := r.save(strings.NewReplacer("https://tarry.example.com", r.tarry.URL, "https://tasks.example.com", tasks.URL).Replace(string(source)))
	r.t.Cleanup(func() { r.call(http.MethodPost, "/rest/workflows/"+w.id+"/archive", object{}) }) // frees its webhook's path
	return w
}

func (e *execution) runOutOfTime() *execution {
	e.t.Helper()
	e.tarry.Call(http.MethodPatch, "/v1/waits/"+e.wait().ID, `{"timeout": "1ms"}`).Is(http.StatusOK)
	return e
}

func TestShippedStockNodesWorkflow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addCredential("Tarry API key", "httpBearerAuth", object{"token": testkit.Key})
	w := r.shipped("stock-nodes", testkit.NewReceiver(t))

	e := w.run(`{}`).parksAt("Wait", 1)
	r.tarry.Answer(e.resumeURL("tarry"), `{"id": "wait_other", "status": "complete"}`).Is(http.StatusOK)
	e.parksAt("Wait", 2).answer("alice", `1`).answer("bob", `2`).succeeds().
		ran(map[string]int{"Process the results": 1, "Handle the other endings": 0}).puts("Process the results", "calls.bob.body", `[2]`)

	w.run(`{}`).parksAt("Wait", 1).answer("alice", `1`).runOutOfTime().succeeds().
		ran(map[string]int{"Process the results": 0}).puts("Handle the other endings", "", `[{"status": "timeout", "missing": ["bob"]}]`)
}

func TestShippedTaskWorkflows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, parties := range map[string][]string{"two-tasks": {"legal", "finance"}, "dynamic-tasks": {"alice", "bob", "cy"}} {
		tasks := testkit.NewReceiver(t)
		w, request := r.shipped(name, tasks), encode(object{"assignees": parties})

		e := w.run(request).parksAt("Await", 1)
		var results []object
		for _, party := range parties {
			var task struct{ Assignee, CallbackURL string }
			if err := json.Unmarshal(tasks.Next().Body, &task); err != nil {
				t.Fatal(err)
			}
			r.tarry.Answer(task.CallbackURL, fmt.Sprintf(`"done by %s"`, task.Assignee)).Is(http.StatusOK)
			results = append(results, object{"party": party, "answer": "done by " + party})
		}
		e.succeeds().puts("Process the results", "results", "["+encode(results)+"]")
		if len(tasks.All()) != len(parties) || len(e.waits()) != 1 {
			t.Errorf("%s made %d tasks and %d waits", name, len(tasks.All()), len(e.waits()))
		}

		w.run(request).parksAt("Await", 1).answer(parties[0], `1`).runOutOfTime().succeeds().
			puts("Chase the rest", "", encode([]object{{"answered": parties[:1], "missing": parties[1:]}}))
	}
}

func TestShippedApprovalWorkflow(t *testing.T) {
	t.Parallel()
	w := newRig(t).shipped("approval", testkit.NewReceiver(t))
	ask := func() *execution {
		return w.run(`{"invoice": 1042, "approvers": ["alice", "bob"]}`).parksAt("Ask the approvers", 1).answer("alice", `{"decision": "approved"}`)
	}
	ask().answer("bob", `{"decision": "approved"}`).succeeds().puts("Pay", "", `[{"invoice": 1042, "approvedBy": ["alice", "bob"]}]`)
	ask().answer("bob", `{"decision": "rejected"}`).succeeds().puts("Decline", "rejectedBy", `[["bob"]]`)
	ask().runOutOfTime().succeeds().puts("Chase the rest", "missing", `[["bob"]]`)
}
