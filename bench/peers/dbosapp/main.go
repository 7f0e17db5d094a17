// Dbosapp is the DBOS application that does Tarry's work.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/tarry/tarry/bench/peers/order"
)

const callbackTimeout = 30 * 24 * time.Hour

func main() {
	listen := flag.String("listen", "", "the address to serve on")
	database := flag.String("postgres", "", "the URL of the system database")
	flag.Parse()

	engine, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName:     "bench",
		DatabaseURL: *database,
		// Without a version, each start spends time on hashing the binary.
		ApplicationVersion: "1",
		Logger:             slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		log.Fatal(err)
	}
	dbos.RegisterWorkflow(engine, wait)
	dbos.RegisterWorkflow(engine, timer)
	if err := dbos.Launch(engine); err != nil {
		log.Fatal(err)
	}

	app := &app{engine: engine}
	http.Handle("POST /waits", handle(app.startWait))
	http.Handle("POST /waits/{key}/{party}", handle(app.answer))
	http.Handle("GET /waits/{key}", handle(app.result))
	http.Handle("POST /timers", handle(app.startTimer))
	http.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func wait(ctx dbos.Context, wait order.Wait) ([]json.RawMessage, error) {
	return wait.Result(func(party int) (json.RawMessage, error) {
		return dbos.Recv[json.RawMessage](ctx, strconv.Itoa(party), callbackTimeout)
	})
}

func timer(ctx dbos.Context, timer order.Timer) (bool, error) {
	if _, err := dbos.Sleep(ctx, time.Until(time.UnixMilli(timer.DueUnixMs))); err != nil {
		return false, err
	}
	return true, timer.Resume()
}

type app struct {
	engine  dbos.Context
	handles sync.Map // by key; an in-process handle has the result without polling
}

func (a *app) startWait(_ *http.Request, request order.Wait) (any, error) {
	handle, err := dbos.RunWorkflow(a.engine, wait, request, dbos.WithWorkflowID(request.Key))
	if err == nil {
		a.handles.Store(request.Key, handle)
	}
	return nil, err
}

func (a *app) startTimer(_ *http.Request, request order.Timer) (any, error) {
	_, err := dbos.RunWorkflow(a.engine, timer, request)
	return nil, err
}

func (a *app) answer(r *http.Request, body json.RawMessage) (any, error) {
	return nil, dbos.Send(a.engine, r.PathValue("key"), body, r.PathValue("party"))
}

func (a *app) result(r *http.Request, _ struct{}) (any, error) {
	if handle, ok := a.handles.LoadAndDelete(r.PathValue("key")); ok {
		return handle.(dbos.WorkflowHandle[[]json.RawMessage]).GetResult()
	}
	recovered, err := dbos.RetrieveWorkflow[[]json.RawMessage](a.engine, r.PathValue("key"))
	if err != nil {
		return nil, err
	}
	return recovered.GetResult()
}

func handle[Body any](serve func(*http.Request, Body) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if r.Method == http.MethodPost {
			if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
		}
		answer, err := serve(r, body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else if answer != nil {
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
}
