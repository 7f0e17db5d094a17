package n8n_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/n8n"
	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	signature = "5ecre75ecre75ecre7"
	resumeURL = "https://n8n.example/webhook-waiting/7?signature=" + signature
)

// client makes the protocol's four calls.
type client struct{ *testkit.Server }

func eachClient(t *testing.T, test func(t *testing.T, c client)) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) { test(t, client{s}) })
}

func (c client) registerAt(resumeURL, id string, keys ...string) testkit.Reply {
	expected := make([]map[string]string, len(keys))
	for i, key := range keys {
		expected[i] = map[string]string{"matchKey": key}
	}
	request, _ := json.Marshal(map[string]any{"executionId": id, "resumeUrl": resumeURL, "expectedCalls": expected})
	return c.Call(http.MethodPost, n8n.Prefix+"/register", string(request))
}

func (c client) register(id string, keys ...string) testkit.Reply {
	return c.registerAt(resumeURL, id, keys...)
}

func (c client) callback(id, key, payload string) testkit.Reply {
	return c.Call(http.MethodPost, n8n.Prefix+"/callback/"+id, fmt.Sprintf(`{"matchKey": %q, "payload": %s}`, key, payload))
}

func (c client) status(id string) testkit.Reply {
	return c.Call(http.MethodGet, n8n.Prefix+"/status/"+id, "")
}

func (c client) cleanup(id string) testkit.Reply {
	return c.Call(http.MethodDelete, n8n.Prefix+"/cleanup/"+id, "")
}

func (c client) waits() []tarry.Wait {
	return testkit.Decode[tarry.WaitPage](c.Call(http.MethodGet, "/v1/waits", "").Is(http.StatusOK)).Items
}

func says(reply testkit.Reply, body string) {
	reply.T.Helper()
	if reply.Is(http.StatusOK).Body != body {
		reply.T.Fatalf("got  %.600s\nwant %.600s", reply.Body, body)
	}
}

func refuses(reply testkit.Reply, status int, phrase string) {
	reply.T.Helper()
	refusal := testkit.Decode[map[string]map[string]string](reply.Is(status))
	if len(refusal) != 1 || !strings.Contains(refusal["error"]["message"], phrase) {
		reply.T.Fatalf("want an error with %q, got %s", phrase, reply.Body)
	}
}

func TestTheFourCalls(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		says(c.register("7", "actor=alice", "actor=bob"), `{"success":true,"message":"The wait is registered.","executionId":"7"}`)
		says(c.status("7"), `{"allReceived":false,"totalReceived":0,"totalExpected":2,"pending":["actor=alice","actor=bob"],"received":[],"receivedCalls":{}}`)

		const halfway = `{"allReceived":false,"totalReceived":1,"totalExpected":2,"pending":["actor=alice"],"calls":null}`
		says(c.callback("7", "actor=bob", `{"ok": true}`), halfway)
		says(c.callback("7", "actor=bob", `"a duplicate"`), halfway)
		says(c.callback("7", "actor=nobody", `"an unknown key"`), halfway)
		says(c.status("7"), `{"allReceived":false,"totalReceived":1,"totalExpected":2,"pending":["actor=alice"],"received":["actor=bob"],"receivedCalls":{"actor=bob":{"ok":true}}}`)

		says(c.callback("7", "actor=alice", `[1]`), `{"allReceived":true,"totalReceived":2,"totalExpected":2,"pending":[],"calls":{"actor=alice":[1],"actor=bob":{"ok":true}}}`)
		refuses(c.status("7"), http.StatusNotFound, "no open wait")
		refuses(c.callback("7", "actor=bob", `1`), http.StatusNotFound, "no open wait")
		refuses(c.callback("7", "actor=nobody", `1`), http.StatusNotFound, "no open wait")

		for range 2 {
			says(c.cleanup("7"), `{"success":true,"message":"Nothing is kept for this execution now."}`)
		}
		refuses(c.callback("7", "actor=alice", `[1]`), http.StatusNotFound, "no open wait")
	})
}

func TestUnknownExecutions(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		for _, id := range []string{"404", "%00", "%FF", strings.Repeat("9", 600)} {
			refuses(c.status(id), http.StatusNotFound, "no open wait")
			refuses(c.callback(id, "a", "1"), http.StatusNotFound, "no open wait")
			c.cleanup(id).Is(http.StatusOK, `"success":true`)
		}
	})
}

