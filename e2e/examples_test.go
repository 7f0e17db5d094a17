package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

const (
	approved = `{"decision": "approved"}`
	rejected = `{"decision": "rejected"}`
)

func linkIn(message testkit.Received) string {
	return regexp.MustCompile(callbackURL).FindString(string(message.Body))
}

func TestExampleDeployGate(t *testing.T) {
	t.Parallel()
	s, chat := testkit.NewServer(t), testkit.NewReceiver(t)
	for second, code := range map[string]int{approved: 0, rejected: 3} {
		job := startScript(t, append(s.ClientEnv(), "VERSION=v2", "DIRECT_MESSAGE_HOOK="+chat.URL), "examples/deploy-gate/gate.sh")
		links := []string{linkIn(chat.Next()), linkIn(chat.Next())}
		s.Send("GET", links[0], "").Is(200, "Deploy v2 to production?")
		s.Answer(links[0], approved).Is(200)
		s.Answer(links[1], second).Is(200)
		output := job.exits(code)
		testkit.Same(t, []bool{strings.Contains(output, "deploying v2"), strings.Contains(output+job.said, "/c/")}, []bool{code == 0, false})
	}
}

func TestExampleChatApproval(t *testing.T) {
	t.Parallel()
	s, chat := testkit.NewServer(t), testkit.NewReceiver(t)
	ask := startScript(t, append(s.ClientEnv(), "CHAT_URL="+chat.URL, "CHAT_TOKEN=bot"), "examples/chat-approval/ask.sh")
	links := map[string]string{}
	for range 3 {
		message := chat.Next()
		testkit.Same(t, message.Header.Get("Authorization"), "Bearer bot")
		links[testkit.Decode[struct{ Channel string }](testkit.Reply{T: t, Body: string(message.Body)}).Channel] = linkIn(message)
	}
	s.Answer(links["U01ALICE"], approved).Is(200, "accepted")
	s.Answer(links["U03CY"], approved).Is(200, "complete")
	testkit.Same(t, testkit.Reply{T: t, Body: ask.exits(0)}.Wait().Pending, []string{"U02BOB"})
}

func TestExampleAgentReview(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	agent := startScript(t, s.ClientEnv(), "exec go run ./examples/agent-review")
	inbox, link := agent.says(`127\.0\.0\.1:\d+`), agent.says(callbackURL)
	s.Answer("http://"+inbox, `{"status": "complete"}`).Is(401)
	s.Send("GET", link, "").Is(200, "We have refunded the order.</textarea>")
	s.Answer(link, `{"decision": "approved", "reply": "Sorry, and refunded."}`).Is(200)
	testkit.Same(t, agent.exits(0), "replying to ticket 7: \"Sorry, and refunded.\"\n")
}
