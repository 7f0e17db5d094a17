package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func serverWithSecrets(t *testing.T, secrets map[string]string) *testkit.Server {
	return testkit.NewServer(t, func(c *server.Config) {
		// The invoice example has a due date, which must still be ahead.
		shift := time.Until(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
		c.Clock = func() time.Time { return time.Now().Add(shift) }
		c.Secrets = secrets
	})
}

func runExample(t *testing.T, caller *testkit.Caller, example, flags string) *program {
	t.Helper()
	return startScript(t, caller.ClientEnv(), "cd examples/"+example+" && exec tarry run flow.yaml --input input.json "+flags)
}

func exampleOutput(t *testing.T, run *program) string {
	t.Helper()
	compact, err := json.Marshal(testkit.Reply{T: t, Body: run.exits(0)}.Run().Output)
	testkit.Same(t, err, nil)
	return string(compact)
}

func textField(t *testing.T, message testkit.Received, name string) string {
	t.Helper()
	text, _ := testkit.Decode[map[string]any](testkit.Reply{T: t, Body: string(message.Body)})[name].(string)
	return text
}

func TestFlowExamplesDryRun(t *testing.T) {
	t.Parallel()
	noServer := &testkit.Caller{T: t, URL: "none"}
	for _, test := range []struct {
		example, simulate string
		code              int
		shows             string
	}{
		{"invoice-approval", "approve=complete", 0, "1250.50"},
		{"invoice-approval", "approve=timeout", 0, "No answer from alice, bob, cy."},
		{"invoice-approval", "approve=timeout --simulate escalate=timeout", 2, "Stopped"},
		{"invoice-approval", "approve=rejected", 3, "Stopped"},
		{"approver-tasks", "signOff=@task-done.json", 0, `{"name":"support","note":"Looks good."}`},
		{"draft-review", "draft=@model-reply.json", 0, `http.body.reply   "We have refunded the order."`},
		{"render-job", "render=@callback.json", 0, "https://cdn.example/intro.mp4"},
	} {
		shown := runExample(t, noServer, test.example, "--dry-run --simulate "+test.simulate).exits(test.code)
		if !strings.Contains(shown, test.shows) || test.code != 0 && strings.Contains(shown, "pay (http)") {
			t.Errorf("%s with %s should show %q, and pay only if complete:\n%s", test.example, test.simulate, test.shows, shown)
		}
	}
}

func TestFlowExampleInvoiceApproval(t *testing.T) {
	t.Parallel()
	for name, escalates := range map[string]bool{"two of three": false, "escalated": true} {
		t.Run(name, func(t *testing.T) {
			chat, bank := testkit.NewReceiver(t), testkit.NewReceiver(t)
			s := serverWithSecrets(t, map[string]string{"CHAT_URL": chat.URL, "BANK_URL": bank.URL, "BANK_TOKEN": "the-bank-token"})
			run := runExample(t, &s.Caller, "invoice-approval", "")
			id, links := run.says(`run_\w+`), map[string]string{}
			for range 3 {
				message := chat.Next()
				links[textField(t, message, "to")] = linkIn(message)
			}
			s.Answer(links["alice"], approved).Is(200)
			second := links["cy"]
			if escalates {
				s.Advance(73 * time.Hour)
				message := chat.Next()
				testkit.Same(t, textField(t, message, "to"), "dana")
				testkit.Same(t, strings.HasPrefix(textField(t, message, "text"), "No answer from bob, cy."), true)
				second = linkIn(message)
			}
			s.Answer(second, approved).Is(200)

			s.AwaitStep(id, "hold")
			testkit.Same(t, len(bank.All()), 0)
			s.Advance(60 * 24 * time.Hour)
			run.exits(0)
			payment := bank.Next()
			testkit.Same(t, payment.Header.Get("Authorization"), "Bearer the-bank-token")
			testkit.Same(t, string(payment.Body), `{"reference":"INV-1042","total":1250.50,"currency":"EUR"}`)
			testkit.Same(t, strings.Contains(run.said, "/c/"), false)
		})
	}
}

func TestFlowExampleInvoiceStartsOnce(t *testing.T) {
	t.Parallel()
	chat := testkit.NewReceiver(t)
	p := testkit.StartProcess(t, testkit.ProcessOptions{Env: []string{"TARRY_SECRET_CHAT_URL=" + chat.URL}})
	detach := func() tarry.Run {
		return testkit.Reply{T: t, Body: runExample(t, &p.Caller, "invoice-approval", "--detach").exits(0)}.Run()
	}
	first, second := detach(), detach()
	testkit.Same(t, second.ID, first.ID)
	testkit.Same(t, second.Status, tarry.RunWaiting)
}

func TestFlowExampleApproverTasks(t *testing.T) {
	t.Parallel()
	tracker := testkit.NewReceiver(t)
	s := serverWithSecrets(t, map[string]string{"TASKS_URL": tracker.URL})
	run := runExample(t, &s.Caller, "approver-tasks", "")
	for range 3 {
		task := tracker.Next()
		webhook := textField(t, task, "webhook")
		s.Answer(webhook, `{"state": "in progress"}`).Is(200, "ignored")
		s.Answer(webhook, `{"state": "done", "note": "by `+textField(t, task, "assignee")+`"}`).Is(200)
	}
	testkit.Same(t, exampleOutput(t, run), `[{"name":"legal","note":"by legal"},{"name":"security","note":"by security"},{"name":"support","note":"by support"}]`)
}

func TestFlowExampleDraftReview(t *testing.T) {
	t.Parallel()
	model, chat, helpdesk := testkit.NewReceiver(t), testkit.NewReceiver(t), testkit.NewReceiver(t)
	model.Reply(200, `{"choices": [{"message": {"content": "We have refunded the order."}}]}`, "Content-Type", "application/json")
	s := serverWithSecrets(t, map[string]string{"MODEL_URL": model.URL, "MODEL_KEY": "the-model-key", "CHAT_URL": chat.URL, "HELPDESK_URL": helpdesk.URL})
	run := runExample(t, &s.Caller, "draft-review", "")

	link := linkIn(chat.Next())
	s.Send("GET", link, "").Is(200, "We have refunded the order.</textarea>")
	testkit.Same(t, len(helpdesk.All()), 0)
	s.Answer(link, `{"decision": "approved", "reply": "Sorry, and refunded."}`).Is(200)
	run.exits(0)
	testkit.Same(t, string(helpdesk.Next().Body), `{"ticket":7,"reply":"Sorry, and refunded."}`)
}

func TestFlowExampleRenderJob(t *testing.T) {
	t.Parallel()
	renderer := testkit.NewReceiver(t)
	s := serverWithSecrets(t, map[string]string{"RENDER_URL": renderer.URL})
	renderer.Handle(func(_ http.ResponseWriter, _ *http.Request, job testkit.Received) {
		s.Answer(linkIn(job), `{"status": "rendering"}`)
		s.Answer(linkIn(job), `{"status": "succeeded", "videoUrl": "https://cdn.example/intro.mp4"}`)
	})
	testkit.Same(t, exampleOutput(t, runExample(t, &s.Caller, "render-job", "")), `{"scene":"intro","video":"https://cdn.example/intro.mp4"}`)
}
