package server_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func countReceipts(n int, post func(i int) testkit.Reply) map[tarry.ReceiptStatus]int {
	var mu sync.Mutex
	counts := map[tarry.ReceiptStatus]int{}
	atOnce(n, func(i int) {
		status := post(i).Receipt().Status
		mu.Lock()
		defer mu.Unlock()
		counts[status]++
	})
	return counts
}

func TestIdenticalPostsAtOnceCountOnce(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{}`)
		counts := countReceipts(50, func(int) testkit.Reply { return s.Answer(w.CallbackURL, `{}`) })
		testkit.Same(t, counts, map[tarry.ReceiptStatus]int{"complete": 1, "duplicate": 49})
		testkit.Same(t, s.Metric(`tarry_callbacks_total{result="duplicate"}`), 49)
	})
}

func TestOfManyPartiesAtOnceExactlyOneCompletes(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": %s}`, names(100, "p%d"))
		counts := countReceipts(100, func(i int) testkit.Reply { return s.Answer(w.CallbackURLs[fmt.Sprint("p", i)], fmt.Sprint(i)) })
		testkit.Same(t, counts, map[tarry.ReceiptStatus]int{"complete": 1, "accepted": 99})
		calls := s.Get(w.ID).Calls
		for i := range 100 {
			testkit.Same(t, string(calls[fmt.Sprint("p", i)].Body), fmt.Sprint(i))
		}
	})
}

