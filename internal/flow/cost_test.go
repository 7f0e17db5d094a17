package flow

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tarry/tarry"
)

const cycle = `steps: [{id: w, wait: {}}, {id: out, set: "{{ w.request.body }}"}]`

func TestTheCycleIsTwoCallsAndTwoReads(t *testing.T) {
	w := newWorld(t)
	w.budget.Script = 1 // any VM would end a call early
	p, err := w.begin(w.apply("main", cycle), Start{Input: []byte("1")})
	w.ok(err)
	p.hasSteps("w=waiting")
	p.answer("w", `{"ok":true}`)
	equal(t, "calls, reads and rows written", [3]int{w.cost.calls, w.cost.reads, w.cost.rows}, [3]int{2, 2, 4})
	p.is(tarry.RunComplete, `{"ok":true}`)
}

func TestAnswersAreReadOnlyWhenTouched(t *testing.T) {
	p := start(t, `steps: [{id: w, wait: {}}, {id: out, set: ["{{ w.status }}", "{{ w.received }}", "{{ $json }}"]}]`, "1")
	p.answer("w", strconv.Quote(strings.Repeat("x", 100_000)))
	if p.cost.readBytes+p.cost.writtenBytes > 5000 {
		t.Errorf("it cost %+v", p.cost)
	}
}

func names(n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`"%0100d"`, i)
	}
	return `{"currency":"EUR","items":[` + strings.Join(items, ",") + `]}`
}

// loopCost plays a loop whose every item also reads beside the list itself.
func loopCost(t *testing.T, items, concurrency int) (total, oneWakeUp cost) {
	p := start(t, fmt.Sprintf(`steps:
	- id: e
	  each:
	    in: "{{ trigger.payload.items }}"
	    concurrency: %d
	    steps:
	    - {id: w, wait: {}}
	    - {id: s, set: "{{ $item }} {{ trigger.payload.currency }} of {{ trigger.payload.items.length }}"}`, concurrency), names(items))
	for index := range items {
		before := p.cost
		p.answer("e/"+strconv.Itoa(index)+"/w", "1")
		if index == items/2 {
			oneWakeUp = cost{p.cost.calls - before.calls, p.cost.reads - before.reads, p.cost.readBytes - before.readBytes,
				p.cost.rows - before.rows, p.cost.writtenBytes - before.writtenBytes}
		}
	}
	equal(t, "status", p.run.header.Status, tarry.RunComplete)
	return p.cost, oneWakeUp
}

func atMost(t *testing.T, what string, got cost, times float64, base cost) {
	t.Helper()
	over := func(got, base int) bool { return float64(got) > times*float64(base) }
	if over(got.calls, base.calls) || over(got.reads, base.reads) || over(got.readBytes, base.readBytes) ||
		over(got.rows, base.rows) || over(got.writtenBytes, base.writtenBytes) {
		t.Errorf("%s: %+v is more than %v times %+v", what, got, times, base)
	}
}

func TestALoopsCostIsLinear(t *testing.T) {
	for _, concurrency := range []int{1, MaxConcurrency} {
		small, smallWakeUp := loopCost(t, 1000, concurrency)
		large, largeWakeUp := loopCost(t, 10_000, concurrency)
		atMost(t, "the whole loop", large, 10.5, small)
		atMost(t, "one wake-up", largeWakeUp, 1.05, smallWakeUp)
	}
}

func TestAnAskOverAllPartiesIsLinear(t *testing.T) {
	askCost := func(parties int) cost {
		p := start(t, `steps:
		- id: w
		  wait:
		    callbacks: "{{ $json.items }}"
		    ask: [{id: e, each: {in: "{{ $json.items }}", steps: [{id: h, http: {url: "https://a.example", body: "{{ callbackUrl($item) }}"}}]}}]`, names(parties))
		for index := range parties {
			equal(t, "place", p.outbox[index].Slots.Slots[0].Place, index)
			p.endRequest(p.outbox[index], tarry.StatusComplete, "1")
			p.drain()
		}
		return p.cost
	}
	atMost(t, "the whole ask", askCost(640), 5.5, askCost(128))
}

func TestCancellingAWideLoopStaysInBudget(t *testing.T) {
	p := start(t, `steps: [{id: e, each: {in: "{{ $json.items }}", concurrency: 2000, steps: [{id: w, wait: {}}]}}]`, names(2000))
	p.onCommit = func(_ *memoryRun, c *Changes) {
		if len(c.Put) > 500 || len(c.Header.Encode()) > 1000 {
			t.Errorf("one call wrote %d rows and the header %s", len(c.Put), c.Header.Encode())
		}
	}
	p.ok(p.tryCancel())
	equal(t, "status while waits are left", p.run.header.Status, tarry.RunRunning)
	p.drain()
	equal(t, "status", p.run.header.Status, tarry.RunCancelled)
	equal(t, "live steps", len(p.run.live), 0)
}

func TestAViewBoundsItsValues(t *testing.T) {
	p := start(t, `steps: [{id: r, repeat: {max: 10, until: false, steps: [{id: s, switch: [{if: false, steps: []}]}]}}]`,
		strconv.Quote(strings.Repeat("x", MaxViewBytes/5)))
	steps := p.view().Steps
	equal(t, "truncated", [2]bool{steps[0].Truncated, steps[10].Truncated}, [2]bool{false, true})
	equal(t, "a late step's values", len(steps[10].Input)+len(steps[10].Output), 0)
}

func BenchmarkCycle(b *testing.B) {
	w := newWorld(b)
	version, input := w.apply("main", cycle), []byte(strconv.Quote(strings.Repeat("x", 200)))
	b.ReportAllocs()
	for b.Loop() {
		p, err := w.begin(version, Start{Input: input})
		w.ok(err)
		w.ok(w.vote(w.waits[w.lastID], 0, string(input)))
		w.commit(p.run, w.compute(p.run))
		clear(w.runs)
		clear(w.waits)
	}
}
