package n8n_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/n8n"
)

// One test has everything that needs n8n killed, because a restart is slow.
func TestWaitsSurviveKillingN8NAndTarry(t *testing.T) {
	r := newRig(t)
	t.Cleanup(func() { r.n8n.start(t) })
	timers := r.build("Start > Items, Items > Wait, Wait > Resume", split("Items"),
		tarryNode("Wait", `{"waitFor": "duration", "amount": 20, "unit": "seconds"}`), noOp("Resume"))
	people := r.branches(tarryNode("Wait", `{%s}`, aliceAndBob)).run(oneItem).parksAt("Wait", 1)
	timer := timers.run(oneItem).parksAt("Wait", 1)

	r.n8n.kill()
	people.answer("alice", `"while n8n was down"`)
	r.tarry.Kill()
	r.tarry.Start()
	people.answer("bob", `"after Tarry's restart"`)
	if w := timer.wait(); w.Status != tarry.StatusWaiting {
		t.Fatalf("the timer was %s before the kills were over", w.Status)
	}
	r.n8n.start(t)

	people.leavesBy("Resume").puts("Resume", "calls.alice.body", `["while n8n was down"]`).puts("Resume", "calls.bob.body", `["after Tarry's restart"]`)
	t.Logf("the answers reached n8n at attempt %d", len(r.attempts(people.wait().ID)))
	timer.leavesBy("Resume").puts("Resume", "n", `[1]`).endedOnTime().notEarly("Resume", timer.wait().ParkedAt.Add(20*time.Second), patience)
}

// The protocol's own tests are in internal/n8n. Here n8n makes the calls, and Tarry is killed between them.
func TestProtocolFromN8N(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key := object{"httpBearerAuth": r.addCredential("Internal token", "httpBearerAuth", object{"token": r.tarry.Key})}
	call := func(name, method, path, body string) node {
		return stock(name, "httpRequest", 4.2, `{"method": %q, "url": %q, "sendBody": %t, "specifyBody": "json", "jsonBody": %q,
			"authentication": "genericCredentialType", "genericAuthType": "httpBearerAuth"}`, method, r.tarry.URL+n8n.Prefix+path, body != "", body).with("credentials", key)
	}
	r.build("Start > Register, Register > First, First > Status",
		call("Register", "POST", "/register", `={{ {executionId: '7', resumeUrl: $execution.resumeUrl, expectedCalls: [{matchKey: 'a'}, {matchKey: 'b'}]} }}`),
		call("First", "POST", "/callback/7", `{"matchKey": "a", "payload": 1}`), call("Status", "GET", "/status/7", ""),
	).run(`{}`).succeeds().puts("Register", "success", `[true]`).puts("First", "pending", `[["b"]]`).puts("Status", "receivedCalls", `[{"a": 1}]`)
	r.tarry.Call(http.MethodPost, n8n.Prefix+"/callback/7", `{"matchKey": "b", "payload": 2}`).Is(http.StatusOK, `"allReceived":true`)

	r.tarry.Kill()
	r.tarry.Start()
	r.build("Start > Again, Again > Cleanup", call("Again", "POST", "/callback/7", `{"matchKey": "b"}`), call("Cleanup", "DELETE", "/cleanup/7", "")).
		run(`{}`).succeeds().puts("Again", "allReceived", `[true]`).puts("Again", "calls", `[{"a": 1, "b": 2}]`).puts("Cleanup", "success", `[true]`)
}
