package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func lacks(reply testkit.Reply, phrases ...string) {
	reply.T.Helper()
	for _, phrase := range phrases {
		if i := strings.Index(reply.Body, phrase); i >= 0 {
			reply.T.Fatalf("the page has %q: %.300s", phrase, reply.Body[max(i-100, 0):])
		}
	}
}

// operator sends what a browser would.
type operator struct {
	*testkit.Server
	cookie string
}

func signIn(s *testkit.Server) *operator {
	o := &operator{Server: s}
	o.cookie = cookieOf(o.post("sign-in", "key", s.Key))
	return o
}

func eachOperator(t *testing.T, test func(t *testing.T, o *operator), options ...testkit.Option) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) { test(t, signIn(s)) }, options...)
}

func cookieOf(reply testkit.Reply) string {
	reply.T.Helper()
	pair, _, _ := strings.Cut(reply.Is(http.StatusSeeOther).Header.Get("Set-Cookie"), ";")
	return pair
}

func (o *operator) request(method, path, body string, headers ...string) testkit.Reply {
	o.T.Helper()
	return o.Send(method, o.URL+"/"+strings.TrimPrefix(path, "./"), body, append([]string{"Accept", "text/html", "Cookie", o.cookie}, headers...)...)
}

func (o *operator) get(path string) testkit.Reply {
	o.T.Helper()
	return o.request(http.MethodGet, path, "")
}

// post takes names of fields and their values.
func (o *operator) post(path string, pairs ...string) testkit.Reply {
	o.T.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return o.request(http.MethodPost, path, form.Encode(), "Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin")
}

// target returns where a redirect leads, from the console's root.
func target(reply testkit.Reply) string {
	reply.T.Helper()
	return strings.TrimLeft(reply.Is(http.StatusSeeOther).Header.Get("Location"), "./")
}

// act posts a form, and returns the page that it leads to.
func (o *operator) act(path string, pairs ...string) testkit.Reply {
	o.T.Helper()
	return o.get(target(o.post(path, pairs...))).Is(http.StatusOK)
}

func matches(reply testkit.Reply, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(reply.Body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func listed(reply testkit.Reply) []string {
	return matches(reply.Is(http.StatusOK), `<tr id="(\w+)"`)
}

func names(n int) string {
	quoted := make([]string, n)
	for i := range quoted {
		quoted[i] = fmt.Sprintf(`"party-%05d"`, i)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