func TestCompleterHearsItAgain(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		c.register("7", "a", "b", "c").Is(http.StatusOK)
		c.callback("7", "c", "3").Is(http.StatusOK)
		c.callback("7", "a", "1").Is(http.StatusOK)
		first := c.callback("7", "b", "2").Is(http.StatusOK, `"allReceived":true`).Body

		c.Restart()
		says(c.callback("7", "b", `"another payload"`), first)
		c.callback("7", "a", "1").Is(http.StatusNotFound)
		c.callback("7", "c", "3").Is(http.StatusNotFound)

		c.register("7", "a", "b").Is(http.StatusOK)
		says(c.callback("7", "b", "2"), `{"allReceived":false,"totalReceived":1,"totalExpected":2,"pending":["a"],"calls":null}`)
	})
}

func TestRegisteringAgainReplaces(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		c.register("7", "a", "b").Is(http.StatusOK)
		c.callback("7", "a", "1").Is(http.StatusOK)

		refuses(c.registerAt("https://other.example/webhook-waiting/7", "7", "x"), http.StatusConflict, "another n8n")
		c.status("7").Is(http.StatusOK, `"received":["a"]`)

		c.registerAt("https://N8N.example/webhook-waiting/7?signature=new", "7", "a", "b").Is(http.StatusOK)
		c.status("7").Is(http.StatusOK, `"pending":["a","b"]`)
		if waits := c.waits(); len(waits) != 1 {
			t.Errorf("%d waits are kept, want 1", len(waits))
		}

		c.cleanup("7").Is(http.StatusOK)
		c.registerAt("https://other.example/webhook-waiting/7", "7", "x").Is(http.StatusOK)
	})
}

func TestDefaultPortsAreTheSameOrigin(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		for id, origins := range map[string]struct{ first, same, other string }{
			"http":  {"http://localhost:80", "http://LOCALHOST", "http://localhost:443"},
			"https": {"https://n8n.example", "HTTPS://n8n.example:443", "https://n8n.example:80"},
			"ipv6":  {"http://[::80]:80", "http://[::80]", "http://[::80]:8080"},
			"empty": {"http://localhost:", "http://localhost", "https://localhost"},
		} {
			c.registerAt(origins.first+"/x", id, "a").Is(http.StatusOK)
			c.registerAt(origins.same+"/x", id, "a").Is(http.StatusOK)
			refuses(c.registerAt(origins.other+"/x", id, "a"), http.StatusConflict, "another n8n")
		}
	})
}

func TestTimerUnderTheProtocolsKeyIsNotFound(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		timer := c.Create(`{"duration": "1h", "idempotencyKey": "multi-webhook-wait/9"}`)
		refuses(c.status("9"), http.StatusNotFound, "no open wait")
		refuses(c.callback("9", "a", "1"), http.StatusNotFound, "no open wait")

		c.Advance(2 * time.Hour)
		c.Await(timer.ID)
		refuses(c.callback("9", "a", "1"), http.StatusNotFound, "no open wait")
	})
}

func TestPayloadsComeBackAsSent(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		const exact = `{"z":12345678901234567890.10,"a":"\u00e9<\ud800","body":null}`
		large := `"` + strings.Repeat("x", 3<<20) + `"`
		c.register("7", "exact", "large", "none", `"quoted" é`).Is(http.StatusOK)
		c.callback("7", "exact", exact).Is(http.StatusOK)
		c.callback("7", "large", large).Is(http.StatusOK)
		c.Call(http.MethodPost, n8n.Prefix+"/callback/7", `{"matchKey": "none", "unknownField": 1}`).Is(http.StatusOK)
		says(c.callback("7", `"quoted" é`, "false"),
			`{"allReceived":true,"totalReceived":4,"totalExpected":4,"pending":[],"calls":{"exact":`+exact+`,"large":`+large+`,"none":null,"\"quoted\" é":false}}`)
	})
}

func TestEachPayloadHasItsShare(t *testing.T) {
	eachClient(t, func(_ *testing.T, c client) {
		keys := make([]string, 1000)
		for i := range keys {
			keys[i] = fmt.Sprint(i)
		}
		c.register("7", keys...).Is(http.StatusOK)
		refuses(c.callback("7", "0", `"`+strings.Repeat("x", 300<<10)+`"`), http.StatusRequestEntityTooLarge, "each may have")
		c.callback("7", "0", "1").Is(http.StatusOK, `"totalReceived":1,`, `"999"`)
	})
}

