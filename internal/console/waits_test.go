package console_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

func TestTheOverviewSaysWhatNeedsAttention(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.get("").Is(200, "Park your first wait")
		o.Create(`{"callbacks": ["alice", "bob"], "timeout": "1h"}`)
		o.Create(`{"duration": "3d"}`)
		o.get("").Is(200, "Nothing needs attention", "Waiting on alice, bob", `Waiting now</dt><dd><a href="waits?status=waiting">2<`, `#due">1<`)

		down, gone := testkit.NewReceiver(t), testkit.NewReceiver(t)
		down.Reply(503, "")
		gone.Reply(410, "")
		o.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, down.URL)
		o.Create(`{"until": "2020-01-01", "resume": {"url": %q}}`, gone.URL)
		o.Create(`{"idempotencyKey": "unreached", "notify": {"url": %q}}`, gone.URL)
		o.PutFlow("broken", "steps: [{id: stop, fail: No luck.}]")
		o.StartRun("broken", "null")
		o.PutFlow("stuck", "steps: [{id: send, http: {url: %q}}]", strings.Replace(down.URL, "127.0.0.1", "localhost", 1))
		o.StartRun("stuck", "null")
		for _, phrase := range []string{
			"A delivery to " + down.URL + " keeps failing", "503", "1 result could not be delivered", "A wait failed: unreached",
			"A run of broken failed", "An http step keeps failing", "3 waits ended in this period",
		} {
			testkit.Eventually(t, "the overview says "+phrase, func() bool { return strings.Contains(o.get("").Is(200).Body, phrase) })
		}

		o.Advance(2 * 24 * time.Hour)
		o = signIn(o.Server)
		o.get("").Is(200, "ahead of this server")
		testkit.Eventually(t, "the week has the timeout", func() bool { return strings.Contains(o.get("?range=week").Body, "4 waits ended") })
		o.get("").Is(200, "1 wait ended")
	})
}

func TestWaitsAreFilteredFoundAndPaged(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		var all []string
		for i := range 60 {
			all = append(all, o.Create(`{"idempotencyKey": "key-%d", "labels": {"half": "%d", "third": "%d"}}`, i, i%2, i%3).ID)
		}
		slices.Reverse(all)
		first := o.get("waits")
		second := o.get(matches(first, `href="([^"]+)" rel="next"`)[0])
		testkit.Same(t, append(listed(first), listed(second)...), all)
		lacks(second, `rel="next"`)

		o.Call("POST", "/v1/waits/"+all[0]+"/cancel", "").Is(200)
		testkit.Same(t, listed(o.get("waits?status=cancelled&q=&label=&flow=")), all[:1])
		testkit.Same(t, len(listed(o.get("waits?label=half%3D1&label=third%3D2&status=waiting"))), 9)
		testkit.Same(t, listed(o.get("waits?q=key-58")), all[1:2])
		for _, search := range []string{"find?q=key-58", "find?q=+" + all[1], "waits?q=" + all[1], "runs?q=" + all[1]} {
			testkit.Same(t, target(o.get(search)), "waits/"+all[1])
		}
		testkit.Same(t, target(o.get("find?q=half%3D1")), "waits?label=half%3D1")
		o.get(target(o.get("find?q=nothing"))).Is(200, "No wait fits")
		for _, query := range []string{"label=half", "status=odd", "cursor=x", "q=a%00b", "q=%ff", "flow=a%00", "label=a%3D%00"} {
			o.get("waits?"+query).Is(422, `role="alert"`)
		}
		o.get(target(o.get("find?q=%00"))).Is(422)
	})
}

func TestTooManyLabelsAreRefusedWithASmallPage(t *testing.T) {
	t.Parallel()
	o, query := signIn(testkit.NewServer(t)), url.Values{}
	for i := range 2000 {
		if query.Add("label", fmt.Sprint(i, "=x")); i == 31 {
			o.get("waits?" + query.Encode()).Is(200)
		}
	}
	for _, list := range []string{"waits?", "runs?"} {
		testkit.Same(t, len(o.get(list+query.Encode()).Is(422, "at most 32 labels").Body) < 32<<10, true)
	}
}

func TestALabelThatOnlyRunsHaveLeadsToTheRuns(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		o.PutFlow("quick", "{labels: {team: ops}, steps: [{id: a, set: 1}]}")
		o.StartRun("quick", "null")
		testkit.Same(t, target(o.get("find?q=team%3Dops")), "runs?label=team%3Dops")
		testkit.Same(t, target(o.get("find?q=team%3Dnone")), "waits?label=team%3Dnone")
		o.Create(`{"labels": {"team": "ops"}}`)
		testkit.Same(t, target(o.get("find?q=team%3Dops")), "waits?label=team%3Dops")
	})
}

