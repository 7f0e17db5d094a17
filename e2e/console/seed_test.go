package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
	"github.com/tarry/tarry/internal/testkit"
)

// The runs of this flow never get past its parallel step, so it sends nothing.
const payInvoice = `name: pay-invoice
description: Get an invoice approved, hold it until it is due, then pay it.
trigger: webhook
idempotencyKey: "INV-{{ trigger.payload.number }}"
labels: {team: finance}
steps:
  - id: invoice
    set:
      number: "{{ trigger.payload.number }}"
      supplier: "{{ trigger.payload.supplier }}"
      total: "{{ trigger.payload.total }}"

  - id: checks
    parallel:
      branches:
        goods:
          - id: delivered
            wait: {callbacks: [warehouse], timeout: 14d}
        finance:
          - id: approve
            wait:
              callbacks: [amara, jonas, mei]
              quorum: 2
              timeout: 5d
              approval:
                title: "Pay invoice {{ invoice.payload.number }}?"
    on:
      rejected: end
      timeout:
        steps:
          - id: overdue
            fail: Nobody answered in time.

  - id: hold
    wait:
      until: "{{ trigger.payload.dueDate }}"

  - id: pay
    http:
      url: https://bank.example/payments
      headers:
        authorization: "Bearer {{ secret('BANK_TOKEN') }}"
      body: "{{ invoice.payload }}"
`

const rollout = `name: rollout
description: Release to each region in turn, with a soak after each.
steps:
  - id: risk
    switch:
      - if: "{{ trigger.payload.risky }}"
        steps:
          - id: review
            wait: {approval: {title: Release a risky change?}}
      - if: "{{ trigger.payload.regions.length > 5 }}"
        steps:
          - id: pause
            wait: {duration: 1h}
      - steps: []

  - id: regions
    each:
      in: "{{ trigger.payload.regions }}"
      steps:
        - id: deploy
          http:
            url: "%[1]s/deploy"
            headers: {x-token: a-literal-token}
            body: {region: "{{ $item }}"}
        - id: soak
          repeat:
            max: 3
            until: "{{ healthy.status === 'complete' }}"
            steps:
              - id: healthy
                wait:
                  callbacks: [monitor]
                  timeout: 2d
                  ask:
                    - id: probe
                      http:
                        url: "%[1]s/probe"
                        body: {reply: "{{ $callbackUrl }}"}
                on:
                  timeout: continue

  - id: announce
    set: {released: "{{ trigger.payload.version }}"}
`

// day is a store after a busy day. All of its people and firms are made up.
type day struct {
	*testkit.Server
	approval, givenUp, crowd, timer  tarry.Wait
	parked, looping, failed, stopped tarry.Run
}

