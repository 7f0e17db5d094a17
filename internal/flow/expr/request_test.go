package expr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

const urlData = `{"v":{"evil":"a/../b?c=d&e#f g%","up":"..","dot":".","none":"","base":"https://api.example/v1","sub":"eu-1","n":7,"at":"x@y"}}`

var secrets = map[string]string{"KEY": `k"e/y+ &é`, "HOOK": "https://hooks.example/T01/B02/abcdef", "PIN": "4711", "UP": "..", "LINES": "a\r\nb: c"}

var values = Values{
	Secret:      func(name string) (string, bool) { value, ok := secrets[name]; return value, ok },
	CallbackURL: func(id ids.ID, place int) string { return fmt.Sprintf("https://t.example/c/token%d-%d", id, place) },
	Wait:        9, Place: 3, Party: `A "B"/{{ $status }}`,
}

// send renders a request, stores its slots, and fills it.
func send(t *testing.T, url, header, body string) (*wait.Target, *Redactor, error) {
	t.Helper()
	renderer := &Renderer{Scope: &fixedScope{json: urlData}}
	raw, err := renderer.Render(&Value{Members: []Member{
		{"url", compiled(t, url, AsURL)},
		{"headers", &Value{Members: []Member{{"h", compiled(t, header, AsText)}}}},
		{"body", compiled(t, body, AsJSON)},
	}})
	if err == nil {
		err = renderer.Slots.CheckOrigin("url")
	}
	if err != nil {
		return nil, nil, err
	}
	stored := jsonio.Marshal(renderer.Slots)
	for _, hidden := range []string{"abcdef", "token7"} {
		if strings.Contains(string(raw)+string(stored), hidden) {
			t.Errorf("%s %s holds %s", raw, stored, hidden)
		}
	}
	var (
		target wait.Target
		slots  Slots
	)
	if jsonio.Unmarshal(raw, &target) != nil || jsonio.Unmarshal(stored, &slots) != nil {
		t.Fatalf("%s and %s do not read back", raw, stored)
	}
	parsed, err := wait.ParseURL("url", target.URL)
	if err != nil {
		return nil, nil, err
	}
	target.URL = parsed.String()
	return slots.Fill(&target, values)
}

