package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func link(s *testkit.Server, request string) string {
	return testkit.Decode[tarry.ConsoleLink](s.Call("POST", "/v1/console-links", request).Is(200)).URL
}

func TestWithoutASignInABrowserIsAskedAndAProgramRefused(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w, stranger := s.Create(`{}`), &operator{Server: s}
		for _, path := range []string{"", "waits", "waits/" + w.ID, "waits/" + w.ID + "/data", "runs", "flows", "new-flow", "find?q=x"} {
			s.Send("GET", s.URL+"/"+path, "").Is(401, "Bearer")
			s.Send("GET", s.URL+"/"+path, "", "Authorization", "Bearer wrong").Is(401, "not one of")
			testkit.Same(t, strings.HasPrefix(target(stranger.get(path)), "sign-in"), true)
		}
		testkit.Same(t, target(stranger.post("waits/"+w.ID+"/cancel")), "sign-in")
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
		s.Call("GET", "/waits", "").Is(200, w.ID)

		for _, asset := range matches(stranger.get("sign-in").Is(200, "API key"), `="(assets/[^"]+)"`) {
			testkit.Same(t, s.Send("GET", s.URL+"/"+asset, "").Is(200).Header.Get("Cache-Control"), "public, max-age=31536000, immutable")
		}
		stranger.post("sign-in", "key", "").Is(403)
		lacks(stranger.post("sign-in", "key", "a-wrong-key-0123456789").Is(403, "not one of"), "a-wrong-key")
	})
}

func TestASignInLeadsBackLastsHalfADayAndOpensOnlyTheConsole(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		stranger := &operator{Server: o.Server}
		reply := stranger.post(target(stranger.get("waits?status=failed")), "key", " "+o.Key+"\n")
		testkit.Same(t, target(reply), "waits?status=failed")
		cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
		testkit.Same(t, err, nil)
		testkit.Same(t, []any{cookie.HttpOnly, cookie.SameSite, cookie.Secure, cookie.Path, strings.Contains(cookie.Raw, o.Key)}, []any{true, http.SameSiteLaxMode, false, "", false})
		for _, next := range []string{"//other.example", "https://other.example", "../up", "%2e%2e/up", `\\other.example`, "/"} {
			testkit.Same(t, stranger.post("sign-in?next="+url.QueryEscape(next), "key", o.Key).Header.Get("Location"), "./")
		}

		o.request("POST", "v1/console-links", "").Is(401)
		testkit.Same(t, strings.Contains(o.post("sign-out").Header.Get("Set-Cookie"), "Max-Age=0"), true)
		name, pass, _ := strings.Cut(o.cookie, "=")
		for _, altered := range []string{"9" + pass, pass + "A", strings.Split(pass, ".")[0], strings.Split(link(o.Server, ""), "=")[1]} {
			(&operator{o.Server, name + "=" + altered}).get("").Is(303)
		}
		o.Advance(11 * time.Hour)
		o.get("").Is(200)
		o.Advance(time.Hour)
		o.get("").Is(303)
	})
}

func TestALinkSignsInForFiveMinutes(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		address := link(s, "")
		reply := s.Send("GET", address, "", "Sec-Fetch-Site", "cross-site")
		testkit.Same(t, target(reply), "")
		(&operator{s, cookieOf(reply)}).get("").Is(200, "Overview")

		s.Advance(5 * time.Minute)
		late := s.Send("GET", address, "")
		testkit.Same(t, cookieOf(late), "")
		(&operator{Server: s}).get(target(late)).Is(200, "has expired")
		s.Call("POST", "/v1/console-links", `{"baseUrl": "tarry.example"}`).Is(422, "baseUrl")
	})
}

func TestASignInWorksOnEveryNodeUntilItsKeyIsRemoved(t *testing.T) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		const otherKey = "another-key-0123456789"
		dataDir := t.TempDir()
		node := func(keys ...string) *testkit.Server {
			return testkit.NewServer(t, testkit.OnPostgres(postgresURL), func(c *server.Config) { c.DataDir, c.APIKeys = dataDir, keys })
		}
		first := node(otherKey, testkit.Key)
		cookie, pending := signIn(first).cookie, strings.TrimPrefix(link(first, ""), first.URL+"/")
		first.Stop()

		second := node(testkit.Key)
		(&operator{second, cookie}).get("").Is(200)
		testkit.Same(t, target((&operator{Server: second}).get(pending)), "")
		second.Stop()

		third := node(otherKey)
		(&operator{third, cookie}).get("").Is(303)
		testkit.Same(t, target((&operator{Server: third}).get(pending)), "sign-in?expired=1")
		(&operator{testkit.NewServer(t), cookie}).get("").Is(303) // the same key, but another store
	})
}

func TestCrossSiteRequestsAreRefused(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		w := o.Create(`{}`)
		for _, headers := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"}} {
			for _, path := range []string{"waits/" + w.ID + "/cancel", "waits/" + w.ID + "/url", "sign-in", "sign-out"} {
				o.request("POST", path, "party=0&key="+o.Key, headers...).Is(403, "another site")
			}
		}
		for _, action := range []string{"cancel", "clear", "extend?timeout=2020-01-01"} {
			o.get("waits/" + w.ID + "/" + action).Is(200)
		}
		testkit.Same(t, o.Get(w.ID).Status, tarry.StatusWaiting)

		o.request("POST", "waits/"+w.ID+"/cancel", "", "Origin", "https://public.example").Is(303) // a proxy has changed Host
		testkit.Same(t, o.Get(w.ID).Status, tarry.StatusCancelled)
	}, func(c *server.Config) { c.PublicURL = "https://public.example/tarry" })
}

func TestTheCookieIsSecureWhereTheBrowserUsesHTTPS(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t, func(c *server.Config) { c.PublicURL = "https://public.example/tarry" })
	secure := func(reply testkit.Reply) bool {
		return strings.Contains(reply.Is(303).Header.Get("Set-Cookie"), "Secure")
	}
	testkit.Same(t, secure(s.Send("POST", s.URL+"/tarry/sign-in", "key="+s.Key, "Origin", "https://public.example")), true)
	testkit.Same(t, secure(s.Send("POST", s.URL+"/sign-in", "key="+s.Key, "Origin", s.URL)), false)
	testkit.Same(t, secure(s.Send("GET", strings.Replace(link(s, ""), "https://public.example", s.URL, 1), "")), true)
	testkit.Same(t, secure(s.Send("GET", link(s, `{"baseUrl": "`+s.URL+`/"}`), "")), false)
	testkit.Same(t, s.Send("GET", s.URL+"/tarry", "").Is(303).Header.Get("Location"), "./tarry/")
}