func TestQuorumCountsEachPartyOnce(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["a", "b", "c"], "quorum": 2}`)
		s.Answer(w.CallbackURLs["a"], `"first"`).Is(200, `"status":"accepted"`, `"received":1`, `"expected":3`)
		s.Answer(w.CallbackURLs["a"], `"second"`).Is(200, `"status":"duplicate"`, `"received":1`)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusWaiting)
		s.Answer(w.CallbackURLs["c"], ``).Is(200, `"status":"complete"`)
		s.Answer(w.CallbackURLs["b"], ``).Is(410, `"waitStatus":"complete"`)
		got := s.Get(w.ID)
		testkit.Same(t, got.Pending, []string{"b"})
		testkit.Same(t, string(got.Calls["a"].Body), `"first"`)
	})
}

func TestProgressIsIgnoredUntilAConditionHolds(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const request = `{"completeWhen": {"body.status": ["succeeded"]}, "rejectWhen": {"body.status": ["failed"]}}`
		w := s.Create(request)
		for i := range 15 {
			s.Answer(w.CallbackURL, fmt.Sprintf(`{"status": "processing", "n": %d, "webhook": %q}`, i, w.CallbackURL)).Is(200, `"status":"ignored"`, `"received":0`)
		}
		s.Answer(w.CallbackURL, `{"status": "succeeded"}`).Is(200, `"status":"complete"`)
		s.Answer(w.CallbackURL, `{"status": "processing"}`).Is(200, `"status":"duplicate"`)
		s.Answer(w.CallbackURL, `{"status": "failed"}`).Is(409, "first answer stands")
		history := s.Call("GET", "/v1/waits/"+w.ID+"/history", "").Is(200, `"n":14`)
		testkit.Same(t, strings.Count(history.Body, `"type":"ignored"`), 10)
		testkit.Same(t, strings.Contains(history.Body, token(w.CallbackURL)), false)

		w = s.Create(request)
		s.Answer(w.CallbackURL, `{"status": "failed"}`).Is(200, `"status":"rejected"`)
		s.Answer(w.CallbackURL, `{"status": "succeeded"}`).Is(409)
		testkit.Same(t, s.Get(w.ID).Status, tarry.StatusRejected)
	})
}

func TestConditions(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	for _, c := range []struct {
		condition, query, body string
		want                   tarry.ReceiptStatus
	}{
		{`{"body.job.items[1].ok": [true]}`, "", `{"job": {"items": [{}, {"ok": true}]}}`, "complete"},
		{`{"body.0": "a"}`, "", `["a"]`, "complete"},
		{`{"body.a.b": [1]}`, "", `{"a.b": 1.0}`, "complete"},
		{`{"body.id": [8202522731445525542]}`, "", `{"id": 8202522731445525543}`, "ignored"},
		{`{"body.code": [200]}`, "", `{"code": "200"}`, "ignored"},
		{`{"body.code": [200]}`, "", `code=200`, "complete"},
		{`{"body.error": [null]}`, "", `{"error": null}`, "complete"},
		{`{"body.error": [null]}`, "", `{}`, "ignored"},
		{`{"body.s": ["é"]}`, "", `{"s": "\u00e9"}`, "complete"},
		{`{"body.n": [1]}`, "", `{"n": 1e999999999}`, "ignored"},
		{`{"query.hub.done": [true], "headers.X-Event": ["end"]}`, "?hub.done=true", ``, "complete"},
		{`{"query.done": [true], "headers.x-event": ["start"]}`, "?done=true", ``, "ignored"},
	} {
		w := s.Create(`{"completeWhen": %s}`, c.condition)
		reply := s.Send("POST", w.CallbackURL+c.query, c.body, "Content-Type", "application/x-www-form-urlencoded", "X-Event", "end")
		if got := reply.Receipt().Status; got != c.want {
			t.Errorf("%s on %s is %s, want %s", c.condition, c.body, got, c.want)
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func TestEveryKindOfBodyIsKept(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nhi\r\n--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.bin\"\r\nContent-Type: image/png\r\n\r\n\x00\xff\r\n--b--\r\n"
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		for _, c := range []struct{ label, encoding, sent, want, wantEncoding string }{
			{"application/json", "", `{"id": 8202522731445525542, "b": "\u0000", "a": 1.50}`, `{"id":8202522731445525542,"b":"\u0000","a":1.50}`, ""},
			{"application/hal+json", "", "\uFEFF{\"a\": 1}", `{"a":1}`, ""},
			{form, "", `{"curl": true}`, `{"curl":true}`, ""},
			{form, "", `a=1&a=2&b=x+y`, `{"a":["1","2"],"b":"x y"}`, ""},
			{"multipart/form-data; boundary=b", "", multipart, `{"note":"hi","f":{"filename":"a.bin","contentType":"image/png","base64":"AP8="}}`, ""},
			{"application/xml", "", `<a b="1"/>`, `"<a b=\"1\"/>"`, ""},
			{"text/plain; charset=iso-8859-1", "", "caf\xe9", `"café"`, ""},
			{"application/octet-stream", "", "\x00\xff", `"AP8="`, "base64"},
			{"application/json", "", ``, `null`, ""},
			{"application/json", "gzip", gzipped(`[1, 2]`), `[1,2]`, ""},
		} {
			w := s.Create(`{}`)
			request, _ := http.NewRequest(http.MethodPost, w.CallbackURL, io.MultiReader(strings.NewReader(c.sent))) // chunked
			request.Header.Set("Content-Type", c.label)
			request.Header.Set("Content-Encoding", c.encoding)
			s.Exchange(request).Is(200)
			call := s.Get(w.ID).Calls["default"]
			testkit.Same(t, []string{string(call.Body), call.BodyEncoding}, []string{c.want, c.wantEncoding})
		}
	})
}

func TestThePublicJSONSuiteComesBackEqual(t *testing.T) {
	files, _ := filepath.Glob("../../../shared/testdata/JSONTestSuite/y_*.json")
	if len(files) == 0 {
		t.Skip("JSONTestSuite is not beside the checkout")
	}
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		for _, file := range files {
			sent, err := os.ReadFile(file)
			testkit.Same(t, err, nil)
			var want bytes.Buffer
			testkit.Same(t, json.Compact(&want, sent), nil)
			w := s.Create(`{"data": %s}`, sent)
			s.Answer(w.CallbackURL, string(sent)).Is(200)
			got := s.Get(w.ID)
			testkit.Same(t, []string{file, string(got.Calls["default"].Body), string(got.Data)}, []string{file, want.String(), want.String()})
		}
	})
}

func TestCallsKeepQueryAndHeadersButNoCredentials(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{}`)
		s.Send("POST", w.CallbackURL+"?a=1&a=2&b=%00", "", "Authorization", "Bearer x", "Proxy-Authorization", "y", "Cookie", "z=1",
			"Referer", w.CallbackURL, "X-Original-Uri", "/c/"+token(w.CallbackURL), "X-Sig", "1", "X-Sig", "2", "User-Agent", "caf\xe9", "Accept-Encoding", "identity").Is(200)
		call := s.Get(w.ID).Calls["default"]
		testkit.Same(t, call.Query, map[string]any{"a": []any{"1", "2"}, "b": "\x00"})
		testkit.Same(t, call.Headers, map[string]string{"x-sig": "1, 2", "user-agent": "caf\uFFFD", "content-length": "0", "accept-encoding": "identity"})
	})
}

