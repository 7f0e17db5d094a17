//go:build linux

package node

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/n8n"
	"github.com/tarry/tarry/internal/testkit"
)

const (
	asJSON = "Content-Type: application/json"
	asText = "Content-Type: text/plain"
	asForm = "Content-Type: application/x-www-form-urlencoded"
)

// largest repeats a filling to make a body of about the most that is allowed.
func largest(start, filling, end string) []byte {
	return []byte(start + strings.Repeat(filling, (body.MaxBytes-len(start)-len(end))/len(filling)) + end)
}

func newTrigger(p *testkit.Process) string {
	return p.PutFlow("hold", `{"trigger": "webhook", "steps": [{"id": "hold", "wait": {}}]}`).TriggerURL
}

func post(t *testing.T, p *testkit.Process, url string, raw []byte, headers ...string) testkit.Reply {
	return begin(t, p, http.MethodPost, url, len(raw), headers...).send(raw).reply()
}

func TestTenThousandBlockingReads(t *testing.T) {
	const waits, reads = 1000, 10_000
	var files syscall.Rlimit
	if must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < reads+1000 {
		testkit.Missing(t, fmt.Sprintf("a process may open only %d files", files.Cur))
	}
	underSiege(t, func(p *testkit.Process) {
		parked, blocked := make([]tarry.Wait, waits), make([]exchange, reads)
		together(50, func(worker int) {
			for i := worker; i < waits; i += 50 {
				parked[i] = p.Create(`{}`)
			}
		})
		for i := range blocked {
			blocked[i] = begin(t, p, http.MethodGet, "/v1/waits/"+parked[i%waits].ID+"?block=5m", 0)
		}
		testkit.Eventually(t, "every read blocks", func() bool { return p.Metric("tarry_reads_blocked") == reads })
		together(50, func(worker int) {
			for i := worker; i < waits; i += 50 {
				p.Answer(parked[i].CallbackURL, `{}`).Is(http.StatusOK)
			}
		})
		for i, read := range blocked {
			read.reply().Is(http.StatusOK, parked[i%waits].ID, `"status":"complete"`)
		}
	})
}

func TestHundredsOfTheLargestBodiesAtOnce(t *testing.T) {
	binary := make([]byte, body.MaxBytes)
	rand.Read(binary)
	var fields []byte
	for i := int64(0); len(fields) < body.MaxBytes-16; i++ {
		fields = append(strconv.AppendInt(fields, i, 36), "=&"...)
	}
	kinds := []struct {
		name, label               string
		raw                       []byte
		callback, trigger, create int
	}{
		{"JSON", asJSON, largest(`{"data":[`, `{"a":1},`, `0]}`), 200, 202, 201},
		{"binary", "Content-Type: application/octet-stream", binary, 200, 202, 400},
		{"control characters", asText, largest("", "\x01", ""), 200, 202, 400},
		{"text that doubles", asText, largest("", "\"\"\"\"\"\"\"x", ""), 200, 202, 400},
		{"a form of millions of fields", asForm, fields, 413, 413, 400},
		{"a form of many long fields", asForm, largest("", "a="+strings.Repeat("%01", 60)+"&", ""), 200, 202, 400},
	}
	underSiege(t, func(p *testkit.Process) {
		const doors = 3
		trigger := newTrigger(p)
		try := func(i int) (testkit.Reply, int) {
			kind := kinds[i/doors%len(kinds)]
			url := [doors]string{p.Create(`{}`).CallbackURL, trigger, "/v1/waits"}[i%doors]
			return post(t, p, url, kind.raw, kind.label), [doors]int{kind.callback, kind.trigger, kind.create}[i%doors]
		}
		var answers tally
		together(300, func(i int) { answers.add(try(i)) })
		t.Logf("answers by status: %v", answers.counts)
		// The crowd may have shut some kinds out, so each also comes until it is heard.
		together(doors*len(kinds), func(i int) {
			var want int
			persist(func() (reply testkit.Reply) {
				reply, want = try(i)
				return reply
			}).Is(want)
		})
	})
}