func TestAMistypedAddressGetsAPage(t *testing.T) {
	t.Parallel()
	o := signIn(testkit.NewServer(t, func(c *server.Config) { c.PublicURL = "https://public.example/tarry" }))
	for _, prefix := range []string{"", "tarry/"} {
		for path, root := range map[string]string{"wiats": "./", "waits/": "./../", "runs/a/b": "./../../", "flows/a/edti": "./../../"} {
			o.get(prefix+path).Is(404, `<base href="`+root+`">`, "There is no page")
		}
		testkit.Same(t, target((&operator{Server: o.Server}).get(prefix+"wiats")), "sign-in?next=wiats")
		o.Call("GET", "/"+prefix+"wiats", "").Is(404, "/openapi.json")
		o.request("GET", prefix+"v1/wiats", "", "Authorization", "Bearer "+o.Key).Is(404, "/openapi.json")
	}
}

func TestWaitsAreCancelledInBulk(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		a, b, ended := o.Create(`{}`), o.Create(`{"labels": {"batch": "7"}}`), o.Create(`{"until": "2020-01-01"}`)
		ticked := "cancel-waits?id=" + a.ID + "&id=" + ended.ID
		o.get(ticked).Is(200, "Cancel 2 waits?")
		o.act(ticked, "reason", "Not needed.").Is(200, "Cancelled 1.")
		testkit.Same(t, []any{o.Get(a.ID).Reason, o.Get(b.ID).Status}, []any{"Not needed.", tarry.StatusWaiting})

		o.post("cancel-waits").Is(422, "Nothing is selected")
		lacks(o.get("waits?label=batch%3D7&q=a-key"), "cancel-waits?label") // it would cancel more than the list shows
		o.act(matches(o.get("waits?label=batch%3D7"), `href="(cancel-waits[^"]+)"`)[0]).Is(200, "Cancelled 1.")
		testkit.Same(t, o.Get(b.ID).Status, tarry.StatusCancelled)
	})
}

func TestAWaitIsExtendedCancelledRedeliveredAndCleared(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		receiver := testkit.NewReceiver(t)
		w := o.Create(`{"timeout": "1h", "resume": {"url": %q}}`, receiver.URL)
		page := "waits/" + w.ID
		o.post(page+"/extend", "timeout", "3 months").Is(422, `value="3 months"`, `aria-invalid`)
		o.post(page+"/extend", "timeout", "").Is(422, "Is empty")
		o.act(page+"/extend", "timeout", "2d").Is(200, "The deadline has moved", "in 2d")
		testkit.Same(t, o.Get(w.ID).DueAt.Sub(o.Now()), 48*time.Hour)
		o.act("waits/"+o.Create(`{"duration": "1h"}`).ID+"/extend", "duration", "5h").Is(200, "in 5h")
		o.act("waits/"+o.Create(`{"until": "2020-01-01"}`).ID+"/clear").Is(200, "erased")

		o.post(page+"/redeliver").Is(409, "has not ended")
		o.post(page+"/clear").Is(409, "still owed")
		o.act(page+"/cancel", "reason", "Too late.").Is(200, "Cancelled: Too late.")
		testkit.Eventually(t, "the attempt is on the timeline", func() bool { return strings.Contains(o.get(page).Body, "Attempt 1 · "+receiver.URL+" · HTTP 200") })
		o.post(page+"/extend", "timeout", "1h").Is(409, "already ended")
		o.get(page+"/redeliver").Is(200, "the same webhook-id")
		o.act(page + "/redeliver")
		testkit.Eventually(t, "the result comes again", func() bool { return len(receiver.All()) == 2 })
		testkit.Same(t, receiver.Next().Header.Get("Webhook-Id"), receiver.Next().Header.Get("Webhook-Id"))
		o.act(page+"/clear", "force", "on")
		o.get(page).Is(404, "There is no wait")
	}, testkit.StillClock)
}

