package server_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

func TestBadRequestsNameTheirCauseAndStoreNothing(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	const hook = `"url": "http://127.0.0.1:1/hook"`
	for request, cause := range map[string]string{
		`{"timout": "1h"}`:                   `timout: is not a known field (did you mean \"timeout\"?)`,
		`{"Timeout": "1h"}`:                  `did you mean \"timeout\"`,
		`[]`:                                 "must be a JSON object",
		`null`:                               "must be a JSON object",
		`{"duration": null}`:                 "duration: is null",
		`{"until": ""}`:                      "until: is empty",
		`{"timeout": ""}`:                    "timeout: is empty",
		`{"callbacks": null}`:                "callbacks: is null",
		`{"approval": null}`:                 "approval: is null",
		`{"idempotencyKey": ""}`:             "idempotencyKey: is empty",
		`{"timeout": "1h", "timeout": "2h"}`: "given twice",
		`{"duration": 90}`:                   "the number 90",
		`{"duration": "90"}`:                 "unit",
		`{"duration": "1h", "until": "2030-01-01"}`:                                      "cannot be combined",
		`{"duration": "1h", "timeout": "2h"}`:                                            "timeout: cannot be combined",
		`{"until": "2030-01-01", "callbacks": ["a"]}`:                                    "callbacks: cannot be combined",
		`{"until": "03/04/2027"}`:                                                        "ambiguous",
		`{"until": "2999-01-01"}`:                                                        "10 years",
		`{"timeout": "2999-01-01"}`:                                                      "10 years",
		`{"timezone": "Mars/Olympus"}`:                                                   "timezone:",
		`{"callbacks": []}`:                                                              "empty list",
		`{"callbacks": "a,b"}`:                                                           "must be a list",
		`{"callbacks": ["a", null]}`:                                                     "callbacks[1]",
		`{"callbacks": [""]}`:                                                            "callbacks[0]: is empty",
		`{"callbacks": ["a\u0000"]}`:                                                     "control character",
		`{"callbacks": ["a=b", {"queryParam": "a", "queryValue": "b"}]}`:                 "must be unique",
		`{"callbacks": [{"queryParam": "a"}]}`:                                           "needs both",
		`{"callbacks": [{"nmae": "a"}]}`:                                                 "nmae",
		`{"callbacks": [{"name": "a", "email": "nope"}]}`:                                "callbacks[0].email",
		`{"callbacks": [{"name": "a", "email": "a@example.com"}]}`:                       "--smtp",
		`{"callbacks": ["` + strings.Repeat("é", 501) + `"]}`:                            "500 characters",
		`{"callbacks": ` + names(10_001, "%d") + `}`:                                     "10000",
		`{"quorum": 0}`:                                                                  "quorum: is 0",
		`{"quorum": 2}`:                                                                  "quorum: is 2",
		`{"quorum": 1e99}`:                                                               "whole number",
		`{"completeWhen": {}}`:                                                           "at least one path",
		`{"completeWhen": {"status": ["ok"]}}`:                                           "must start with",
		`{"completeWhen": {"body.a": []}}`:                                               "allowed values",
		`{"rejectWhen": {"headers.cookie": ["a"]}}`:                                      "not kept",
		`{"approval": {}, "completeWhen": {"body.a": [1]}}`:                              "completeWhen: cannot be combined",
		`{"approval": {}, "sharedUrl": true}`:                                            "sharedUrl: cannot be combined",
		`{"approval": {"titel": "x"}}`:                                                   "approval.titel",
		`{"approval": {"fields": [{"name": "decision"}]}}`:                               "is taken",
		`{"approval": {"fields": [{"name": "a", "type": "date"}]}}`:                      "approval.fields[0].type",
		`{"approval": {"fields": [{"name": "a", "type": "select"}]}}`:                    "options",
		`{"approval": {"fields": [{"name": "a", "type": "number", "default": "many"}]}}`: "default",
		`{"labels": {"a": 1}}`:                                                           "labels.a: must be a string",
		`{"labels": {"a": "b\n"}}`:                                                       "control character",
		`{"labels": {"a=b": "c"}}`:                                                       "cannot hold",
		`{"idempotencyKey": "a\u0000"}`:                                                  "control character",
		`{"labels": {"a": null}}`:                                                        "is null",
		`{"resume": {` + hook + `, "secret": ""}}`:                                       "resume.secret: is empty",
		`{"notify": {` + hook + `, "headers": {"a": null}}}`:                             "is null",
		`{"callbacks": ` + names(10_000, "%d") + `, "approval": {"fields": [{"name": "a", "default": "` + strings.Repeat("é", 5000) + `"}]}}`: "makes the form larger",
		`{"remind": "1h"}`:                                                          "no way to reach",
		`{"resume": {}}`:                                                            "resume.url: is required",
		`{"resume": "https://example.com/hidden"}`:                                  "resume: must be an object",
		`{"resume": {"url": "ftp://example.com/hidden"}}`:                           "https://",
		`{"resume": {"url": "http://example.com:99999/hidden"}}`:                    "port",
		`{"resume": {` + hook + `, "method": "GET"}}`:                               "resume.method",
		`{"resume": {` + hook + `, "secret": "hidden"}}`:                            "whsec_",
		`{"resume": {` + hook + `, "headers": {"a": "hidden\r\nb: c"}}}`:            "line break",
		`{"resume": {` + hook + `, "headers": {"Webhook-Id": "hidden"}}}`:           "set by Tarry",
		`{"resume": {` + hook + `, "retryFor": "soon"}}`:                            "resume.retryFor",
		`{"resume": {` + hook + `, "body": "{{ $callbackUrl }}"}}`:                  "resume.body",
		`{"notify": {` + hook + `, "payload": {"wait_id": 1}}}`:                     "clashes",
		`{"notify": {` + hook + `, "payload": [1]}}`:                                "must be an object",
		`{"notify": {` + hook + `, "method": "GET"}, "approval": {}}`:               "notify.method",
		`{"notify": {` + hook + `, "body": "{{$party}}"}, "callbacks": ["a", "b"]}`: "each",
	} {
		for _, path := range []string{"/v1/waits", "/v1/waits?dryRun=true"} {
			reply := s.Call("POST", path, request)
			if reply.Status != 422 || !strings.Contains(reply.Body, cause) || strings.Contains(reply.Body, "hidden") || reply.Header.Get("Content-Type") != "application/problem+json" {
				t.Errorf("%.200s: want 422 with %q, got %d %.300s", request, cause, reply.Status, reply.Body)
			}
		}
	}
	s.Call("POST", "/v1/waits", `{"timeout": "1h",}`).Is(400, "not valid JSON")
	s.Call("POST", "/v1/waits", "{\"data\": \"\xff\"}").Is(400, "UTF-8")
	s.Call("POST", "/v1/waits", `{"data": `+strings.Repeat("[", 2000)+strings.Repeat("]", 2000)+`}`).Is(400, "nested")
	s.Call("POST", "/v1/waits?dryrun=true", `{}`).Is(422, "dryRun")
	s.Call("POST", "/v1/waits?dryRun=maybe", `{}`).Is(422, "true or false")
	testkit.Same(t, listedIDs(s, ""), nil)
}