func TestRequestsOfMillionsOfEntries(t *testing.T) {
	underSiege(t, func(p *testkit.Process) {
		requests := []struct {
			raw    []byte
			status int
			reason string
		}{
			{largest(`{"approval":{"fields":[`, `{},`, `{}]}}`), 422, "approval"},
			{largest(`{"approval":{"fields":[{"options":[`, `"",`, `""]}]}}`), 422, "approval"},
			{largest(`{"callbacks":[`, `"a",`, `"a"]}`), 422, "callbacks"},
			{largest(`{"labels":{`, `"a":"",`, `"a":""}}`), 422, "labels"},
			{largest(`{"idempotencyKey":"k","data":{`, `"":1,`, `"":1}}`), 201, "waiting"},
		}
		together(len(requests), func(i int) {
			persist(func() testkit.Reply { return post(t, p, "/v1/waits", requests[i].raw, asJSON) }).Is(requests[i].status, requests[i].reason)
		})
	})
}

func TestStalledSendersGiveWay(t *testing.T) {
	t.Parallel()
	underSiege(t, func(p *testkit.Process) {
		raw, url := largest(`"`, "x", `"`), p.Create(`{}`).CallbackURL
		for range 300 {
			begin(t, p, http.MethodPost, url, len(raw), asJSON).send(raw[:1])
		}
		// These take all the room for large bodies: so much cannot fit in a socket's buffers.
		stalled := make([]exchange, 6)
		for i := range stalled {
			stalled[i] = begin(t, p, http.MethodPost, url, len(raw), asJSON)
			_, err := stalled[i].Write(raw[:len(raw)-1])
			must(t, err)
		}
		persist(func() testkit.Reply { return post(t, p, url, raw, asJSON) }).Is(http.StatusOK, "complete")
		stalled[0].reply().Is(http.StatusServiceUnavailable, "came slowly")
	})
}

func TestSlowReadersOfLargeResults(t *testing.T) {
	t.Parallel()
	underSiege(t, func(p *testkit.Process) {
		w := p.Create(`%s`, largest(`{"data":"`, "x", `"}`))
		post(t, p, w.CallbackURL, largest("", `"`, ""), asText).Is(http.StatusOK)
		readers := make([]exchange, 200)
		for i := range readers {
			readers[i] = begin(t, p, http.MethodGet, "/v1/waits/"+w.ID, 0)
		}
		// Each takes the status line, and no more.
		var answers tally
		together(len(readers), func(i int) { answers.add(readers[i].head(), http.StatusOK) })
		t.Logf("answers by status: %v", answers.counts)
		p.Call(http.MethodGet, "/v1/waits/"+w.ID+"?payloads=false", "").Is(http.StatusOK, "complete")
		p.Get(p.Create(`{"data": "%s"}`, strings.Repeat("x", 500_000)).ID)
		// Nor does one who leaves the echo of a large create unread shut out other large bodies.
		request := largest(`{"data":"`, "x", `"}`)
		begin(t, p, http.MethodPost, "/v1/waits", len(request), asJSON).send(request).head().Is(http.StatusCreated)
		post(t, p, p.Create(`{}`).CallbackURL, largest("", `"`, ""), asText).Is(http.StatusOK)
		for _, reader := range readers {
			must(t, reader.Close())
		}
		persist(func() testkit.Reply { return begin(t, p, http.MethodGet, "/v1/waits/"+w.ID, 0).reply() }).Is(http.StatusOK)
	})
}

