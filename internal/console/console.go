// Package console is the operator's web pages. It has no rules of its own: it
// builds the JSON that the API takes, and calls the same operations.
package console

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/courier"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/store"
)

// Console is what the pages work with.
type Console struct {
	Engine  *engine.Engine
	Runner  *runner.Runner
	Store   *store.Store
	Courier *courier.Courier
	Links   *links.Minter
	Bodies  *body.Budget
	Keys    []string
	Public  *url.URL
	Version string
	// Authorize is the API's check of a Bearer key.
	Authorize func(http.ResponseWriter, *http.Request) error

	origins http.CrossOriginProtection
}

type handler func(*visit) error

// A page that asks before it acts has one handler for both its GET and its POST.
var routes = map[string]handler{
	"GET /{$}":       (*visit).overview,
	"GET /find":      (*visit).find,
	"POST /sign-out": (*visit).signOut,

	"GET /waits":                      (*visit).listWaits,
	"GET,POST /new-wait":              (*visit).createWait,
	"GET,POST /cancel-waits":          (*visit).cancelWaits,
	"GET /waits/{id}":                 withWait((*visit).showWait),
	"GET /waits/{id}/data":            withWait((*visit).showData),
	"GET /waits/{id}/answers/{place}": withWait((*visit).showAnswer),
	"POST /waits/{id}/url":            withWait((*visit).revealURL),
	"GET,POST /waits/{id}/extend":     withWait((*visit).extendWait),
	"GET,POST /waits/{id}/cancel":     withWait((*visit).cancelWait),
	"GET,POST /waits/{id}/redeliver":  withWait((*visit).redeliverWait),
	"GET,POST /waits/{id}/clear":      (*visit).clearWait,

	"GET /runs":                  (*visit).listRuns,
	"GET,POST /cancel-runs":      (*visit).cancelRuns,
	"GET /runs/{id}":             withRun((*visit).showRun),
	"GET /runs/{id}/value":       withRun((*visit).downloadValue),
	"GET,POST /runs/{id}/cancel": withRun((*visit).cancelRun),
	"GET,POST /runs/{id}/retry":  withRun((*visit).retryRun),

	"GET /flows":                     (*visit).listFlows,
	"GET,POST /new-flow":             (*visit).createFlow,
	"GET /flows/{name}":              withFlow((*visit).showFlow),
	"GET,POST /flows/{name}/edit":    withFlow((*visit).editFlow),
	"GET,POST /flows/{name}/try":     withFlow((*visit).tryFlow),
	"GET,POST /flows/{name}/start":   withFlow((*visit).startFlow),
	"POST /flows/{name}/trigger-url": withFlow((*visit).revealTrigger),
	"GET,POST /flows/{name}/rotate":  withFlow((*visit).rotateTrigger),
	"GET,POST /flows/{name}/delete":  withFlow((*visit).deleteFlow),
}

// Mount adds the console's routes.
func (c *Console) Mount(mux *http.ServeMux) {
	// Without Sec-Fetch-Site, Origin is compared with Host, which a proxy may have changed.
	_ = c.origins.AddTrustedOrigin(c.Public.Scheme + "://" + c.Public.Host)

	mount := func(route string, handle handler) {
		methods, pattern, _ := strings.Cut(route, " ")
		for method := range strings.SplitSeq(methods, ",") {
			mux.HandleFunc(method+" "+pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, handle) })
		}
	}
	for route, handle := range routes {
		mount(route, signedIn(handle))
	}
	mount("GET,POST /sign-in", (*visit).signIn)
	mux.HandleFunc("GET /assets/{name}", serveAsset)
}

// NoSuchPage answers a browser at an address that has no route. It leaves
// programs, and anything under /v1/, to the API.
func (c *Console) NoSuchPage(w http.ResponseWriter, r *http.Request) (answered bool) {
	if rest, found := strings.CutPrefix(r.URL.Path, c.Public.Path+"/"); found { // only an address with a route has lost its prefix
		r = r.Clone(r.Context())
		r.URL.Path = "/" + rest
	}
	if r.Method != http.MethodGet || !navigating(r) || strings.HasPrefix(r.URL.Path, "/v1/") {
		return false
	}
	c.serve(w, r, signedIn(func(*visit) error { return problem.New(http.StatusNotFound, "There is no page at this address.") }))
	return true
}

// AddSlash sends a browser from the bare path prefix to the overview, whose links are relative.
func AddSlash(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", "./"+path.Base(r.URL.EscapedPath())+"/")
	w.WriteHeader(http.StatusSeeOther)
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	v := &visit{Console: c, w: w, r: r, ctx: r.Context(), query: r.URL.Query(), now: c.Engine.Now().Time()}
	setHeaders(w.Header())
	var refusal error
	if c.origins.Check(r) != nil {
		refusal = problem.New(http.StatusForbidden, "This request came from another site, so nothing was changed.")
	} else {
		refusal = handle(v)
	}
	if refusal == nil {
		return
	}
	p := c.Engine.Explain(refusal)
	if !navigating(r) || v.render(p.Status, "problem", page{Title: cmp.Or(problemTitles[p.Status], p.Title), Body: refused{p.Detail, v.remedy}}) != nil {
		problem.Write(w, p)
	}
}

type refused struct {
	Detail string
	Remedy link
}

var problemTitles = map[int]string{
	http.StatusForbidden:           "Refused",
	http.StatusNotFound:            "Not found",
	http.StatusConflict:            "Not possible now",
	http.StatusUnprocessableEntity: "Not understood",
	http.StatusInternalServerError: "Something went wrong",
	http.StatusServiceUnavailable:  "Try again in a moment",
}

func setHeaders(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin") // no-referrer would blank the Origin of our own forms
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Robots-Tag", "noindex, nofollow")
}
