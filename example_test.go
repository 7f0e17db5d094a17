package tarry_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
)

// startServer stands in for a running "tarry serve".
func startServer() (url, apiKey string, stop func()) {
	dataDir := must(os.MkdirTemp("", "tarry-example"))
	running := must(server.Start(context.Background(), server.Config{
		Listen: "127.0.0.1:0", DataDir: dataDir, Retention: server.DefaultRetention, Log: slog.New(slog.DiscardHandler),
	}))
	return running.URL(), must(server.ReadKey(dataDir)), func() {
		_ = running.Stop()
		_ = os.RemoveAll(dataDir)
	}
}

// Two of three people must approve a payment.
func Example() {
	url, apiKey, stop := startServer()
	defer stop()
	ctx := context.Background()
	client := tarry.NewClient(url, apiKey)

	wait, err := client.CreateWait(ctx, tarry.WaitRequest{
		Callbacks: tarry.Names("alice", "bob", "cy"),
		Quorum:    2,
		Timeout:   "3d",
		Approval:  &tarry.Approval{Title: "Pay invoice 1042?"},
	})
	if err != nil {
		panic(err)
	}

	// People would open their URL and press a button.
	for _, name := range []string{"alice", "cy"} {
		receipt, err := tarry.Answer(ctx, wait.CallbackURLs[name], map[string]string{"decision": "approved"})
		if err != nil {
			panic(err)
		}
		fmt.Println(name, receipt.Status)
	}

	wait, err = client.AwaitWait(ctx, wait.ID)
	if err != nil {
		panic(err)
	}
	fmt.Println(wait.Status, "without", wait.Pending)
	// Output:
	// alice accepted
	// cy complete
	// complete without [bob]
}

func ExampleClient_AllWaits() {
	url, apiKey, stop := startServer()
	defer stop()
	ctx := context.Background()
	client := tarry.NewClient(url, apiKey)

	labels := map[string]string{"team": "billing"}
	for _, key := range []string{"invoice-1", "invoice-2"} {
		if _, err := client.CreateWait(ctx, tarry.WaitRequest{Duration: "1d", Labels: labels, IdempotencyKey: key}); err != nil {
			panic(err)
		}
	}

	for wait, err := range client.AllWaits(ctx, tarry.WaitFilter{Labels: labels}) {
		if err != nil {
			panic(err)
		}
		fmt.Println(wait.IdempotencyKey, wait.Status)
	}
	// Output:
	// invoice-2 waiting
	// invoice-1 waiting
}

// A program that does not want to block has the result sent to it.
func ExampleVerifyDelivery() {
	url, apiKey, stop := startServer()
	defer stop()
	ctx := context.Background()
	client := tarry.NewClient(url, apiKey)

	secret, err := client.SigningSecret(ctx)
	if err != nil {
		panic(err)
	}
	results := make(chan *tarry.Wait, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, 16<<20))
		wait, err := tarry.VerifyDelivery(secret, r.Header, body)
		if err != nil {
			log.Print(err)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		results <- wait
	}))
	defer receiver.Close()

	request := tarry.WaitRequest{Duration: "10ms", Data: []byte(`{"invoice":1042}`), Resume: &tarry.Target{URL: receiver.URL}}
	if _, err := client.CreateWait(ctx, request); err != nil {
		panic(err)
	}
	wait := <-results
	fmt.Println(wait.Status, string(wait.Data))
	// Output: complete {"invoice":1042}
}