func TestTheFormMakesWhatTheAPIWould(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		made := func(kind string, pairs ...string) tarry.Wait {
			return o.Get(strings.Split(strings.TrimPrefix(target(o.post("new-wait?kind="+kind, pairs...)), "waits/"), "?")[0])
		}
		fields := []string{
			"approval.title", "Pay?", "approval.text", "Line 1\r\nLine 2", "callbacks", "alice\r\n\r\n bob \r\ncy", "quorum", "2", "timeout", "never",
			"labels", "team=a=b", "idempotencyKey", "once", "data", `{"z": 1234567890123456789, "a": 1.50}`,
		}
		w := made("approval", fields...)
		testkit.Same(t, []any{w.Title, w.Pending, w.Quorum, w.DueAt == nil, w.Labels["team"], string(w.Data)},
			[]any{"Pay?", []string{"alice", "bob", "cy"}, 2, true, "a=b", `{"z":1234567890123456789,"a":1.50}`})
		o.act("new-wait", fields...).Is(200, "nothing new was made", w.ID)
		testkit.Same(t, made("duration", "duration", "15m").Mode, tarry.ModeDuration)
		testkit.Same(t, made("until", "until", "2021-06-01 09:00", "timezone", "Europe/Berlin").DueAt.String(), "2021-06-01T07:00:00.000Z")
		testkit.Same(t, made("json", "body", `{"callbacks": ["a", "b"], "sharedUrl": true}`).Expected, 2)

		for _, wrong := range [][3]string{
			{"duration", "duration", " "}, {"callbacks", "quorum", "two"}, {"callbacks", "quorum", "5"}, {"callbacks", "callbacks", "a\na"},
			{"callbacks", "callbacks", "a <a@example.com>"}, {"callbacks", "notify.url", "ftp://127.0.0.1"}, {"callbacks", "labels", "team"},
			{"callbacks", "data", "{"}, {"json", "body", `{"timeot": "1h"}`}, {"json", "body", ""}, {"json", "body", " \r\n"},
		} {
			reply := o.post("new-wait?kind="+wrong[0], wrong[1], wrong[2]).Is(422)
			testkit.Same(t, matches(reply, `id="about-([^"]+)" class="fault"`), []string{wrong[1]})
		}
		testkit.Same(t, len(listed(o.get("waits"))), 4)
	})
}

func TestSecretsAreInNoPage(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		w := o.Create(`{"callbacks": ["a", "b"], "sharedUrl": true, "notify": {"url": "%s/secret-path", "headers": {"x-key": "secret-header"}}}`, testkit.NewReceiver(t).URL)
		o.Send("POST", w.CallbackURLs["a"], `{}`, "X-Signature", "secret-signature").Is(200)
		f := o.PutFlow("hook", `{trigger: webhook, steps: [{id: send, http: {url: "http://secret-user:secret-password@127.0.0.1:1/secret-path?secret-query", headers: {x-key: secret-header}}}]}`)
		o.PutFlow("base", `steps: [{id: send, http: {url: "{{ $json.base }}/secret-path?to=https://secret-host", headers: "{{ {key: 'secret-header'} }}"}}]`)
		o.PutFlow("ask", `steps: [{id: hear, wait: {notify: {url: "http://127.0.0.1:1/secret-path?secret-query"}}}]`)
		o.PutFlow("vary", `steps: [{id: hear, wait: {notify: {url: "{{ $json.base }}/secret-path"}}}]`)
		const origin = "http://127.0.0.1:1"
		page := "waits/" + w.ID
		for _, reply := range []testkit.Reply{
			o.get("flows/ask?step=hear").Is(200, origin), o.get("flows/vary?step=hear").Is(200, "(hidden)"),
			o.post("flows/ask/try", "focus", "hear").Is(200, origin), o.post("flows/ask/try", "download", "1").Is(200, origin),
			o.get(""), o.get("waits"), o.get(page), o.get(page+"/answers/0").Is(200, "x-signature"), o.get("flows"), o.get("flows/hook?step=send").Is(200, origin+" (rest hidden)"),
			o.get("flows/base?step=send").Is(200, "GET {{ $json.base }}"),
			o.post("flows/hook/try", "focus", "send").Is(200, "x-key"), o.post("flows/hook/try", "download", "1"),
		} {
			lacks(reply.Is(200), "secret-", "/c/", "/t/", o.Key)
		}
		o.post(page+"/url", "party", "1").Is(200, w.CallbackURLs["b"])
		o.post(page+"/url", "party", "shared").Is(200, w.SharedURL)
		o.post(page+"/url", "party", "2").Is(404)
		o.post("flows/hook/trigger-url").Is(200, f.TriggerURL)
	})
}