func TestATokenIsRedactedBeforeItsBodyBecomesBase64(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{}`)
		s.Send("POST", w.CallbackURL, "url: /c/"+token(w.CallbackURL), "Content-Type", "application/yaml").Is(200)
		var kept []byte
		testkit.Same(t, json.Unmarshal(s.Get(w.ID).Calls["default"].Body, &kept), nil)
		testkit.Same(t, string(kept), "url: /c/"+strings.Repeat("redacted", 5))
		testkit.Same(t, len(kept), len("url: /c/"+token(w.CallbackURL)))
	})
}

func TestNothingButAGoodPostUsesUpAURL(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{}`)
		s.Send("GET", w.CallbackURL, "").Is(405, "POST")
		s.Send("HEAD", w.CallbackURL, "").Is(405)
		s.Send("PUT", w.CallbackURL, "{}").Is(405)
		preflight := s.Send("OPTIONS", w.CallbackURL, "", "Origin", "https://app.example", "Access-Control-Request-Headers", "content-type").Is(204)
		testkit.Same(t, preflight.Header.Get("Access-Control-Allow-Origin"), "*")
		testkit.Same(t, preflight.Header.Get("Access-Control-Allow-Headers"), "content-type")
		s.Answer(w.CallbackURL, `{"cut":`).Is(400, "JSON")
		s.Answer(w.CallbackURL, strings.Repeat("[", 1001)+strings.Repeat("]", 1001)).Is(400, "1000")
		s.Send("POST", w.CallbackURL, gzipped(strings.Repeat(" ", 16<<20+1)), "Content-Encoding", "gzip").Is(413)
		s.Send("POST", w.CallbackURL, "not gzip", "Content-Encoding", "gzip").Is(400)

		testkit.Same(t, s.Get(w.ID).Received, 0)
		deepest := strings.Repeat("[", 1000) + strings.Repeat("]", 1000)
		reply := s.Send("POST", w.CallbackURL, deepest, "Origin", "null").Is(200, "complete")
		testkit.Same(t, reply.Header.Get("Access-Control-Allow-Origin"), "*")
		testkit.Same(t, string(s.Get(w.ID).Calls["default"].Body), deepest)
	})
}

func TestEveryChangeToATokenIsNotFound(t *testing.T) {
	t.Parallel()
	s, other := testkit.NewServer(t), testkit.NewServer(t)
	w := s.Create(`{"callbacks": ["a", "b"]}`)
	good := token(w.CallbackURLs["a"])
	forged := []string{"", good[:39], good + "0", good + "/x", token(other.Create(`{}`).CallbackURL)}
	for i := range good {
		forged = append(forged, good[:i]+map[bool]string{true: "1", false: "0"}[good[i] == '0']+good[i+1:])
	}
	for _, text := range forged {
		s.Answer(s.URL+"/c/"+text, `{}`).Is(404, "not known")
	}
	testkit.Same(t, s.Get(w.ID).Received, 0)
}