func TestBadPathsAndQueries(t *testing.T) {
	testkit.EachServer(t, func(_ *testing.T, s *testkit.Server) {
		id := s.Create("\uFEFF{\r\n}").ID
		for _, query := range []string{"status=done", "limit=0", "limit=1001", "limit=x", "cursor=x", "label=a", "label=a=%00", "idempotencyKey=%00", "idempotencyKey=%ff", "status=", "resume=x", "lable=a=b"} {
			s.Call("GET", "/v1/waits?"+query, "").Is(422)
		}
		s.Call("GET", "/v1/waits/"+id+"?block=30", "").Is(422, "unit")
		s.Call("GET", "/v1/waits/"+id+"?block=6m", "").Is(422, "5m")
		s.Call("PUT", "/v1/waits/"+id, "").Is(405, "PATCH")
		s.Call("GET", "/v2/waits", "").Is(404, "openapi")
		for _, unknown := range []string{"x", "%00", "wait_0000000000002"} {
			for _, route := range []string{"GET ", "DELETE ", "GET /urls", "GET /history", "POST /cancel", "POST /redeliver"} {
				method, suffix, _ := strings.Cut(route, " ")
				s.Call(method, "/v1/waits/"+unknown+suffix, "").Is(404, "no wait")
			}
			s.Call("PATCH", "/v1/waits/"+unknown, `{"timeout": "1h"}`).Is(404)
		}
	})
}

func TestIdempotencyKey(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		var created atomic.Int32
		const request = `{"idempotencyKey": "k", "callbacks": ["a", "b"], "data": {"x": 8202522731445525542, "y": "é"}}`
		atOnce(30, func(int) {
			if reply := s.Call("POST", "/v1/waits", request); reply.Status == 201 {
				created.Add(1)
			} else {
				reply.Is(200)
			}
		})
		testkit.Same(t, created.Load(), 1)
		first := s.Call("POST", "/v1/waits", request).Wait()
		s.Answer(first.CallbackURLs["a"], `1`).Is(200)
		s.Restart()

		again := s.Call("POST", "/v1/waits", `{"data":{"y":"\u00e9","x":8202522731445525542},"callbacks":["a","b"],"idempotencyKey":"k"}`).Is(200).Wait()
		testkit.Same(t, again.URLs, first.URLs)
		testkit.Same(t, string(again.Calls["a"].Body), "1")
		s.Call("POST", "/v1/waits", strings.Replace(request, "542", "543", 1)).Is(409, "different request")
		s.Call("POST", "/v1/waits?dryRun=true", `{"idempotencyKey": "k"}`).Is(409, "different request")
		testkit.Same(t, listedIDs(s, "idempotencyKey=k"), []string{first.ID})
	})
}

