package tarry_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func newClient(t *testing.T) (*tarry.Client, *testkit.Server) {
	t.Helper()
	server := testkit.NewServer(t)
	return tarry.NewClient(server.URL, server.Key), server
}

// must stops a test, with a stack that shows where, when a call that should work fails.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantProblem(t *testing.T, err error, status int) tarry.Problem {
	t.Helper()
	problem, ok := errors.AsType[*tarry.Problem](err)
	if !ok || problem.Status != status {
		t.Fatalf("error = %v, want a problem with status %d", err, status)
	}
	return *problem
}

func wantErrorWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func TestJSONPassesUntouched(t *testing.T) {
	client, _ := newClient(t)
	const payload = `{"z":8202522731445525542,"a":1.10,"html":"<a href=\"x\">&</a>","nul":"\u0000"}`
	created := must(client.CreateWait(t.Context(), tarry.WaitRequest{Data: json.RawMessage(payload)}))
	receipt := must(tarry.Answer(t.Context(), created.CallbackURL, json.RawMessage(payload)))
	wait := must(client.AwaitWait(t.Context(), created.ID))

	equal(t, "receipt", receipt.Status, tarry.ReceiptComplete)
	equal(t, "data", string(wait.Data), payload)
	equal(t, "body", string(wait.Calls["default"].Body), payload)
	equal(t, "data without payloads", string(must(client.GetWait(t.Context(), wait.ID, tarry.WithoutPayloads())).Data), "")
}

func TestCreateWaitJSON(t *testing.T) {
	client, _ := newClient(t)
	for request, keyPrefix := range map[string]string{
		``:                                     "auto_",
		` { } `:                                "auto_",
		"\uFEFF{\"timeout\": \"1h\"}\r\n":      "auto_",
		`{"data": {"idempotencyKey": "}"}}`:    "auto_",
		`{"idempotencyKey": null}`:             "auto_",
		`{"idempotencyKey": null , "data": 1}`: "auto_",
		`{"idempotencyKey": "mine"}`:           "mine",
		`{"idempotency\u004bey": "escaped!"}`:  "escaped!",
	} {
		wait, err := client.CreateWaitJSON(t.Context(), []byte(request))
		if err != nil || !strings.HasPrefix(wait.IdempotencyKey, keyPrefix) {
			t.Errorf("%q gave %+v, %v; want a key that starts with %q", request, wait, err, keyPrefix)
		}
	}

	_, err := client.CreateWaitJSON(t.Context(), []byte(`{"timout": "1h"}`))
	equal(t, "field", wantProblem(t, err, http.StatusUnprocessableEntity).Errors[0].Field, "timout")
	_, err = client.CreateWaitJSON(t.Context(), []byte(`{"timeout": `))
	wantProblem(t, err, http.StatusBadRequest)
}

func TestEqualRequestsWithoutAKeyAreSeparateWaits(t *testing.T) {
	client, _ := newClient(t)
	create := func(key string) string {
		return must(client.CreateWait(t.Context(), tarry.WaitRequest{IdempotencyKey: key})).ID
	}
	if first, second := create(""), create(""); first == second {
		t.Error("two creates without a key gave one wait")
	}
	equal(t, "id with the same key", create("order-1"), create("order-1"))
}

func TestDryRunStoresNothing(t *testing.T) {
	client, _ := newClient(t)
	equal(t, "dryRun", must(client.DryRunWait(t.Context(), tarry.WaitRequest{Duration: "1h"})).DryRun, true)
	equal(t, "dryRun from JSON", must(client.DryRunWaitJSON(t.Context(), []byte(`{}`))).DryRun, true)
	equal(t, "waits", len(must(client.ListWaits(t.Context(), tarry.WaitFilter{})).Items), 0)
}

func TestAllWaitsCrossesPages(t *testing.T) {
	client, _ := newClient(t)
	labels := map[string]string{"query": "a=1,b=2 &c+é", "team": "x"}
	var want []string
	for range 5 {
		want = append(want, must(client.CreateWait(t.Context(), tarry.WaitRequest{Labels: labels})).ID)
		must(client.CreateWait(t.Context(), tarry.WaitRequest{Labels: map[string]string{"team": "x"}}))
	}
	slices.Reverse(want)

	all := client.AllWaits(t.Context(), tarry.WaitFilter{Labels: labels, Status: tarry.StatusWaiting, Limit: 2})
	for _, stopAfter := range []int{3, 5, 6} {
		var got []string
		for wait, err := range all {
			if got = append(got, must(wait, err).ID); len(got) == stopAfter {
				break
			}
		}
		if !slices.Equal(got, want[:min(stopAfter, len(want))]) {
			t.Errorf("first %d = %v, want them from %v", stopAfter, got, want)
		}
	}

	var last error
	for _, last = range client.AllWaits(t.Context(), tarry.WaitFilter{Status: "asleep"}) {
		continue
	}
	wantProblem(t, last, http.StatusUnprocessableEntity)
}