func seedDay(t *testing.T) *day {
	const hours = 23
	behind := func(c *server.Config) {
		c.Clock = func() time.Time { return time.Now().Add(-hours*time.Hour - 20*time.Minute) }
	}
	d := &day{Server: testkit.NewServer(t, behind)}
	receiver := testkit.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, r *http.Request, got testkit.Received) {
		switch {
		case r.URL.Path == "/gone":
			w.WriteHeader(http.StatusGone)
		case r.URL.Path == "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(string(got.Body), "ap-south"):
			w.WriteHeader(http.StatusForbidden)
		}
	})
	d.PutFlow("pay-invoice", "%s", strings.Replace(payInvoice, "5d", "3d", 1))
	d.PutFlow("pay-invoice", "%s", payInvoice)
	d.PutFlow("rollout", rollout, receiver.URL)

	for hour := range hours {
		d.routine(hour)
		switch hour {
		case 1:
			d.Create(`{"callbacks": ["legal", "security"], "timeout": "7d", "labels": {"team": "sales"}, "approval": {"title": "Sign the Larkfield contract?"}}`)
		case 4:
			d.approval = d.Create(`{"callbacks": ["priya", "tomas", "wen", "idris"], "quorum": 3, "timeout": "1d", "idempotencyKey": "deploy-2.14.0",
				"approval": {"title": "Deploy 2.14.0 to production?", "text": "14 changes since 2.13.2, with one migration.\nThe canary has been healthy for two hours."},
				"notify": {"url": %q, "each": false, "headers": {"x-token": "a-literal-token"}}, "resume": {"url": %[1]q},
				"labels": {"team": "platform", "env": "production"}, "data": {"version": "2.14.0", "build": 90210, "canary": true}}`, receiver.URL)
		case 7:
			d.Answer(d.approval.CallbackURLs["priya"], `{"decision": "approved", "comment": "The migration is safe to run online."}`).Is(200)
		case 12:
			d.Answer(d.approval.CallbackURLs["wen"], `{"decision": "approved"}`).Is(200)
			d.Call("PATCH", "/v1/waits/"+d.approval.ID, `{"timeout": "14h"}`).Is(200)
			d.stopped = d.invoice(1038, "rejected", "rejected")
		case 16:
			d.parked = d.invoice(1042, "approved")
		case 19:
			d.failed = d.AwaitRun(d.StartRun("rollout", `{"version": "2.13.2", "risky": false, "regions": ["ap-south", "eu-west"]}`).ID)
			d.crowd = d.Create(`{"callbacks": %s, "timeout": "12h", "idempotencyKey": "render-trailer-4k", "labels": {"team": "media"}}`, names(120, "frame-%03d"))
			for frame := range 75 {
				d.Answer(d.crowd.CallbackURLs[fmt.Sprintf("frame-%03d", frame)], `{"ok": true}`).Is(200)
			}
		}
		d.Advance(time.Hour)
	}
	d.givenUp = d.Create(`{"duration": "1ms", "idempotencyKey": "trial-ends-8841", "resume": {"url": %q}}`, receiver.URL+"/gone")
	testkit.Eventually(t, "the result is given up", func() bool { return d.Get(d.givenUp.ID).Resume.Status == tarry.ResumeFailed })
	failing := d.Create(`{"duration": "1ms", "idempotencyKey": "sync-ledger-0412", "resume": {"url": %q}}`, receiver.URL+"/down")
	testkit.Eventually(t, "a delivery has failed", func() bool { return len(d.History(failing.ID)) > 3 })

	d.looping = d.StartRun("rollout", `{"version": "2.14.0", "risky": false, "regions": ["eu-west", "us-east", "us-west", "sa-east"]}`)
	d.Answer(d.AwaitStep(d.looping.ID, "regions/0/soak/0/healthy").CallbackURL, `{"errors": 0}`).Is(200)
	d.AwaitStep(d.looping.ID, "regions/1/soak/0/healthy")
	d.timer = d.Create(`{"duration": "65m", "idempotencyKey": "cart-reminder-5521", "labels": {"team": "growth"}}`)
	d.Create(`{"callbacks": ["scanner"], "timeout": "2h", "idempotencyKey": "scan-upload-7730", "completeWhen": {"body.status": ["clean"]}}`)
	d.Advance(20 * time.Minute)
	return d
}

// routine ends some waits in each hour, most of them well.
func (d *day) routine(hour int) {
	busy := []int{3, 2, 2, 1, 2, 3, 5, 8, 11, 12, 10, 9, 7, 9, 12, 13, 10, 8, 6, 5, 5, 4, 3}[hour]
	for i := range busy {
		w := d.Create(`{"callbacks": ["support"], "idempotencyKey": "refund-%d", "labels": {"team": "support"}, "approval": {"title": "Refund order %[1]d?"}}`, 7000+20*hour+i)
		switch (hour*5 + i) % 17 {
		case 3:
			d.Call("POST", "/v1/waits/"+w.ID+"/cancel", `{"reason": "The customer withdrew it."}`).Is(200)
		case 7:
			d.Answer(w.CallbackURL, `{"decision": "rejected"}`).Is(200)
		case 11, 15:
			d.Call("PATCH", "/v1/waits/"+w.ID, `{"timeout": "2020-01-01"}`).Is(200)
		default:
			d.Answer(w.CallbackURL, `{"decision": "approved"}`).Is(200)
		}
	}
}

func (d *day) invoice(number int, decisions ...string) tarry.Run {
	run := d.StartRun("pay-invoice", fmt.Sprintf(`{"number": %d, "supplier": "Larkfield Paper", "total": 1250.50, "dueDate": %q}`, number, d.Now().AddDate(0, 1, 0).Format(time.DateOnly)))
	approve := d.AwaitStep(run.ID, "checks/finance/approve")
	d.Answer(d.AwaitStep(run.ID, "checks/goods/delivered").CallbackURL, `{"boxes": 12}`).Is(200)
	for i, decision := range decisions {
		d.Answer(approve.CallbackURLs[[]string{"amara", "jonas"}[i]], fmt.Sprintf(`{"decision": %q}`, decision)).Is(200)
	}
	return run
}

func names(n int, format string) string {
	quoted := make([]string, n)
	for i := range quoted {
		quoted[i] = fmt.Sprintf(`"`+format+`"`, i)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
