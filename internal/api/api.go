// Package api is the management API. Each operation is one row of a table,
// which makes both its route and its page in the OpenAPI document.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/courier"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/store"
)

// API is what the operations work with.
type API struct {
	Engine    *engine.Engine
	Runner    *runner.Runner
	Store     *store.Store
	Courier   *courier.Courier
	Links     *links.Minter
	Bodies    *body.Budget
	Metrics   *metrics.Set
	Keys      []string
	PublicURL string
	Version   string

	ConsoleLink func(baseURL, key string) tarry.ConsoleLink
	NoSuchPage  func(http.ResponseWriter, *http.Request) (answered bool)

	keyHashes [][sha256.Size]byte
}

type operation struct {
	method, path string
	id, summary  string
	open         bool // needs no key
	params       []param
	request      any // a value of the body's type
	answers      map[int]any
	handle       func(*call) error
}

type param struct {
	name, doc string
	repeats   bool
}

// call is one request to an operation.
type call struct {
	http.ResponseWriter
	*http.Request
	query url.Values
	body  []byte
}

func (c *call) json(value any) error { return c.answer(value, nil) }

// answer sends the value as a 200, unless there is an error.
func (c *call) answer(value any, err error) error {
	if err == nil {
		respond.JSON(c.ResponseWriter, http.StatusOK, value)
	}
	return err
}

// Mount adds the API's routes. Whatever has no route needs a key, and is then not found.
func (a *API) Mount(mux *http.ServeMux) {
	for _, key := range a.Keys {
		a.keyHashes = append(a.keyHashes, sha256.Sum256([]byte(key)))
	}
	byPath := map[string]map[string]*operation{"/": {}}
	for _, op := range a.operations() {
		if byPath[op.path] == nil {
			byPath[op.path] = map[string]*operation{}
		}
		if byPath[op.path][op.method] = &op; op.method == http.MethodGet {
			byPath[op.path][http.MethodHead] = &op
		}
	}
	for path, byMethod := range byPath {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if len(byMethod) == 0 && a.NoSuchPage(w, r) {
				return
			}
			if err := a.serve(w, r, byMethod); err != nil {
				problem.Write(w, a.Engine.Explain(err))
			}
		})
	}
	a.mountProfiles(mux)
}

func (a *API) operations() []operation {
	return slices.Concat(a.waitOperations(), a.flowOperations(), a.runOperations(), a.consoleOperations(), a.serverOperations())
}

func (a *API) serve(w http.ResponseWriter, r *http.Request, byMethod map[string]*operation) (err error) {
	op := byMethod[r.Method]
	if op == nil || !op.open {
		if err := a.Authorize(w, r); err != nil {
			return err
		}
	}
	switch {
	case len(byMethod) == 0:
		return problem.New(http.StatusNotFound, "There is nothing at this path. The API is described at /openapi.json.")
	case op == nil:
		allowed := strings.Join(slices.Sorted(maps.Keys(byMethod)), ", ")
		w.Header().Set("Allow", allowed)
		return problem.New(http.StatusMethodNotAllowed, "This path takes %s.", allowed)
	}

	c := &call{ResponseWriter: w, Request: r}
	if r.URL.RawQuery != "" && !op.open {
		if c.query, err = op.parseQuery(r.URL.RawQuery); err != nil {
			return err
		}
	}
	if op.request != nil {
		var release func()
		c.body, c.ResponseWriter, release, err = a.Bodies.ReadToEcho(w, r, body.MaxBytes)
		defer release()
		if err != nil {
			return err
		}
	}
	return op.handle(c)
}

// parseQuery is strict, because a misspelt dryRun would make a real wait.
func (op *operation) parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "The query is not valid: %v.", err)
	}
	for name, values := range query {
		i := slices.IndexFunc(op.params, func(p param) bool { return p.name == name })
		switch {
		case i < 0:
			var known []string
			for _, p := range op.params {
				known = append(known, p.name)
			}
			return nil, problem.Invalid(strings.Trim(problem.Quote(name), `"`), "%s", jsonio.UnknownName(name, "query parameter", known))
		case len(values) > 1 && !op.params[i].repeats:
			return nil, problem.Invalid(name, "is given twice")
		case slices.Contains(values, ""):
			return nil, problem.Invalid(name, "is empty; give it a value, or leave it out")
		}
	}
	return query, nil
}

// Authorize returns a 401 unless the request has one of the API keys.
func (a *API) Authorize(w http.ResponseWriter, r *http.Request) error {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	isBearer, hash := strings.EqualFold(scheme, "Bearer"), sha256.Sum256([]byte(strings.TrimSpace(key)))
	for _, known := range a.keyHashes {
		if subtle.ConstantTimeCompare(hash[:], known[:]) == 1 && isBearer {
			return nil
		}
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="tarry"`)
	if !isBearer {
		return problem.New(http.StatusUnauthorized, `This needs the header "Authorization: Bearer KEY". On the server, "tarry key" prints the key.`)
	}
	return problem.New(http.StatusUnauthorized, `The API key is not one of this server's. There, "tarry key" prints the key.`)
}
