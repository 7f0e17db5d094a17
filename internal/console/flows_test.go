package console_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

const review = `name: review
trigger: webhook
steps:
  - id: approve
    wait: {approval: {title: "Publish {{ trigger.payload.title }}?"}}
    on:
      rejected: end
  - id: note
    set: {published: "{{ trigger.payload.title }}"}
`

// drawn returns the paths of the steps that the diagram shows as entered.
func drawn(reply testkit.Reply) []string {
	var paths []string
	for _, path := range matches(reply.Is(200), `<a class="node \w+" href="[^"]*step=([^"#&]+)`) {
		paths = append(paths, strings.ReplaceAll(path, "%2F", "/"))
	}
	return paths
}

func TestAFlowIsCheckedSavedAndDeleted(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.post("new-flow", "source", review, "check", "1").Is(200, "The file is valid")
		o.get("flows/review").Is(404)
		o.post("new-flow", "source", strings.Replace(review, "rejected: end", "rejected: stop", 1), "save", "1").Is(422, "Line 7, column 17", "rejected: <mark>s</mark>top")
		o.post("new-flow", "source", strings.TrimPrefix(review, "name: review\n"), "save", "1").Is(422, "is missing")
		o.post("new-flow", "source", "", "save", "1").Is(422)
		o.act("new-flow", "source", strings.ReplaceAll(review, "\n", "\r\n"), "save", "1").Is(200, "The flow is saved")
		o.post("new-flow", "source", review, "save", "1").Is(422, "already a flow")
		testkit.Same(t, o.PutFlow("review", review).Version, 1)

		o.post("flows/review/edit", "source", strings.Replace(review, "review", "other", 1), "save", "1").Is(422, "Line 1")
		o.act("flows/review/edit", "source", strings.Replace(review, "id: note", "id: record", 1), "save", "1").Is(200, "Version 2", "record")
		lacks(o.get("flows/review?version=1").Is(200, "New runs use"), "record", "/start")
		o.get("flows/review/edit?version=1").Is(200, "id: note")

		before := testkit.Decode[tarry.Flow](o.Call("GET", "/v1/flows/review", "")).TriggerURL
		o.act("flows/review/rotate").Is(200, "new trigger URL")
		o.Answer(before, "{}").Is(404)

		run := o.StartRun("review", `{"title": "A"}`)
		o.act("flows/review/delete").Is(200, "deleted", "Write the first one")
		o.get(matches(o.get("runs/"+run.ID), `href="(flows/review[^"]*)"`)[0]).Is(200, "has been deleted")

		o.PutFlow("größe", "steps: [{id: a, set: 1}]")
		o.get(matches(o.get("flows"), `class="name" href="([^"]+)"`)[0]).Is(200, "größe")
	})
}

func TestANewFlowDoesNotReplaceOneThatCannotBeRead(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("review", review)
		_, err := o.SQL().Exec(`UPDATE flow_versions SET source = $1`, []byte("{"))
		testkit.Same(t, err, nil)
		o.Restart()
		o.post("new-flow", "source", review, "save", "1").Is(500, "id: approve")
	})
}

func TestADryRunStoresNothingAndALiveStartDoes(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("review", review)
		const input = `{"title": "Spring"}`
		o.post("flows/review/try", "input", input, "focus", "note").Is(200, "Completed.", "published")
		o.post("flows/review/try", "input", input, "step", "approve").Is(200, "as far as the step", "Publish Spring?", "Would be due")
		o.post("flows/review/try", "input", input, "simulate.approve", "rejected").Is(200, "Stopped by the rejected handler", `class="handler taken"`)
		o.post("flows/review/try", "input", "{}").Is(200, "trigger.payload.title", "failed")
		o.post("flows/review/try", "input", "{").Is(422, `id="about-input" class="fault"`)
		o.post("flows/review/try", "simulate.approve", "odd").Is(422, `id="about-simulate.approve" class="fault"`)
		testkit.Same(t, o.post("flows/review/try", "input", input, "download", "1").Run().DryRun, true)
		o.post("flows/review/start", "input", input, "review", "1").Is(200, "Spring", "Start the run")
		testkit.Same(t, len(listed(o.get("runs")))+len(listed(o.get("waits"))), 0)

		o.post("flows/review/start", "input", input, "labels", "desk").Is(422, `id="about-labels" class="fault"`)
		o.act("flows/review/start", "input", input, "labels", "desk=news", "idempotencyKey", "spring").Is(200, "The run has started", "Publish Spring?")
		o.act("flows/review/start", "input", input, "idempotencyKey", "spring").Is(200, "nothing new was made")
		testkit.Same(t, len(listed(o.get("runs?label=desk%3Dnews"))), 1)
	})
}

func TestRunsAreFilteredFoundAndCancelled(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("review", review)
		o.PutFlow("pause", `{idempotencyKey: "{{ trigger.payload }}", labels: {kind: pause}, steps: [{id: rest, wait: {duration: 1h}}]}`)
		a, b, c := o.StartRun("review", `{"title": "A"}`), o.StartRun("pause", `"b"`), o.StartRun("pause", `"c"`)
		o.Create(`{}`)
		testkit.Same(t, listed(o.get("runs?flow=pause&status=waiting").Is(200, "At the step </span>rest")), []string{c.ID, b.ID})
		testkit.Same(t, listed(o.get("waits?flow=review")), []string{a.Steps[0].WaitID})
		testkit.Same(t, target(o.get("find?q=b")), "runs/"+b.ID)
		o.get("waits/"+a.Steps[0].WaitID).Is(200, "runs/"+a.ID)

		o.act("cancel-runs?id="+b.ID).Is(200, "Cancelled 1.")
		o.act("cancel-runs?id="+b.ID).Is(200, "Cancelled 0.")
		o.act("cancel-runs?label=kind%3Dpause").Is(200, "Cancelled 1.")
		testkit.Same(t, listed(o.get("runs?status=waiting")), []string{a.ID})
		o.post("runs/"+a.ID+"/retry").Is(409, "only a failed run")
		o.act("runs/"+a.ID+"/cancel", "reason", "Withdrawn.").Is(200, "Cancelled: Withdrawn.")
		testkit.Same(t, o.Get(a.Steps[0].WaitID).Status, tarry.StatusCancelled)
		o.get("runs/run_0").Is(404, "There is no run")
	})
}