func TestValuesCannotChangeAURL(t *testing.T) {
	const evil = "a%2F..%2Fb%3Fc%3Dd%26e%23f%20g%25"
	const key = "k%22e%2Fy%2B%20%26%C3%A9"
	for text, want := range map[string]string{
		`https://h/{{ v.evil }}/x?q={{ v.evil }}&n={{ v.n }}`: "https://h/" + evil + "/x?q=" + evil + "&n=7",
		`https://h/?q={{ encodeURIComponent(v.evil) }}`:       "https://h/?q=" + evil,
		`{{ v.base }}`:                             "https://api.example/v1",
		`{{ v.base }}/{{ v.at }}?up={{ v.up }}`:    "https://api.example/v1/x%40y?up=..",
		`https://{{ v.sub }}.example:{{ v.n }}/`:   "https://eu-1.example:7/",
		`https://h/file{{ v.up }}`:                 "https://h/file..",
		`https://h/?k={{ secret("KEY") }}`:         "https://h/?k=" + key,
		`https://h/bot{{ secret("KEY") }}/send`:    "https://h/bot" + key + "/send",
		`https://{{ v.at }}:{{ secret("PIN") }}@h`: "https://x%40y:4711@h",
		`{{ secret("HOOK") }}`:                     secrets["HOOK"],
		`{{ v.n ? secret("HOOK") : "" }}`:          secrets["HOOK"],
		`{{ v.base }}?cb={{ callbackUrl("bob") }}`: "https://api.example/v1?cb=https%3A%2F%2Ft.example%2Fc%2Ftoken7-1",
	} {
		if got, _, err := send(t, text, "", ""); err != nil || got.URL != want {
			t.Errorf("%s = %+v, %v; want %s", text, got, err, want)
		}
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	const url, changed = "https://h/", "changes, compares or drops the value of"
	for _, c := range [][4]string{
		{`https://h/a/{{ v.up }}/b`, "", "", `makes ".." a segment`},
		{`https://h/a/{{ v.dot }}`, "", "", `makes "." a segment`},
		{`https://h/a/.{{ v.dot }}?x`, "", "", `makes ".." a segment`},
		{`https://h/a/{{ v.none }}/b`, "", "", `makes "" a segment`},
		{`https://h/a/{{ secret("UP") }}/b`, "", "", `makes ".." a segment`},
		{`https://{{ v.at }}.example/`, "", "", `stands in the URL's host`},
		{`https://h{{ v.evil }}`, "", "", `stands in the URL's host`},
		{`https://{{ secret("PIN") }}/`, "", "", `cannot be "<secret PIN>"`},
		{`https://h/{{ v }}`, "", "", `takes only text`},
		{`{{ secret("HOOK") }}/more`, "", "", `must then be the whole URL`},
		{`{{ secret("PIN") }}`, "", "", `must start with https://`},
		{`{{ v.base }}/x`, `{{ secret("KEY") }}`, "", NeedsLiteralOrigin},
		{`https://{{ v.sub }}.example`, "", `{{ secret("KEY") }}`, NeedsLiteralOrigin},
		{`{{ v.base + secret("KEY") }}`, "", "", NeedsLiteralOrigin},
		{`{{ callbackUrl("ann") }}`, `{{ secret("KEY") }}`, "", NeedsLiteralOrigin},
		{url, `{{ secret("LINES") }}`, "", "has a line break"},
		{url, `{{ secret("UNSET") }}`, "", "TARRY_SECRET_UNSET"},
		{url, `Basic {{ btoa("me:" + secret("KEY")) }}`, "", changed + " secret"},
		{url, `{{ secret("KEY").toUpperCase() }}`, "", changed},
		{url, `{{ secret("KEY").toLowerCase() }}`, "", changed},
		{url, `{{ secret("KEY").slice(0, -1) }}`, "", changed},
		{url, "", `{{ secret("KEY").length }}`, changed},
		{url, "", `{{ $party === "ann" ? "x" : $party }}`, changed + " $party"},
	} {
		_, _, err := send(t, c[0], c[1], c[2])
		wantError(t, strings.Join(c[:3], " "), err, c[3])
	}
}

func TestPlaceholdersAreFilledForTheirPlace(t *testing.T) {
	got, _, err := send(t, "https://h/", `Bearer {{ secret("KEY") }}`,
		`{{ [secret("KEY"), $party, $callbackUrl, ...["ann", "bob"].map(name => callbackUrl(name)), "?to=" + encodeURIComponent(callbackUrl("ann"))] }}`)
	want := `["k\"e/y+ &é","A \"B\"/{{ $status }}","https://t.example/c/token9-3","https://t.example/c/token7-0",` +
		`"https://t.example/c/token7-1","?to=https%3A%2F%2Ft.example%2Fc%2Ftoken7-0"]`
	if err != nil || string(got.Body) != want || got.Headers["h"] != "Bearer "+secrets["KEY"] {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAMarkerOfAnotherRequestIsOnlyText(t *testing.T) {
	first := &Renderer{Scope: new(fixedScope)}
	seen, err := first.Render(compiled(t, `{{ secret("KEY") }}`, AsJSON))
	if err != nil {
		t.Fatal(err)
	}
	second := &Renderer{Scope: &fixedScope{json: `{"forged":` + string(seen) + `}`}}
	body, err := second.Render(compiled(t, `{{ [forged, secret("PIN")] }}`, AsJSON))
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := second.Slots.Fill(&wait.Target{URL: "https://h", Body: body}, values)
	if err != nil || string(got.Body) != `[`+string(seen)+`,"4711"]` {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPlaceholdersWorkOnlyInARequest(t *testing.T) {
	value := compiled(t, `{{ secret("KEY") }}`, AsJSON)
	value.Sent = false
	_, err := (&Renderer{Scope: new(fixedScope)}).Render(value)
	wantError(t, "in a set", err, "works only in the url, headers and body")
}

func TestEchoesAreRedacted(t *testing.T) {
	_, redactor, err := send(t, `https://me:{{ secret("PIN") }}@h/`, `{{ secret("KEY") }}`, `{{ [callbackUrl("ann"), $party] }}`)
	if err != nil {
		t.Fatal(err)
	}
	for reply, want := range map[string]string{
		`bad key k"e/y+ &é!`:                               `bad key [redacted]!`,
		`?k=k%22e%2Fy%2B+%26%C3%A9&l=k%22e%2Fy+%20&%C3%A9`: `?k=[redacted]&l=[redacted]`,
		`{"a": "k\u0022e\/y+ \u0026\u00e9", "n": 1.50}`:    `{"a":"[redacted]","n":1.50}`,
		`{"sent":"{\"k\":\"k\\\"e/y+ &é\"}"}`:              `{"sent":"{\"k\":\"[redacted]\"}"}`,
		`{"pin":4711,"4711":[true,"\u00e9"]}`:              `{"pin":"[redacted]","[redacted]":[true,"\u00e9"]}`,
		`["https://t.example/c/token7-0","/c/token7-0"]`:   `["[redacted]","/c/[redacted]"]`,
		`Basic bWU6NDcxMQ==`:                               `Basic [redacted]`,
		values.Party:                                       values.Party,
	} {
		if got := redactor.Body([]byte(reply)); string(got) != want {
			t.Errorf("%s became %s, want %s", reply, got, want)
		}
	}
}

func TestADryRunShowsPlaceholdersInWords(t *testing.T) {
	renderer := &Renderer{Scope: new(fixedScope)}
	raw, err := renderer.Render(&Value{Elements: []*Value{
		compiled(t, `{{ secret("HOOK") }}`, AsURL), compiled(t, `{{ $party }} {{ $callbackUrl }} {{ callbackUrl("bob") }}`, AsJSON),
	}})
	if got := string(renderer.Slots.Describe(raw)); err != nil || got != `["<secret HOOK>","<party> <callback URL> <callback URL 2>"]` {
		t.Errorf("got %s, %v", got, err)
	}
}
