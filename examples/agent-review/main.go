// Command agent-review is an agent that pauses for a person to edit its draft.
// It keeps nothing while it waits: the draft's context travels in the wait's
// data, and comes back in a signed delivery.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/tarry/tarry"
)

type ticket struct {
	Number int `json:"number"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	client := tarry.NewClient(os.Getenv("TARRY_URL"), os.Getenv("TARRY_API_KEY"))
	secret, err := client.SigningSecret(ctx)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	results := make(chan *tarry.Wait, 1)
	inbox := &http.Server{Handler: receiveResults(secret, results)}
	go func() { _ = inbox.Serve(listener) }()
	defer func() { _ = inbox.Shutdown(ctx) }()

	draft, _ := json.Marshal("Thanks for your report. We have refunded the order.") // a model would write this
	data, _ := json.Marshal(ticket{Number: 7})
	wait, err := client.CreateWait(ctx, tarry.WaitRequest{
		Timeout: "1d",
		Approval: &tarry.Approval{Title: "Send this reply to ticket 7?", Fields: []tarry.Field{
			{Name: "reply", Type: tarry.FieldTextarea, Required: true, Default: draft},
		}},
		Data:   data,
		Resume: &tarry.Target{URL: "http://" + listener.Addr().String()},
	})
	if err != nil {
		return err
	}
	log.Println("results arrive at", listener.Addr())
	log.Println("review the draft at", wait.CallbackURL)
	return act(<-results)
}

func receiveResults(secret string, results chan<- *tarry.Wait) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(http.MaxBytesReader(w, r.Body, 16<<20))
		result, err := tarry.VerifyDelivery(secret, r.Header, body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		select {
		case results <- result:
		default: // a result may arrive more than once
		}
	}
}

func act(result *tarry.Wait) error {
	if result.Status != tarry.StatusComplete {
		return fmt.Errorf("nothing was sent: %s", result.Message)
	}
	var about ticket
	if err := json.Unmarshal(result.Data, &about); err != nil {
		return err
	}
	var answer struct{ Reply string }
	if err := json.Unmarshal(result.Calls["default"].Body, &answer); err != nil {
		return err
	}
	fmt.Printf("replying to ticket %d: %q\n", about.Number, answer.Reply)
	return nil
}
