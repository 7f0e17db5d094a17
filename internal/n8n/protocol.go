// Package n8n serves the multi-webhook-wait protocol, in which the Multi Webhook
// Wait node for n8n keeps its state. Each execution has one ordinary wait with
// no timeout. Nothing is delivered, because that node resumes n8n itself.
package n8n

import (
	"net/http"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/store"
)

// Prefix starts the path of every call.
const Prefix = "/rest/custom/v1/multi-webhook-wait"

// Protocol is what the calls work with.
type Protocol struct {
	Engine    *engine.Engine
	Store     *store.Store
	Bodies    *body.Budget
	Authorize func(http.ResponseWriter, *http.Request) error
}

// call is one request. Its body is a JSON object.
type call struct {
	http.ResponseWriter
	*http.Request
	body []byte
}

type route struct {
	method string
	handle func(*call) error
}

// Mount adds the protocol's routes.
func (p *Protocol) Mount(mux *http.ServeMux) {
	for path, route := range map[string]route{
		"/register":               {http.MethodPost, p.register},
		"/callback/{executionId}": {http.MethodPost, p.callback},
		"/status/{executionId}":   {http.MethodGet, p.status},
		"/cleanup/{executionId}":  {http.MethodDelete, p.cleanup},
		"/":                       {},
	} {
		mux.HandleFunc(Prefix+path, func(w http.ResponseWriter, r *http.Request) {
			if err := p.serve(w, r, route); err != nil {
				writeError(w, p.Engine.Explain(err))
			}
		})
	}
}

func (p *Protocol) serve(w http.ResponseWriter, r *http.Request, route route) error {
	switch err := p.Authorize(w, r); {
	case err != nil:
		return err
	case route.handle == nil:
		return problem.New(http.StatusNotFound, "There is nothing at this path. The calls are register, callback/ID, status/ID and cleanup/ID.")
	case r.Method != route.method:
		w.Header().Set("Allow", route.method)
		return problem.New(http.StatusMethodNotAllowed, "This path takes %s.", route.method)
	}
	raw, release, err := p.Bodies.Read(w, r, body.MaxBytes)
	defer release()
	if err == nil {
		raw, err = jsonio.Object(raw)
	}
	if err != nil {
		return err
	}
	return route.handle(&call{w, r, raw})
}

// writeError words a problem as the protocol does, where all bad input is 400.
func writeError(w http.ResponseWriter, p *tarry.Problem) {
	status := p.Status
	switch status {
	case http.StatusUnprocessableEntity:
		status = http.StatusBadRequest
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	respond.JSON(w, status, map[string]map[string]string{"error": {"message": p.Detail}})
}

// text reads a member that must be a string. Members that nobody asks for are ignored.
func text(object []byte, name, field string) (string, error) {
	raw := jsonio.Child(object, name)
	value, isText := jsonio.String(raw)
	switch {
	case raw == nil:
		return "", problem.Invalid(field, "is required")
	case !isText:
		return "", problem.Invalid(field, "must be a string, not %s", jsonio.Describe(raw))
	}
	return value, nil
}

type success struct {
	Success     bool   `json:"success"`
	Message     string `json:"message"`
	ExecutionID string `json:"executionId,omitzero"`
}

func (c *call) succeed(message, executionID string) error {
	respond.JSON(c.ResponseWriter, http.StatusOK, success{true, message, executionID})
	return nil
}
