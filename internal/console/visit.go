package console

import (
	"bytes"
	"context"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
)

// visit is one request.
//
// Every address is relative to the console's root, which each page names in its
// <base>. So the pages need not know the prefix or the host that a browser sees.
type visit struct {
	*Console
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	now   time.Time
	query url.Values
	form  url.Values // of a POST

	admitted bool
	remedy   link // offered beside an error
}

// page is what the layout shows around a template's Body.
type page struct {
	Title   string
	Section string // the tab that it belongs to
	Crumbs  []link
	Live    bool // it refreshes itself
	Body    any

	Root, Here, Notice, Version string
	SignedIn                    bool
}

type link struct {
	Text, Href string
	Current    bool
}

func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

func navigating(r *http.Request) bool { return strings.HasPrefix(r.Header.Get("Accept"), "text/html") }

func (v *visit) path() string { return strings.TrimPrefix(v.r.URL.EscapedPath(), "/") }

func (v *visit) root() string { return "./" + strings.Repeat("../", strings.Count(v.path(), "/")) }

// readForm must be followed by release, even after an error.
func (v *visit) readForm(limit int) (release func(), err error) {
	if !v.posted() {
		return func() {}, nil
	}
	raw, release, err := v.Bodies.Read(v.w, v.r, limit)
	if err == nil {
		if v.form, err = url.ParseQuery(string(raw)); err != nil {
			err = problem.New(http.StatusBadRequest, "The form is not valid: %v.", err)
		}
	}
	return release, err
}

// here returns this page's address with some parameters changed. They come as
// name, value, and an empty value removes one.
func (v *visit) here(changes ...string) string {
	query := maps.Clone(v.query)
	query.Del("done")
	query.Del("count")
	return withQuery("./"+v.path(), query, changes...)
}

func address(path string, parameters ...string) string {
	return withQuery(path, url.Values{}, parameters...)
}

func withQuery(path string, query url.Values, changes ...string) string {
	for i := 0; i < len(changes); i += 2 {
		if query.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			query.Del(changes[i])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// number reads a parameter that counts from 0. Anything else is 0.
func (v *visit) number(name string) int {
	n, _ := strconv.ParseInt(v.query.Get(name), 10, 32)
	return max(int(n), 0)
}

// redirect leaves the Location relative, which http.Redirect would not.
func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", v.root()+to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// The address names a notice, and never holds its text, so no link can put words on a page.
var notices = map[string]string{
	"created":     "The wait is parked.",
	"existing":    "This key had been used before, so nothing new was made. This is what it made then.",
	"extended":    "The deadline has moved.",
	"cancelled":   "Cancelled.",
	"cleared":     "The wait is erased.",
	"redelivered": "The result is being sent again.",
	"started":     "The run has started.",
	"retried":     "The run has been taken up again.",
	"saved":       "The flow is saved.",
	"deleted":     "The flow is deleted.",
	"rotated":     "The flow has a new trigger URL, and the old one no longer works.",
	"signed-out":  "You are signed out.",
}

func (v *visit) done(to, notice string) error { return v.redirect(address(to, "done", notice)) }

func (v *visit) notice() string {
	if v.query.Get("done") == "cancelled" && v.query.Has("count") {
		return "Cancelled " + count(v.number("count")) + "."
	}
	return notices[v.query.Get("done")]
}

func (v *visit) show(name string, p page) error { return v.render(http.StatusOK, name, p) }

func (v *visit) render(status int, name string, p page) error {
	p.Root, p.Here, p.Notice, p.Version, p.SignedIn = v.root(), v.here(), v.notice(), v.Version, v.admitted
	var html bytes.Buffer
	if err := pages()[name].Execute(&html, &p); err != nil {
		return err
	}
	return v.send(status, "text/html; charset=utf-8", html.Bytes())
}

func (v *visit) send(status int, contentType string, content []byte) error {
	v.w.Header().Set("Content-Type", contentType)
	stream := respond.Stream{ResponseWriter: v.w, Status: status}
	_, _ = stream.Write(content) // it fails only when the browser has gone
	return nil
}

func (v *visit) download(name string, json []byte) error {
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + ".json"}))
	return v.send(http.StatusOK, "application/json", json)
}

// secret is a URL that is in no page but the one that answers a request for it.
type secret struct{ URL, Warning, Back string }

// reveal answers the copy button with the bare URL, and a plain form with a page.
func (v *visit) reveal(p page, s secret) error {
	if !navigating(v.r) {
		return v.send(http.StatusOK, "text/plain; charset=utf-8", []byte(s.URL))
	}
	p.Body = s
	return v.show("secret", p)
}