func TestTheyAreOrdinaryWaits(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		// The outbound guard would refuse this address, but nothing is ever sent to it.
		c.registerAt("http://user:"+signature+"@10.0.0.9:5678/webhook-waiting/7?signature="+signature, "7", "a", "b").Is(http.StatusOK)
		c.callback("7", "a", `{"ok":true}`).Is(http.StatusOK)
		c.Advance(400 * 24 * time.Hour)

		w := c.Get(c.waits()[0].ID)
		if w.Status != tarry.StatusWaiting || w.DueAt != nil || w.Resume != nil || string(w.Calls["a"].Body) != `{"ok":true}` ||
			w.Labels["n8n.execution"] != "7" || w.Labels["n8n.origin"] != "http://10.0.0.9:5678" {
			t.Errorf("the wait is %+v", w)
		}
		var spec, resume, data []byte
		if err := c.SQL().QueryRow(`SELECT spec, resume, data FROM wait_details`).Scan(&spec, &resume, &data); err != nil {
			t.Fatal(err)
		}
		if kept := string(spec) + string(resume) + string(data) + c.Log(); strings.Contains(kept, signature) {
			t.Errorf("the signature is kept: %s", kept)
		}

		c.Call(http.MethodPost, "/v1/waits/"+w.ID+"/cancel", "").Is(http.StatusOK)
		for _, key := range []string{"a", "b"} {
			refuses(c.callback("7", key, "1"), http.StatusNotFound, "no open wait")
		}
		refuses(c.status("7"), http.StatusNotFound, "no open wait")
	})
}

func TestRefusals(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		for path, method := range map[string]string{"/register": "POST", "/callback/7": "POST", "/status/7": "GET", "/cleanup/7": "DELETE", "/other": "GET"} {
			refuses(c.Send(method, c.URL+n8n.Prefix+path, ""), http.StatusUnauthorized, "Bearer")
			refuses(c.Send(method, c.URL+n8n.Prefix+path, "", "Authorization", "Bearer wrong"), http.StatusUnauthorized, "not one of this server's")
		}
		refuses(c.Call(http.MethodGet, n8n.Prefix+"/register", ""), http.StatusMethodNotAllowed, "POST")
		refuses(c.Call(http.MethodGet, n8n.Prefix+"/status/", ""), http.StatusNotFound, "The calls are")

		const id, address, calls = `"executionId": "7"`, `"resumeUrl": "` + resumeURL + `"`, `"expectedCalls": [{"matchKey": "a"}]`
		object := func(members ...string) string { return "{" + strings.Join(members, ",") + "}" }
		for request, phrase := range map[string]string{
			`{`:                    "not valid JSON",
			`[]`:                   "must be a JSON object",
			object(address, calls): "executionId: is required",
			object(`"executionId": 7`, address, calls):                                     "executionId: must be a string",
			object(`"executionId": ""`, address, calls):                                    "executionId: is empty",
			object(id, calls):                                                              "resumeUrl: is required",
			object(id, `"resumeUrl": 1`, calls):                                            "resumeUrl: must be a string",
			object(id, `"resumeUrl": "n8n?signature=`+signature+`"`, calls):                "resumeUrl: must start with",
			object(id, address):                                                            "expectedCalls: must be a list",
			object(id, address, `"expectedCalls": []`):                                     "expectedCalls: must be a list",
			object(id, address, `"expectedCalls": ["a"]`):                                  "expectedCalls[0].matchKey: is required",
			object(id, address, `"expectedCalls": [{"matchKey": ""}]`):                     "expectedCalls[0]: is empty",
			object(id, address, `"expectedCalls": [{"matchKey": "a"}, {"matchKey": "a"}]`): `expectedCalls[1]: "a" is already the name of expectedCalls[0]`,
		} {
			reply := c.Call(http.MethodPost, n8n.Prefix+"/register", request)
			if refuses(reply, http.StatusBadRequest, phrase); strings.Contains(reply.Body, signature) {
				t.Errorf("the error shows the signature: %s", reply.Body)
			}
		}
		if waits := c.waits(); len(waits) != 0 {
			t.Errorf("refused registers left %d waits", len(waits))
		}

		c.register("7", "a").Is(http.StatusOK)
		for request, phrase := range map[string]string{`{}`: "is required", `{"matchKey": ""}`: "is empty", `{"matchKey": 1}`: "must be a string"} {
			refuses(c.Call(http.MethodPost, n8n.Prefix+"/callback/7", request), http.StatusBadRequest, "matchKey: "+phrase)
		}
	})
}
