package n8n_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// execution is an execution in n8n, as it was when last read.
type execution struct {
	*rig
	id, status string
	raw        string
	saved      savedData
}

type savedData struct {
	ResumeToken string
	ResultData  struct {
		LastNodeExecuted string
		Error            struct{ Message, Description string }
		RunData          map[string][]nodeRun
	}
}

type nodeRun struct {
	StartTime int64
	Data      struct{ Main [][]item }
}

type item struct {
	JSON       object
	Binary     map[string]object
	PairedItem any
}

func (e *execution) read() {
	e.t.Helper()
	stored := data[struct{ Status, Data string }](e.call(http.MethodGet, "/rest/executions/"+e.id, nil))
	var table []any
	e.status, e.raw, e.saved = stored.Status, stored.Data, savedData{}
	err := json.Unmarshal([]byte(stored.Data), &table)
	if err == nil && len(table) > 0 { // a test execution has no data while it runs
		err = json.Unmarshal([]byte(encode(unflatten(table, table[0]))), &e.saved)
	}
	if err != nil {
		e.t.Fatal(err)
	}
}

// unflatten reads n8n's stored form, in which every string inside a list or an
// object is an index into a table of values.
func unflatten(table []any, value any) any {
	resolve := func(member any) any {
		if reference, isReference := member.(string); isReference {
			index, _ := strconv.Atoi(reference)
			return unflatten(table, table[index])
		}
		return member
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, member := range value {
			list[i] = resolve(member)
		}
		return list
	case object:
		members := object{}
		for name, member := range value {
			members[name] = resolve(member)
		}
		return members
	}
	return value
}

// reaches waits for a status and a condition, and gives up if the execution ends otherwise.
func (e *execution) reaches(status string, holds func() bool) *execution {
	e.t.Helper()
	eventually(e.t, func() error {
		e.t.Helper()
		if e.read(); e.status == status && holds() {
			return nil
		}
		result := e.saved.ResultData
		err := fmt.Errorf("execution %s is %s at %s, want %s: %+v", e.id, e.status, result.LastNodeExecuted, status, result.Error)
		if !slices.Contains([]string{"new", "running", "waiting"}, e.status) {
			e.t.Fatal(err)
		}
		return err
	})
	return e
}

func (e *execution) succeeds() *execution {
	e.t.Helper()
	return e.reaches("success", func() bool { return true })
}

// parksAt waits until the execution is parked in that run of a node, counted from 1.
func (e *execution) parksAt(name string, run int) *execution {
	e.t.Helper()
	return e.reaches("waiting", func() bool { return e.saved.ResultData.LastNodeExecuted == name && e.runs(name) == run })
}

// failsAt waits for a node's error, whose message and description must have each phrase.
func (e *execution) failsAt(name string, phrases ...string) *execution {
	e.t.Helper()
	result := e.reaches("error", func() bool { return true }).saved.ResultData
	text := result.Error.Message + " " + result.Error.Description
	for _, phrase := range phrases {
		if result.LastNodeExecuted != name || !strings.Contains(text, phrase) {
			e.t.Errorf("%s failed with %q; want %s to fail with %q", result.LastNodeExecuted, text, name, phrase)
		}
	}
	return e
}

// retry is the editor's Retry. It is parked or over when n8n answers.
func (e *execution) retry() *execution {
	e.t.Helper()
	retried := data[struct{ ID string }](e.call(http.MethodPost, "/rest/executions/"+e.id+"/retry", object{}))
	return &execution{rig: e.rig, id: retried.ID}
}

func (e *execution) runs(name string) int { return len(e.saved.ResultData.RunData[name]) }

// ran checks how often each node ran.
func (e *execution) ran(want map[string]int) *execution {
	e.t.Helper()
	for name, times := range want {
		if e.runs(name) != times {
			e.t.Errorf("%s ran %d times, want %d", name, e.runs(name), times)
		}
	}
	return e
}

// items returns what left a node by its first output, in all of its runs.
func (e *execution) items(name string) (items []item) {
	e.t.Helper()
	for _, run := range e.saved.ResultData.RunData[name] {
		if len(run.Data.Main) > 0 {
			items = append(items, run.Data.Main[0]...)
		}
	}
	if len(items) == 0 {
		e.t.Fatalf("%s put out nothing", name)
	}
	return items
}

