package flow

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// author writes a random flow.
type author struct {
	t       *rapid.T
	steps   int
	canCall []string
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func (a *author) block(depth int, canSkip bool) string {
	steps := make([]string, pick(a.t, 1, 1, 2))
	for n := range steps {
		steps[n] = a.step(depth, canSkip)
	}
	return "[" + strings.Join(steps, ", ") + "]"
}

func (a *author) step(depth int, canSkip bool) string {
	a.steps++
	id, kinds := "s"+strconv.Itoa(a.steps), []string{"wait", "http", "wait", "http", "set", "wait", "fail"}
	if depth > 0 {
		kinds = append([]string{"parallel", "each", "race", "ask", "repeat", "switch"}, kinds...)
	}
	body, exits := "", []string{"error", "timeout", "rejected", "cancelled"}
	switch kind := pick(a.t, append(slices.Clone(a.canCall), kinds...)...); kind {
	case "wait":
		body = "wait: {approval: {}}"
	case "ask":
		body = "wait: {approval: {}, ask: " + a.block(depth-1, canSkip) + "}"
	case "http":
		body, exits = post, exits[:1]
	case "set":
		body, exits = `set: ["{{ $json }}", "{{ trigger.payload }}"]`, exits[:1]
	case "fail":
		body, exits = "fail: no", exits[:1]
	case "switch":
		body = fmt.Sprintf("switch: [{if: %v, steps: %s}]", pick(a.t, true, true, false), a.block(depth-1, canSkip))
	case "parallel", "race":
		join := map[string]string{"parallel": "all", "race": "first"}[kind]
		body = fmt.Sprintf("parallel: {join: %s, branches: {a: %s, b: %s}}", join, a.block(depth-1, true), a.block(depth-1, true))
	case "each":
		body = fmt.Sprintf("each: {in: %s, concurrency: %d, steps: %s}", pick(a.t, "[1, 2, 3]", "[1, 2]", "[]"), pick(a.t, 2, 1, 3), a.block(depth-1, true))
	case "repeat":
		body = fmt.Sprintf("repeat: {max: 2, until: %v, steps: %s}", pick(a.t, true, false), a.block(depth-1, true))
	default:
		body = "call: {flow: " + kind + "}"
	}
	var handlers []string
	for _, exit := range exits {
		after := pick(a.t, "", "", "", "", "", "continue", "skip", "end")
		if after == "" || after == "skip" && !canSkip {
			continue
		}
		if depth > 0 && pick(a.t, false, false, true) {
			after = fmt.Sprintf("{after: %s, steps: %s}", after, a.block(depth-1, canSkip))
		}
		handlers = append(handlers, exit+": "+after)
	}
	return fmt.Sprintf("{id: %s, %s, on: {%s}}", id, body, strings.Join(handlers, ", "))
}

// chaos does to a run all that a runner may.
type chaos struct {
	play
	t       *rapid.T
	paid    map[string]bool
	retries int
}

func TestRunsSurviveAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.apply("leaf", "steps: "+(&author{t: t}).block(1, false))
		w.apply("sub", "steps: "+(&author{t: t, canCall: []string{"leaf"}}).block(1, false))
		source := "steps: " + (&author{t: t, canCall: []string{"sub"}}).block(3, false)
		t.Log(source)
		w.budget.Steps, w.onCommit = pick(t, 1, 2, 5, 0), func(run *memoryRun, c *Changes) { checkChanges(t, run, c) }
		p, err := w.begin(w.apply("main", source), Start{Input: []byte("0")})
		w.ok(err)

		c := &chaos{play: p, t: t, paid: map[string]bool{}, retries: 4}
		for c.act() {
		}
		for _, run := range w.runs {
			if !run.header.Status.Ended() || len(run.live) > 0 || run.header.Requests != 0 {
				t.Fatalf("%s is stuck: %s", run.header.Encode(), play{w, run}.steps())
			}
			if run.header.Status == tarry.RunComplete && !(play{w, run}).earned(run.version.Flow.Body, "") {
				t.Fatalf("it completed with a skip: %s", play{w, run}.steps())
			}
			play{w, run}.checkOrder()
		}
	})
}

func checkChanges(t *rapid.T, run *memoryRun, c *Changes) {
	for _, row := range c.Put {
		old, known := run.rows[row.Path]
		if known && (old.Status == tarry.StepComplete || old.Seq != row.Seq) {
			t.Fatalf("%s was %s, and is written again as %s", row.Path, old.Status, row.Status)
		}
	}
	if c.Header.Status.Ended() && (c.Header.Busy() || len(c.Park)+len(c.Send)+len(c.Calls) > 0) {
		t.Fatalf("a run that has ended begins work: %+v", c)
	}
}

