package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

func signsIn(t *testing.T, link string) {
	t.Helper()
	reply := (&testkit.Caller{T: t}).Send(http.MethodGet, link, "").Is(http.StatusSeeOther)
	contains(t, reply.Header.Get("Set-Cookie"), "HttpOnly")
}

func TestConsolePrintsALinkThatSignsIn(t *testing.T) {
	b := newBench(t)
	link := strings.TrimSpace(succeed(t, "console").stdout.String())
	contains(t, link, b.URL+"/sign-in?link=")
	lacks(t, link, b.Key)
	signsIn(t, link)
}

func TestServePrintsALinkOnlyToATerminal(t *testing.T) {
	t.Setenv("TARRY_DATA_DIR", t.TempDir())
	running, _ := serve(t, "--public-url", "https://public.example/tarry")
	signsIn(t, running.says(loopbackURLPattern+`/sign-in\?link=\S+`))
	running.signal()
	running.exits(0)

	running = start(t, "serve", "--listen", "127.0.0.1:0")
	running.says("Tarry is ready")
	running.signal()
	lacks(t, running.exits(0).stderr.String(), "sign-in")
}