// puts checks the value at a path of each of a node's items against a JSON list.
func (e *execution) puts(name, path, want string) *execution {
	e.t.Helper()
	var got []any
	for _, item := range e.items(name) {
		var value any = item.JSON
		for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
			members, _ := value.(object)
			value = members[step]
		}
		got = append(got, value)
	}
	var wanted any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil || encode(got) != encode(wanted) {
		e.t.Errorf("%s put out %q = %.1000s, want %.1000s", name, path, encode(got), want)
	}
	return e
}

func (e *execution) startOf(name string) time.Time {
	e.t.Helper()
	if e.runs(name) == 0 {
		e.t.Fatalf("%s did not run", name)
	}
	return time.UnixMilli(e.saved.ResultData.RunData[name][0].StartTime)
}

// waits returns the execution's waits in Tarry, oldest first.
func (e *execution) waits() []tarry.Wait {
	e.t.Helper()
	waits := testkit.Decode[tarry.WaitPage](e.tarry.Call(http.MethodGet, "/v1/waits?label=n8n.execution="+e.id, "").Is(http.StatusOK)).Items
	slices.Reverse(waits)
	return waits
}

// wait returns the execution's latest wait, with its URLs.
func (e *execution) wait() tarry.Wait {
	e.t.Helper()
	waits := e.waits()
	if len(waits) == 0 {
		e.t.Fatalf("execution %s has no wait", e.id)
	}
	w := waits[len(waits)-1]
	w.URLs = testkit.Decode[tarry.URLs](e.tarry.Call(http.MethodGet, "/v1/waits/"+w.ID+"/urls", "").Is(http.StatusOK))
	return w
}

// answer posts for a party of the execution's latest wait.
func (e *execution) answer(party, body string) *execution {
	e.t.Helper()
	e.tarry.Answer(e.wait().CallbackURLs[party], body).Is(http.StatusOK)
	return e
}

// resumeURL is where a node of this execution is resumed.
func (e *execution) resumeURL(suffix string) string {
	return fmt.Sprintf("%s/webhook-waiting/%s/%s?signature=%s", e.n8n.url, e.id, suffix, e.saved.ResumeToken)
}

// attempts returns the tries at delivering a wait's result.
func (r *rig) attempts(waitID string) (attempts []tarry.Attempt) {
	r.t.Helper()
	for _, event := range r.tarry.History(waitID) {
		if event.Delivery != nil && event.Delivery.Kind == "resume" {
			attempts = append(attempts, *event.Delivery)
		}
	}
	return attempts
}

// firstAttempt waits for the record of the first try at delivering a wait's result.
func (r *rig) firstAttempt(waitID string) (first tarry.Event) {
	r.t.Helper()
	eventually(r.t, func() error {
		for _, first = range r.tarry.History(waitID) {
			if first.Delivery != nil && first.Delivery.Kind == "resume" {
				return nil
			}
		}
		return fmt.Errorf("%s has no delivery", waitID)
	})
	return first
}

// attemptIsAnswered waits until n8n has answered a delivery of a wait with this status.
func (r *rig) attemptIsAnswered(waitID string, status int) {
	r.t.Helper()
	eventually(r.t, func() error {
		attempts := r.attempts(waitID)
		if slices.ContainsFunc(attempts, func(a tarry.Attempt) bool { return a.HTTPStatus == status }) {
			return nil
		}
		return fmt.Errorf("no delivery was answered %d: %+v", status, attempts)
	})
}

// notEarly checks that a node started at a deadline or soon after, and logs how soon.
func (e *execution) notEarly(name string, due time.Time, bound time.Duration) {
	e.t.Helper()
	late := e.startOf(name).Sub(due)
	if e.t.Logf("%s started %s after the deadline", name, late); late < 0 || late > bound {
		e.t.Errorf("want from 0 to %s", bound)
	}
}

// endedOnTime checks the deadline against Tarry's own record, which dates an attempt by its end.
// The bound allows for a busy machine, and is well under the 26 s by which n8n's own limit is late.
func (e *execution) endedOnTime() *execution {
	e.t.Helper()
	const bound = 10 * time.Second
	w := e.wait()
	if w.DueAt == nil || w.ResumedAt == nil {
		e.t.Fatalf("the wait did not end at a deadline: %+v", w)
	}
	for what, at := range map[string]tarry.Time{"the wait ended": *w.ResumedAt, "the first delivery was tried": e.firstAttempt(w.ID).At} {
		late := at.Sub(w.DueAt.Time)
		if e.t.Logf("%s %s after the deadline", what, late); late < 0 || late > bound {
			e.t.Errorf("want from 0 to %s", bound)
		}
	}
	return e
}