func TestManagingAWait(t *testing.T) {
	client, _ := newClient(t)
	ctx := t.Context()
	wait := must(client.CreateWait(ctx, tarry.WaitRequest{Callbacks: tarry.Names("alice", "bob"), Timeout: "1h"}))

	equal(t, "bob's URL", must(client.WaitURLs(ctx, wait.ID)).CallbackURLs["bob"], wait.CallbackURLs["bob"])
	equal(t, "status after a block", must(client.GetWait(ctx, wait.ID, tarry.Block(1500*time.Microsecond))).Status, tarry.StatusWaiting)
	equal(t, "deadline", must(client.UpdateWait(ctx, wait.ID, tarry.Update{Timeout: "never"})).DueAt, nil)
	equal(t, "reason", must(client.CancelWait(ctx, wait.ID, "not needed")).Reason, "not needed")
	equal(t, "status after a long block", must(client.GetWait(ctx, wait.ID, tarry.Block(5*time.Minute))).Status, tarry.StatusCancelled)
	equal(t, "events", len(must(client.WaitHistory(ctx, wait.ID)).Items), 3)

	_, err := tarry.Answer(ctx, wait.CallbackURLs["bob"], nil)
	equal(t, "waitStatus", wantProblem(t, err, http.StatusGone).WaitStatus, tarry.StatusCancelled)
	equal(t, "last state", must(client.ClearWait(ctx, wait.ID)).Status, tarry.StatusCancelled)
	_, err = client.ClearWait(ctx, wait.ID)
	wantProblem(t, err, http.StatusNotFound)
}

func TestDeliveriesVerify(t *testing.T) {
	client, _ := newClient(t)
	receiver := testkit.NewReceiver(t)
	secret := must(client.SigningSecret(t.Context()))
	wait := must(client.CreateWait(t.Context(), tarry.WaitRequest{
		Notify: &tarry.Notify{Target: tarry.Target{URL: receiver.URL}},
		Resume: &tarry.Target{URL: receiver.URL},
	}))

	notification := receiver.Next()
	equal(t, "the notification's fault", tarry.VerifySignature(secret, notification.Header, notification.Body), nil)
	_, err := tarry.VerifyDelivery(secret, notification.Header, notification.Body)
	wantErrorWith(t, err, "is not a wait")

	must(tarry.Answer(t.Context(), wait.CallbackURL, "done"))
	result := receiver.Next()
	equal(t, "delivered", must(tarry.VerifyDelivery(secret, result.Header, result.Body)).Status, tarry.StatusComplete)
	must(client.Redeliver(t.Context(), wait.ID))
	result = receiver.Next()
	equal(t, "redelivered", must(tarry.VerifyDelivery(secret, result.Header, result.Body)).ID, wait.ID)
}

func TestBackup(t *testing.T) {
	client, _ := newClient(t)
	must(client.CreateWait(t.Context(), tarry.WaitRequest{Data: json.RawMessage(`"a mark to find"`)}))
	var saved bytes.Buffer
	equal(t, "size", must(client.Backup(t.Context(), &saved)), int64(saved.Len()))
	equal(t, "holds the wait", bytes.Contains(saved.Bytes(), []byte("a mark to find")), true)
}

func TestIDsCannotNameAnotherPath(t *testing.T) {
	client, _ := newClient(t)
	wait := must(client.CreateWait(t.Context(), tarry.WaitRequest{}))
	for _, id := range []string{"", ".", "..", "/", "../signing-secret", wait.ID + "/urls", wait.ID + "?x", wait.ID + "#x", "%zz"} {
		if _, err := client.GetWait(t.Context(), id); !tarry.IsStatus(err, http.StatusNotFound) {
			t.Errorf("id %q gave %v, want 404", id, err)
		}
	}
}

func TestBaseURLs(t *testing.T) {
	_, server := newClient(t)
	prefixed := httptest.NewServer(http.StripPrefix("/tools/tarry", httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL)))))
	defer prefixed.Close()
	for _, base := range []string{server.URL + "/", prefixed.URL + "/tools/tarry", prefixed.URL + "/tools/tarry/\n"} {
		if _, err := tarry.NewClient(base, server.Key+"\r\n").CreateWait(t.Context(), tarry.WaitRequest{}); err != nil {
			t.Errorf("%q: %v", base, err)
		}
	}
	for _, base := range []string{"", "localhost:1", "127.0.0.1:1", "ftp://127.0.0.1:1"} {
		_, err := tarry.NewClient(base, server.Key).AwaitWait(t.Context(), "wait_1")
		wantErrorWith(t, err, "must be http:// or https://")
	}
}

func TestPrintingAClientHidesItsKey(t *testing.T) {
	client := tarry.NewClient("https://user:password@tarry.example/prefix", "a-secret-key")
	equal(t, "client", fmt.Sprintf("%+v", client), "tarry client of https://tarry.example")
}