func TestTheDiagramFollowsARetry(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		receiver := testkit.NewReceiver(t)
		receiver.Reply(http.StatusForbidden, "")
		o.PutFlow("ask", `steps: [{id: hear, wait: {ask: [{id: tell, http: {url: %q, body: {to: "{{ $callbackUrl }}"}}}]}}, {id: last, set: 1}]`, receiver.URL)
		run := o.AwaitRun(o.StartRun("ask", `{"n": 12345678901234567890}`).ID)
		page := "runs/" + run.ID
		testkit.Same(t, drawn(o.get(page).Is(200, "403", "Retry…")), []string{"hear", "hear/ask/tell"})
		testkit.Same(t, o.get(page+"/value?step=hear&part=input").Body, `{"n":12345678901234567890}`)
		o.get(page + "/value?step=last").Is(404)

		receiver.Reply(http.StatusOK, "")
		o.act(page+"/retry").Is(200, "taken up again")
		o.Answer(o.AwaitStep(run.ID, "hear").CallbackURL, "{}").Is(200)
		testkit.Same(t, o.AwaitRun(run.ID).Status, tarry.RunComplete)
		testkit.Same(t, drawn(o.get(page).Is(200, "terminal reached")), []string{"hear", "hear/ask~2/tell", "last"})
		testkit.Same(t, o.get(page+"/value").Body, "1")
	})
}

func TestALongLoopIsDrawnOneItemAtATime(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("batch", `steps:
  - id: all
    each:
      in: "{{ trigger.payload }}"
      steps:
        - id: pick
          switch:
            - if: "{{ $item }}"
              steps: [{id: hold, wait: {}}]
            - steps: []`)
		items := make([]bool, 1200)
		items[1150] = true
		input, _ := json.Marshal(items)
		page := "runs/" + o.StartRun("batch", string(input)).ID
		testkit.Eventually(t, "the run parks", func() bool { return strings.Contains(o.get(page).Body, "on its callback") })
		testkit.Same(t, drawn(o.get(page).Is(200, "1,150 of 1,200 done", "all/<wbr>1150/<wbr>pick", `value="1151"`)), []string{"all", "all/1150/pick", "all/1150/pick/0/hold"})
		testkit.Same(t, drawn(o.get(page+"?loop=all&item=1100").Is(200, `Otherwise</strong><span class="unseen"> (taken)`)), []string{"all", "all/1099/pick"})
		testkit.Same(t, drawn(o.get(page+"?step=all/99999/")), []string{"all"})
		o.get(page+"?step=%00").Is(200, "Select a step")
		o.get(matches(o.get(page), `href="([^"]+)" rel="next"`)[0]).Is(200, "all/<wbr>49/<wbr>pick")
	})
}

func TestTheOverviewShowsOnlyTheLatestFailuresOfTheWeek(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("slow", "steps: [{id: hear, wait: {timeout: 1h}}]")
		o.PutFlow("quick", "steps: [{id: stop, fail: No luck.}]")
		slow := o.StartRun("slow", "null")
		for range 4 {
			o.AwaitRun(o.StartRun("quick", "null").ID)
		}
		o.Advance(time.Hour)
		o.AwaitRun(slow.ID)
		testkit.Same(t, matches(o.get("").Is(200, "More failed runs"), `A run of (\w+) failed`), []string{"slow", "quick", "quick"})
		o.Advance(8 * 24 * time.Hour)
		lacks(signIn(o.Server).get("").Is(200), "failed runs", "A run of")
	})
}

func TestAHandlerIsDrawnAsTakenOnlyIfItWas(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("race", `steps: [{id: race, parallel: {join: first, branches: {a: [{id: wins, wait: {}}], b: [{id: loses, wait: {}, on: {cancelled: end}}]}}}]`)
		lost, cancelled := o.StartRun("race", "null").ID, o.StartRun("race", "null").ID
		o.Answer(o.AwaitStep(lost, "race/a/wins").CallbackURL, "{}").Is(200)
		o.act("waits/" + o.AwaitStep(cancelled, "race/b/loses").WaitID + "/cancel")
		testkit.Same(t, []tarry.RunStatus{o.AwaitRun(lost).Status, o.AwaitRun(cancelled).Status}, []tarry.RunStatus{tarry.RunComplete, tarry.RunStopped})
		lacks(o.get("runs/"+lost).Is(200, "Cancelled"), "handler taken")
		o.get("runs/"+cancelled).Is(200, "handler taken")
	})
}

func TestADoubleClickRetriesOnce(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("broken", `steps: [{id: only, set: "{{ $json.a.b.c() }}"}]`)
		run := o.AwaitRun(o.StartRun("broken", `{}`).ID)
		retry := "runs/" + run.ID + "/retry?retries=0"
		o.get("runs/"+run.ID).Is(200, `href="`+retry+`"`)
		o.get(retry).Is(200, `action="./`+retry+`"`)
		o.act(retry)
		o.act(retry)
		testkit.Same(t, o.AwaitRun(run.ID).Retries, 1)
	})
}