// act does one thing that can happen next, and reports whether there was any.
func (c *chaos) act() bool {
	var acts []func()
	for _, run := range c.due() {
		step := func() { c.step(run) }
		acts = append(acts, step, step)
	}
	for _, id := range slices.Sorted(maps.Keys(c.waits)) {
		if parked := c.waits[id]; !parked.state.Status.Ended() {
			c.mustBeLive(parked.Plan.Run, parked.Path)
			acts = append(acts, func() { c.endWait(parked) })
		}
	}
	for _, q := range c.outbox {
		if !q.ended && !q.withdrawn {
			c.mustBeLive(q.run, q.Path)
		}
		if !q.ended {
			acts = append(acts, func() { c.deliver(q) })
		}
	}
	if c.run.header.Status == tarry.RunFailed && c.retries > 0 {
		acts = append(acts, func() { c.retries--; c.allowConflict(c.tryRetry()) })
	}
	if len(acts) == 0 {
		return false
	}
	if rapid.IntRange(0, 150).Draw(c.t, "cancel") == 77 {
		run := c.runs[pick(c.t, slices.Sorted(maps.Keys(c.runs))...)]
		c.allowConflict(play{c.world, run}.tryCancel())
	} else {
		acts[rapid.IntRange(0, len(acts)-1).Draw(c.t, "act")]()
	}
	return true
}

func (c *chaos) allowConflict(err error) {
	if !problem.Is(err, http.StatusConflict) {
		c.ok(err)
	}
}

func (c *chaos) mustBeLive(id ids.ID, path string) {
	if run := c.runs[id]; !run.live[path] || run.header.Status.Ended() {
		c.t.Fatalf("%s has left something open: %s", path, play{c.world, run}.steps())
	}
}

func (c *chaos) step(run *memoryRun) {
	id := run.header.ID
	if inbox := c.inbox[id]; len(inbox) > 1 {
		c.inbox[id] = rapid.Permutation(inbox).Draw(c.t, "order")
	}
	if pick(c.t, false, false, true) {
		before := string(run.header.Encode())
		c.compute(run)
		equal(c.t, "the header after changes were thrown away", string(run.header.Encode()), before)
	}
	inbox, changes := c.inbox[id], c.compute(run)
	c.commit(run, changes)
	if changes.Consumed > 0 && rapid.IntRange(0, 5).Draw(c.t, "repeat") == 3 {
		c.inbox[id] = append(c.inbox[id], inbox[0])
	}
}

func (c *chaos) endWait(parked *memoryWait) {
	switch pick(c.t, "yes", "yes", "timeout", "yes", "yes", "no", "cancel") {
	case "yes":
		c.ok(c.vote(parked, 0, yes))
	case "no":
		c.ok(c.vote(parked, 0, no))
	case "timeout":
		c.expireWait(parked)
	default:
		c.ok(parked.apply(wait.Cancel{}, wait.At(epoch)))
		c.report(parked)
	}
}

func (c *chaos) deliver(q *queued) {
	status := pick(c.t, tarry.StatusComplete, tarry.StatusFailed, tarry.StatusComplete)
	if q.withdrawn && pick(c.t, true, false) {
		status = tarry.StatusCancelled
	}
	if c.paid[q.IdempotencyKey] {
		c.t.Fatalf("%s was sent again after it had succeeded", q.Path)
	}
	c.paid[q.IdempotencyKey] = status == tarry.StatusComplete
	c.endRequest(q, status, "1")
}

// checkOrder finds a step that began although the one before it was not passed.
func (p play) checkOrder() {
	for path, row := range p.run.rows {
		prefix, id := splitPath(path)
		if row.Seq == 0 {
			continue
		}
		if step := p.run.version.Flow.Step(id); step.Index > 0 && !p.passed(step.In.Steps[step.Index-1], prefix) {
			p.t.Fatalf("%s follows a skip: %s", path, p.steps())
		}
	}
}

// earned checks, from the file and the waits themselves, that a block had the
// right to end. It returns false if it ended by a skip.
func (p play) earned(block *Block, prefix string) bool {
	return !slices.ContainsFunc(block.Steps, func(step *Step) bool { return !p.passed(step, prefix) })
}

func (p play) passed(step *Step, prefix string) bool {
	i := p.instance(prefix + step.ID)
	handler := step.handler(i.status)
	switch {
	case i.status == tarry.StepComplete:
		p.checkComplete(step, i)
		return true
	case i.Handler != "":
		if !p.earned(handler, i.prefix(handler)) || handler.After == AfterSkip {
			return false
		}
		equal(p.t, "after, at "+i.path, handler.After, AfterContinue)
		return true
	case i.Aborted || len(step.Blocks) == 0 || step.Blocks[0].isSkippable() || p.earned(step.Blocks[0], i.prefix(step.Blocks[0])):
		p.t.Fatalf("the run went past %s: %s", i.path, p.steps())
	}
	return false
}

func (p play) checkComplete(step *Step, i *instance) {
	switch step.Kind {
	case KindWait:
		equal(p.t, "the wait of "+i.path, p.waits[i.Wait].state.Status, tarry.StatusComplete)
	case KindCall:
		equal(p.t, "the run of "+i.path, p.runs[i.Run].header.Status, tarry.RunComplete)
	}
	for _, block := range step.Blocks {
		switch {
		case block.isLoop():
			for index := range max(i.Done, i.Next) {
				p.earned(block, i.loopPrefix(index))
			}
		case block.Role == RoleBranch && !step.JoinFirst:
			p.earned(block, i.prefix(block))
		case block.isAsk(), block.Key == i.Case, block.Key == i.Winner:
			equal(p.t, "no skip in "+i.prefix(block), p.earned(block, i.prefix(block)), true)
		}
	}
}