func TestSlowReadersOfLargePagesAndProtocolAnswers(t *testing.T) {
	t.Parallel()
	underSiege(t, func(p *testkit.Process) {
		text := strings.Repeat("x", 15<<20)
		answered := p.Create(`{"callbacks": ["a", "b"], "approval": {}, "reveal": true}`).CallbackURLs["a"]
		p.Answer(answered, `{"decision": "approved", "comment": "`+text+`"}`).Is(http.StatusOK)
		p.Call(http.MethodPost, n8n.Prefix+"/register", `{"executionId": "7", "resumeUrl": "http://n8n.test/", "expectedCalls": [{"matchKey": "a"}, {"matchKey": "b"}]}`).Is(http.StatusOK)
		p.Call(http.MethodPost, n8n.Prefix+"/callback/7", `{"matchKey": "a", "payload": "`+text+`"}`).Is(http.StatusOK)
		urls := []string{answered, p.Create(`{"approval": {"text": "%s"}}`, text).CallbackURL, n8n.Prefix + "/status/7"}

		readers := make([]exchange, 60*len(urls))
		for i := range readers {
			readers[i] = begin(t, p, http.MethodGet, urls[i%len(urls)], 0)
		}
		var answers tally
		together(len(readers), func(i int) { answers.add(readers[i].head(), http.StatusOK) })
		t.Logf("answers by status: %v", answers.counts)
		for _, reader := range readers {
			must(t, reader.Close())
		}
		for _, url := range urls {
			persist(func() testkit.Reply { return begin(t, p, http.MethodGet, url, 0).reply() }).Is(http.StatusOK)
		}
	})
}

func TestBadBodiesGetTheirReason(t *testing.T) {
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, _ = packer.Write(make([]byte, 4*body.MaxBytes))
	must(t, packer.Close())
	kinds := []struct {
		header string
		raw    []byte
		status int
		reason string
	}{
		{"Content-Encoding: gzip", bomb.Bytes(), http.StatusRequestEntityTooLarge, "after decompression"},
		{asJSON, bytes.Repeat([]byte("["), 1<<20), http.StatusBadRequest, "1000 levels"},
		{asJSON, []byte(strings.Repeat(`{"data":`, 1001) + "1" + strings.Repeat("}", 1001)), http.StatusBadRequest, "1000 levels"},
	}
	underSiege(t, func(p *testkit.Process) {
		w := p.Create(`{}`)
		urls := []string{w.CallbackURL, newTrigger(p), "/v1/waits"}
		var answers tally
		together(20*len(urls)*len(kinds), func(i int) {
			kind := kinds[i/len(urls)%len(kinds)]
			answers.add(post(t, p, urls[i%len(urls)], kind.raw, kind.header), kind.status, kind.reason)
		})
		t.Logf("%d bytes of gzip; answers by status: %v", bomb.Len(), answers.counts)
		for _, kind := range kinds {
			for _, url := range urls {
				post(t, p, url, kind.raw, kind.header).Is(kind.status, kind.reason)
			}
		}
		p.Answer(w.CallbackURL, `{}`).Is(http.StatusOK, "complete")
	})
}

func TestAFloodOfWrongTokens(t *testing.T) {
	underSiege(t, func(p *testkit.Process) {
		w, trigger := p.Create(`{}`), newTrigger(p)
		forge := func(url string) string { return url[:len(url)-12] + strings.ToLower(rand.Text()[:12]) }
		logged := len(p.Log())
		together(64, func(int) {
			for range 100 {
				p.Answer(forge(w.CallbackURL), `{}`).Is(http.StatusNotFound)
				p.Answer(forge(trigger), `{}`).Is(http.StatusNotFound)
				p.Send(http.MethodPost, p.URL+"/v1/waits", `{}`, "Authorization", "Bearer "+rand.Text()).Is(http.StatusUnauthorized)
			}
		})
		// The token is judged before any of the body is awaited.
		begin(t, p, http.MethodPost, forge(w.CallbackURL), body.MaxBytes).reply().Is(http.StatusNotFound)
		if grown := len(p.Log()) - logged; grown > 10_000 || p.Get(w.ID).Received != 0 {
			t.Errorf("the flood logged %d bytes, or was counted", grown)
		}
	})
}
