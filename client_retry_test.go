package tarry_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
	"github.com/tarry/tarry/internal/testkit/testproxy"
)

func newProxiedClient(t *testing.T, opts ...tarry.Option) (*tarry.Client, *testproxy.Proxy, *testkit.Server) {
	t.Helper()
	server := testkit.NewServer(t)
	proxy := testproxy.New(t, server.URL)
	return tarry.NewClient(proxy.URL, server.Key, opts...), proxy, server
}

func wantUnavailable(t *testing.T, err error, maybeApplied bool) {
	t.Helper()
	if unavailable, ok := errors.AsType[*tarry.UnavailableError](err); !ok || unavailable.MaybeApplied != maybeApplied {
		t.Errorf("error = %#v, want an UnavailableError with MaybeApplied %v", err, maybeApplied)
	}
}

func TestRetriedCreateMakesOneWait(t *testing.T) {
	for name, create := range map[string]func(context.Context, *tarry.Client) (*tarry.Wait, error){
		"struct": func(ctx context.Context, c *tarry.Client) (*tarry.Wait, error) {
			return c.CreateWait(ctx, tarry.WaitRequest{})
		},
		"JSON": func(ctx context.Context, c *tarry.Client) (*tarry.Wait, error) {
			return c.CreateWaitJSON(ctx, []byte(`{"timeout": "1h"}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, proxy, _ := newProxiedClient(t)
			proxy.Spoil(http.MethodPost, "/waits", testproxy.LoseAnswer, testproxy.CutAnswer, testproxy.Page(http.StatusGatewayTimeout))
			wait := must(create(t.Context(), client))
			equal(t, "requests", proxy.Requests.Load(), 4)
			equal(t, "has its URL", wait.CallbackURL != "", true)
			equal(t, "waits", len(must(client.ListWaits(t.Context(), tarry.WaitFilter{})).Items), 1)
		})
	}
}

func TestLostAnswers(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	ctx := t.Context()
	park := func(labels map[string]string) *tarry.Wait {
		return must(client.CreateWait(ctx, tarry.WaitRequest{Labels: labels}))
	}

	proxy.Spoil(http.MethodPost, "/cancel", testproxy.LoseAnswer)
	equal(t, "cancel", must(client.CancelWait(ctx, park(nil).ID, "")).Status, tarry.StatusCancelled)

	labels := map[string]string{"batch": "1"}
	labelled := park(labels)
	proxy.Spoil(http.MethodPost, "/cancel", testproxy.LoseAnswer)
	equal(t, "count of the last attempt", must(client.CancelWaits(ctx, labels, "")), 0)
	equal(t, "cancel by label", must(client.GetWait(ctx, labelled.ID)).Status, tarry.StatusCancelled)

	proxy.Spoil(http.MethodDelete, "", testproxy.LoseAnswer)
	_, err := client.ClearWait(ctx, labelled.ID)
	equal(t, "clear", err, tarry.ErrStateLost)

	// A request that was turned away cannot be why the wait is gone.
	proxy.Spoil(http.MethodDelete, "", testproxy.Page(http.StatusTooManyRequests))
	_, err = client.ClearWait(ctx, labelled.ID)
	wantProblem(t, err, http.StatusNotFound)

	callbackURL := strings.Replace(park(nil).CallbackURL, server.URL, proxy.URL, 1)
	proxy.Spoil(http.MethodPost, "", testproxy.LoseAnswer)
	equal(t, "answer", must(tarry.Answer(ctx, callbackURL, 1)).Status, tarry.ReceiptDuplicate)
}

func TestWhatIsNotRetried(t *testing.T) {
	hourHence := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for name, test := range map[string]struct {
		fault testproxy.Fault
		want  string
	}{
		"a proxy's 404":          {testproxy.Page(http.StatusNotFound), "answered 404 Not Found in text/html"},
		"a proxy's 500":          {testproxy.Page(http.StatusInternalServerError), "answered 500"},
		"a sign-in page":         {testproxy.Page(http.StatusOK), "not a reply of Tarry's"},
		"a far Retry-After":      {testproxy.Page(http.StatusServiceUnavailable, "Retry-After", "3600"), "answered 503"},
		"a far Retry-After date": {testproxy.Page(http.StatusTooManyRequests, "Retry-After", hourHence), "answered 429"},
	} {
		t.Run(name, func(t *testing.T) {
			client, proxy, server := newProxiedClient(t)
			proxy.Spoil(http.MethodGet, "", test.fault)
			_, err := client.GetWait(t.Context(), "wait_1")
			wantErrorWith(t, err, test.want)
			equal(t, "requests", proxy.Requests.Load(), 1)
			equal(t, "passes for the server's 404", tarry.IsStatus(err, http.StatusNotFound), false)
			equal(t, "shows the key", strings.Contains(err.Error(), server.Key), false)
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	client, proxy, _ := newProxiedClient(t)
	proxy.Spoil(http.MethodGet, "", testproxy.Page(http.StatusTooManyRequests, "Retry-After", "1"))
	start := time.Now()
	must(client.SigningSecret(t.Context()))
	equal(t, "came back early", time.Since(start) < time.Second, false)
}

func TestRetriesAreBounded(t *testing.T) {
	client, proxy, server := newProxiedClient(t, tarry.WithRetryFor(0))
	proxy.Spoil(http.MethodPost, "", testproxy.LoseAnswer)
	_, err := client.CreateWait(t.Context(), tarry.WaitRequest{})
	wantUnavailable(t, err, true)

	server.Stop()
	_, err = tarry.NewClient(server.URL, server.Key, tarry.WithRetryFor(100*time.Millisecond)).CreateWait(t.Context(), tarry.WaitRequest{})
	wantUnavailable(t, err, false)

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = tarry.NewClient(server.URL, server.Key, tarry.WithRetryFor(time.Hour)).GetWait(ctx, "wait_1")
	equal(t, "is the context's error", errors.Is(err, context.DeadlineExceeded), true)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	client, proxy, server := newProxiedClient(t, tarry.WithHTTPClient(&http.Client{}))
	elsewhere := testproxy.New(t, server.URL)
	proxy.Spoil(http.MethodGet, "", testproxy.Page(http.StatusTemporaryRedirect, "Location", elsewhere.URL+"/v1/signing-secret"))
	_, err := client.SigningSecret(t.Context())
	wantErrorWith(t, err, "pointing to "+elsewhere.URL+";")
	equal(t, "requests elsewhere", elsewhere.Requests.Load(), 0)
}

func TestErrorsHideCallbackURLs(t *testing.T) {
	client, proxy, server := newProxiedClient(t)
	token := path.Base(must(client.CreateWait(t.Context(), tarry.WaitRequest{})).CallbackURL)
	proxy.Spoil(http.MethodPost, token,
		testproxy.Page(http.StatusNotFound), testproxy.Page(http.StatusFound, "Location", "/sign-in?next=/c/"+token), testproxy.LoseAnswer)
	bases := append(slices.Repeat([]string{proxy.URL}, 3), server.URL+"/%zz", strings.Replace(server.URL, "http:", "https:", 1), "")
	for _, base := range bases {
		if _, err := tarry.Answer(t.Context(), base+"/c/"+token, nil, tarry.WithRetryFor(0)); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%q gave %v, want an error without the token", base, err)
		}
	}
}

func TestBackupIsNeverSilentlyWrong(t *testing.T) {
	client, proxy, _ := newProxiedClient(t)
	proxy.Spoil(http.MethodGet, "/backup", testproxy.Page(http.StatusOK), testproxy.Page(http.StatusBadGateway), testproxy.CutAnswer)
	var saved bytes.Buffer
	_, err := client.Backup(t.Context(), &saved)
	wantErrorWith(t, err, "not a reply of Tarry's")
	equal(t, "bytes written", saved.Len(), 0)
	_, err = client.Backup(t.Context(), &saved)
	wantErrorWith(t, err, "broke off")
}

func TestConnectionsAreKeptForManyCallers(t *testing.T) {
	const callers, rounds = 100, 3
	client, proxy, _ := newProxiedClient(t)
	for range rounds {
		var arrived, finished sync.WaitGroup
		arrived.Add(callers)
		together := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			arrived.Done()
			arrived.Wait()
			server.ServeHTTP(w, r)
		}
		proxy.Spoil(http.MethodGet, "", slices.Repeat([]testproxy.Fault{together}, callers)...)
		for range callers {
			finished.Go(func() { must(client.SigningSecret(t.Context())) })
		}
		finished.Wait()
	}
	if opened := proxy.Connections.Load(); opened >= 2*callers {
		t.Errorf("%d callers opened %d connections", callers, opened)
	}
}

func TestUntrustedCertificateIsFinal(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	_, err := tarry.NewClient(untrusted.URL, "key").AwaitWait(t.Context(), "wait_1")
	wantErrorWith(t, err, "certificate")
}

func TestSomeoneElsesJSONIsNoAcknowledgement(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"status": "ok"}`))
	}))
	defer other.Close()
	ctx, client := t.Context(), tarry.NewClient(other.URL, "")
	errorOf := func(_ any, err error) error { return err }
	_, _, startErr := client.StartRun(ctx, "pay", tarry.RunRequest{})
	for call, err := range map[string]error{
		"CreateWait": errorOf(client.CreateWait(ctx, tarry.WaitRequest{})),
		"AwaitWait":  errorOf(client.AwaitWait(ctx, "wait_1")),
		"CancelWait": errorOf(client.CancelWait(ctx, "wait_1", "")),
		"Answer":     errorOf(tarry.Answer(ctx, other.URL, "done")),
		"PutFlow":    errorOf(client.PutFlow(ctx, "pay", nil)),
		"StartRun":   startErr,
	} {
		if _, foreign := errors.AsType[*tarry.ReplyError](err); !foreign {
			t.Errorf("%s gave %v, want a ReplyError", call, err)
		}
	}
}
