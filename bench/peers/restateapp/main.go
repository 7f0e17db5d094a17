// Restateapp is the Restate service that does Tarry's work.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/tarry/tarry/bench/peers/order"
)

func main() {
	listen := flag.String("listen", "", "the address to serve on")
	streaming := flag.Bool("streaming", true, "use bidirectional mode, not request/response")
	flag.Parse()

	service := restate.NewService("Waits").
		Handler("wait", restate.NewServiceHandler(wait)).
		Handler("timer", restate.NewServiceHandler(timer))
	warnings := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	app := server.NewRestate().WithLogger(warnings, true).Bidirectional(*streaming).Bind(service)
	log.Fatal(app.Start(context.Background(), *listen))
}

// Only the handler knows its awakeables' ids. A real service would send them in
// a journaled step; printing them spares Restate that step and a request.
func wait(ctx restate.Context, wait order.Wait) ([]json.RawMessage, error) {
	awakeables := make([]restate.AwakeableFuture[json.RawMessage], wait.Callbacks)
	ids := make([]string, wait.Callbacks)
	for party := range awakeables {
		awakeables[party] = restate.Awakeable[json.RawMessage](ctx)
		ids[party] = awakeables[party].Id()
	}
	fmt.Println(wait.Key, strings.Join(ids, " "))
	return wait.Result(func(party int) (json.RawMessage, error) { return awakeables[party].Result() })
}

func timer(ctx restate.Context, timer order.Timer) (restate.Void, error) {
	// Restate rounds down to milliseconds, so a finer duration would end early.
	remaining := time.Duration(max(0, timer.DueUnixMs-time.Now().UnixMilli())) * time.Millisecond
	if err := restate.Sleep(ctx, remaining); err != nil {
		return restate.Void{}, err
	}
	return restate.Void{}, timer.Resume()
}