func TestSharedURL(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"sharedUrl": true, "callbacks": [{"queryParam": "actor", "queryValue": "ann+ops@x.example"}, "actor=Bo Li",
			"actor=cy&step=legal", {"queryParam": "team", "queryValue": "a&b=c"}, {"queryParam": "id", "queryValue": 42}, "dee"]}`)
		for _, query := range []string{"", "&actor=nobody", "&actor=cy", "&team=a&b=c", "&id=42&party=dee"} {
			if reply := s.Answer(w.SharedURL+query, `{}`).Is(422); strings.Contains(reply.Body, "dee") || strings.Contains(reply.Body, "actor") {
				t.Fatalf("the refusal names a party: %s", reply.Body)
			}
		}
		for _, query := range []string{"&actor=ann+ops@x.example", "&actor=Bo+Li", "&step=legal&x=1&actor=cy", "&team=a%26b%3Dc", "&id=42"} {
			s.Answer(w.SharedURL+query, `{}`).Is(200, `"status":"accepted"`)
		}
		s.Answer(w.CallbackURLs["id=42"], `{}`).Is(200, "duplicate")
		s.Answer(w.SharedURL+"&party=dee&echo="+w.SharedURL, `"`+w.SharedURL+`"`).Is(200, `"status":"complete"`)
		testkit.Same(t, strings.Count(s.Call("GET", "/v1/waits/"+w.ID, "").Body, "/c/[redacted]"), 2)
		testkit.Same(t, s.Get(w.ID).Calls["id=42"].Query, map[string]any{"id": "42"})
	})
}

func TestReceiptsShowOthersOnlyWithReveal(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["alice", "bob"]}`)
		for _, url := range w.CallbackURLs {
			receipt := s.Answer(url, `1`).Receipt()
			testkit.Same(t, receipt.Pending, nil)
			testkit.Same(t, receipt.Calls, nil)
		}

		w = s.Create(`{"callbacks": %s, "quorum": 2, "reveal": true}`, names(150, "p%d"))
		testkit.Same(t, len(s.Answer(w.CallbackURLs["p0"], `{"a": 1}`).Receipt().Pending), 100)
		calls := string(s.Answer(w.CallbackURLs["p1"], `2`).Receipt().Calls)
		if !strings.Contains(calls, `"p0":{"body":{"a":1},"query":{},"receivedAt":"`) || strings.Contains(calls, "headers") {
			t.Fatalf("revealed calls: %s", calls)
		}

		w = s.Create(`{"reveal": true}`)
		testkit.Same(t, s.Answer(w.CallbackURL, `"`+strings.Repeat("x", 1<<20)+`"`).Receipt().Calls, nil)
	})
}

func TestWidestWaitGivesEachPartyAnEqualShare(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		const share = 256 << 20 / 10_000
		w := s.Create(`{"callbacks": %s, "quorum": 60, "sharedUrl": true}`, names(10_000, "step=one&actor=%d"))
		s.Restart()
		s.Send("POST", w.SharedURL+"&step=one&actor=9999", strings.Repeat("x", share+1)).Is(413)
		inTurns(60, 8, func(i int) {
			s.Send("POST", w.SharedURL+fmt.Sprint("&step=one&actor=", 9999-i*100), strings.Repeat("x", share)).Is(200)
		})
		got := s.Get(w.ID)
		testkit.Same(t, []int{len(got.Calls), len(got.Pending), len(got.Calls["step=one&actor=9999"].Body)}, []int{60, 9940, share + 2})
		testkit.Same(t, len(list(s, "").Items[0].Pending), 100)
		testkit.Same(t, len(s.Call("DELETE", "/v1/waits/"+w.ID, "").Is(200).Wait().Calls), 60)
	})
}

func TestLargestBodyAndData(t *testing.T) {
	testkit.EachServer(t, func(_ *testing.T, s *testkit.Server) {
		large := `"` + strings.Repeat("x", 16<<20-2) + `"`
		data := large[:1<<20] + `"`
		w := s.Create(`{"data": %s}`, data)
		s.Answer(w.CallbackURL, large).Is(200)
		s.Call("GET", "/v1/waits/"+w.ID, "").Is(200, `"body":`+large, `"data":`+data)
	})
}