func TestDryRunStoresAndSendsNothing(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		receiver := testkit.NewReceiver(t)
		reply := s.Call("POST", "/v1/waits?dryRun=true", fmt.Sprintf(`{"callbacks": ["a", "b"], "idempotencyKey": "k", "data": [1], "notify": {"url": %q}, "resume": {"url": %[1]q}}`, receiver.URL))
		w := reply.Is(200).Wait()
		testkit.Same(t, []any{w.DryRun, w.Status, w.Received, string(w.Data), w.URLs}, []any{true, tarry.StatusComplete, 2, "[1]", tarry.URLs{}})
		testkit.Same(t, *s.Call("POST", "/v1/waits?dryRun=true", `{"duration": "1h"}`).Is(200).Wait().WaitedMs, 3_600_000)
		testkit.Same(t, listedIDs(s, ""), nil)
		s.Create(`{"idempotencyKey": "k"}`)
		s.Stop()
		testkit.Same(t, len(receiver.All()), 0)
	})
}

func TestCancel(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["a", "b"]}`)
		s.Answer(w.CallbackURLs["a"], `1`).Is(200)
		got := s.Call("POST", "/v1/waits/"+w.ID+"/cancel", `{"reason": "no \u0000 need"}`).Is(200).Wait()
		testkit.Same(t, []any{got.Status, got.ResumedBy, got.Reason, len(got.Calls), got.Pending}, []any{tarry.StatusCancelled, "api", "no \x00 need", 1, []string{"b"}})
		testkit.Same(t, s.Call("POST", "/v1/waits/"+w.ID+"/cancel", ``).Is(200).Wait(), got)
		s.Answer(w.CallbackURLs["b"], `1`).Is(410, `"waitStatus":"cancelled"`)

		overdue := s.Create(`{"timeout": "1m"}`)
		s.Advance(time.Minute)
		s.Call("POST", "/v1/waits/"+overdue.ID+"/cancel", ``).Is(409, `"waitStatus":"timeout"`)
	})
}

func TestCancelByLabels(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		inTurns(1100, 32, func(i int) { s.Create(`{"labels": {"team": "a", "half": "%d"}}`, i%2) })
		s.Answer(s.Create(`{"labels": {"team": "a", "half": "0"}}`).CallbackURL, ``).Is(200)
		s.Call("POST", "/v1/waits/cancel", `{"labels": {}}`).Is(422, "at least one")
		s.Call("POST", "/v1/waits/cancel", ``).Is(422)
		s.Call("POST", "/v1/waits/cancel", `{"labels": {"team": "a", "half": "0"}}`).Is(200, `{"cancelled":550}`)
		s.Call("POST", "/v1/waits/cancel", `{"labels": {"team": "a", "half": "0"}}`).Is(200, `{"cancelled":0}`)
		testkit.Same(t, s.Metric("tarry_waits_waiting"), 550)
	})
}

func TestClear(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["a", "b"], "idempotencyKey": "k", "labels": {"a": "b"}}`)
		s.Answer(w.CallbackURLs["a"], `1`).Is(200)
		last := s.Call("DELETE", "/v1/waits/"+w.ID, "").Is(200).Wait()
		testkit.Same(t, []any{last.Status, string(last.Calls["a"].Body)}, []any{tarry.StatusCancelled, "1"})
		s.Call("DELETE", "/v1/waits/"+w.ID, "").Is(404)
		s.Answer(w.CallbackURLs["b"], `1`).Is(404)
		testkit.Same(t, listedIDs(s, "label=a=b"), nil)

		next := s.Create(`{"idempotencyKey": "k"}`)
		var cleared atomic.Int32
		atOnce(10, func(int) {
			if reply := s.Call("DELETE", "/v1/waits/"+next.ID, ""); reply.Status == 200 {
				cleared.Add(1)
			} else {
				reply.Is(404)
			}
		})
		testkit.Same(t, cleared.Load(), 1)
		testkit.Same(t, s.Metric("tarry_waits_waiting"), 0)
	})
}