func TestCallersTextStaysText(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		const text = `"'></textarea></title><b>bold</b>{{.}}`
		w := o.Create(`{"callbacks": [%q, "b"], "labels": {%[1]q: %[1]q}, "idempotencyKey": %[1]q, "data": {%[1]q: %[1]q}, "approval": {"title": %[1]q, "text": %[1]q}}`, text)
		o.Answer(w.CallbackURLs[text]+"?"+url.QueryEscape(text), fmt.Sprintf(`{"decision": "approved", "comment": %q}`, text)).Is(200)
		o.PutFlow("odd", `{description: %q, steps: [{id: stop, fail: "<b>bold</b>"}]}`, text)
		run, page := o.AwaitRun(o.StartRun("odd", fmt.Sprintf("%q", text)).ID), "waits/"+w.ID
		for _, reply := range []testkit.Reply{
			o.get(""), o.get("waits"), o.get(page), o.get(page + "/answers/0"), o.get(page + "/data"), o.get(page + "/cancel"), o.post(page+"/url", "party", "0"),
			o.get("waits?q=" + url.QueryEscape(text)), o.get("waits/" + url.PathEscape(text)), o.get("cancel-waits?id=" + url.QueryEscape(text)),
			o.act(page+"/cancel", "reason", text), o.post("new-wait", "approval.text", text, "timeout", text),
			o.get("flows"), o.get("flows/odd?step=stop"), o.get("flows/odd/edit"), o.post("new-flow", "source", text), o.post("flows/odd/try"), o.get("runs/" + run.ID),
		} {
			lacks(reply, "<b>", "ZgotmplZ", " style=", "<script>")
			testkit.Same(t, strings.Contains(reply.Body, "&lt;b&gt;bold"), true)
			testkit.Same(t, strings.HasPrefix(reply.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';"), true)
		}
	})
}

func TestLargeWaitsMakeSmallPages(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		small := func(reply testkit.Reply, phrases ...string) {
			t.Helper()
			if reply.Is(200, phrases...); len(reply.Body) > 128<<10 {
				t.Fatalf("the page has %d bytes", len(reply.Body))
			}
		}
		crowd := o.Create(`{"callbacks": %s}`, names(10_000))
		for i := range 60 {
			o.Answer(crowd.CallbackURLs[fmt.Sprintf("party-%05d", 100*i)], `{"n": 1}`).Is(200)
		}
		page := "waits/" + crowd.ID
		small(o.get(page), "1–50 of 10,000", "and 9,937 more", "1–50 of 61")
		small(o.get(page+"?parties=9999&timeline=1"), "9,951–10,000 of 10,000", "Parked.")
		small(o.get(page+"?show=answered&parties=1"), "51–60 of 60", "party-05900")
		testkit.Same(t, matches(o.get(page+"?name=Y-09999"), `<li id="(party-\d+)"`), []string{"party-9999"})

		huge := `"` + strings.Repeat("é", body.MaxBytes/2-1) + `"`
		w := o.Create(`{"data": %q}`, strings.Repeat("d", 1<<20))
		o.Answer(w.CallbackURL, huge).Is(200)
		page = "waits/" + w.ID
		small(o.get(page), "Open the answer (16.0 MiB)", "Open the data")
		small(o.get(page+"/answers/0"), "The start of 16.0 MiB")
		small(o.get(page+"/data"), "The start of 1.0 MiB")
		whole := o.get(page + "/answers/0?download=1").Is(200)
		testkit.Same(t, []any{whole.Body == huge, strings.HasPrefix(whole.Header.Get("Content-Disposition"), "attachment")}, []any{true, true})
		testkit.Same(t, len(o.get(page+"/data?download=1").Body), 1<<20+2)
	})
}

func TestADamagedWaitHidesNoOtherAndCanBeCleared(t *testing.T) {
	eachOperator(t, func(t *testing.T, o *operator) {
		damaged, sound := o.Create(`{"callbacks": ["a", "b", "c"]}`), o.Create(`{}`)
		_, err := o.SQL().Exec(`UPDATE waits SET quorum = 9 WHERE expected = 3`)
		testkit.Same(t, err, nil)
		o.get("").Is(200, sound.ID)
		testkit.Same(t, listed(o.get("waits")), []string{sound.ID, damaged.ID})
		o.act(matches(o.get("waits/"+damaged.ID).Is(500, "is damaged"), `href="([^"]+/clear)"`)[0], "force", "on")
		testkit.Same(t, listed(o.get("waits")), []string{sound.ID})
	})
}