func TestListsFilterAndPage(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		want := map[string][]string{}
		for i := range 60 {
			w := s.Create(`{"data": "payload", "labels": {"two": "%d", "five": "x=%d", "odd": "%t"}}`, i%2, i%5, i%2 == 1 || i%29 == 0)
			if i%3 == 0 {
				s.Answer(w.CallbackURL, `"payload"`).Is(200)
			}
			for query, matches := range map[string]bool{
				"": true, "status=waiting": i%3 != 0, "label=two=1": i%2 == 1, "label=two=0&status=complete": i%6 == 0,
				"label=two=0&label=five=x=0&status=waiting": i%10 == 0 && i%3 != 0, "label=two=0&label=odd=true": i%2 == 0 && i%29 == 0,
				"label=odd=true&status=complete&label=two=0": i == 0,
			} {
				if matches {
					want[query] = append([]string{w.ID}, want[query]...)
				}
			}
		}
		want["label=two=9"] = nil
		for query, wanted := range want {
			var got []string
			for cursor := ""; ; {
				page := list(s, query+"&limit=2"+cursor)
				for _, item := range page.Items {
					got = append(got, item.ID)
				}
				if cursor = "&cursor=" + page.Next; page.Next == "" {
					testkit.Same(t, len(page.Items) == 0, wanted == nil)
					break
				}
			}
			testkit.Same(t, got, wanted)
		}
		body := s.Call("GET", "/v1/waits", "").Body
		testkit.Same(t, []bool{strings.Contains(body, "payload"), strings.Contains(body, "/c/"), strings.Count(body, `"id"`) == 50}, []bool{false, false, true})
		s.Call("GET", "/v1/waits?status=failed", "").Is(200, `{"items":[]}`)
	})
}

func TestBlockingRead(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"callbacks": ["a", "b"]}`)
		s.Answer(w.CallbackURLs["a"], `1`).Is(200)
		testkit.Same(t, s.Call("GET", "/v1/waits/"+w.ID+"?block=5ms", "").Is(200).Wait().Status, tarry.StatusWaiting)
		atOnce(21, func(i int) {
			if i == 20 {
				s.Answer(w.CallbackURLs["b"], `2`).Is(200)
			} else if got := s.Await(w.ID); len(got.Calls) != 2 {
				t.Errorf("a blocked read got %+v", got)
			}
		})

		for _, early := range []int{0, 1} { // answers that the blocked read has not seen
			w := s.Create(`{"callbacks": ["a", "b", "c"], "quorum": %d, "data": 1}`, 2+early)
			s.Answer(w.CallbackURLs["c"], `3`).Is(200)
			replies := blockedRead(s, w.ID)
			for _, party := range []string{"a", "b"}[:1+early] {
				s.Answer(w.CallbackURLs[party], `1`).Is(200)
			}
			testkit.Same(t, (<-replies).Body, s.Call("GET", "/v1/waits/"+w.ID, "").Body)
		}
		testkit.Same(t, s.Call("GET", "/v1/waits/"+w.ID+"?payloads=false", "").Is(200).Wait().Calls, nil)
	})
}

// blockedRead returns once the server holds the read.
func blockedRead(s *testkit.Server, id string) <-chan testkit.Reply {
	replies := make(chan testkit.Reply, 1)
	go func() { replies <- s.Call("GET", "/v1/waits/"+id+"?block=1m", "") }()
	testkit.Eventually(s.T, "the read blocks", func() bool { return s.Metric("tarry_reads_blocked") == 1 })
	return replies
}

func TestBlockedReadsAreAnsweredByAClearAndByAStop(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		cleared, kept := s.Create(`{}`), s.Create(`{}`)
		replies := blockedRead(s, cleared.ID)
		s.Call("DELETE", "/v1/waits/"+cleared.ID, "").Is(200)
		testkit.Same(t, (<-replies).Is(200).Wait().Status, tarry.StatusCancelled)

		replies = blockedRead(s, kept.ID)
		s.Stop()
		testkit.Same(t, (<-replies).Is(200).Wait().Status, tarry.StatusWaiting)
	})
}

func TestOnlyCreateAndURLsShowTheURLs(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, s *testkit.Server) {
		w := s.Create(`{"sharedUrl": true}`)
		testkit.Same(t, slices.Collect(maps.Keys(w.CallbackURLs)), []string{"default"})
		testkit.Same(t, testkit.Decode[tarry.URLs](s.Call("GET", "/v1/waits/"+w.ID+"/urls", "").Is(200)), w.URLs)
		testkit.Same(t, s.Get(w.ID).URLs, tarry.URLs{})
		testkit.Same(t, s.Create(`{"callbacks": ["a", "b"]}`).CallbackURL, "")
	})
}
