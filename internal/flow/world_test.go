package flow

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a runner in memory. Between calls it keeps only what a store would,
// in its stored encoding, so every call is as after a restart.
type world struct {
	t tester
	*memory
	budget   Budget
	lastID   ids.ID
	versions map[string]*Version
	inbox    map[ids.ID][][]byte
	outbox   []*queued
	reported map[ids.ID]bool // waits whose end has been passed on
	cost     cost
	onCommit func(run *memoryRun, c *Changes)
}

type queued struct {
	Request
	run              ids.ID
	withdrawn, ended bool
}

type cost struct{ calls, reads, readBytes, rows, writtenBytes int }

func newWorld(t tester) *world {
	w := &world{t: t, versions: map[string]*Version{}, inbox: map[ids.ID][][]byte{}, reported: map[ids.ID]bool{}}
	w.memory = newMemory(w, w)
	return w
}

var testValues = expr.Values{
	Secret:      func(name string) (string, bool) { return "s3cret", strings.HasSuffix(name, "TOKEN") },
	CallbackURL: func(id ids.ID, place int) string { return fmt.Sprintf("https://tarry.example/c/w%d-p%d", id, place) },
}

func (w *world) Flow(name string) (*Version, error) { return w.versions[name], nil }

func (w *world) VetWait(park *Park) error {
	if park.Plan.Spec.Emails != nil {
		return problem.Invalid("callbacks", "has an email, which needs --smtp")
	}
	return nil
}

func (w *world) VetRequest(request *Request) error {
	out, err := request.Prepare(testValues)
	if err == nil && strings.Contains(out.URL, "refused") {
		return problem.Invalid("url", "is not public; add it to --allow-host")
	}
	return err
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// outdent lets a test indent its YAML with the tabs of the code around it.
func outdent(source string) []byte { return []byte(strings.ReplaceAll(source, "\t", "")) }

func (w *world) apply(name, source string) *Version {
	w.t.Helper()
	flow, err := Parse(outdent(source))
	w.ok(err)
	version := &Version{Name: name, Number: 1, Flow: flow}
	if old := w.versions[name]; old != nil {
		version.Number = old.Number + 1
	}
	w.versions[name] = version
	return version
}

func (w *world) stepper(run *memoryRun) Stepper {
	w.cost.calls++
	return Stepper{Version: run.version, Source: metered{run, &w.cost}, Now: epoch, Budget: w.budget, NewID: func() ids.ID {
		w.lastID++
		return w.lastID
	}}
}

func (w *world) commit(run *memoryRun, c *Changes) {
	w.t.Helper()
	if w.onCommit != nil {
		w.onCommit(run, c)
	}
	for _, each := range append([]*Changes{c}, c.Calls...) {
		stored := each.Header.Encode()
		var err error
		each.Header, err = DecodeHeader(stored)
		w.ok(err)
		w.cost.writtenBytes += len(stored)
	}
	for _, row := range c.Put {
		w.cost.rows++
		w.cost.writtenBytes += len(row.State) + len(row.Output)
	}
	run.commit(c, wait.At(epoch))
	id := c.Header.ID
	w.inbox[id] = w.inbox[id][c.Consumed:]
	for _, request := range c.Send {
		q := &queued{run: id}
		w.ok(jsonio.Unmarshal(jsonio.Marshal(request), &q.Request))
		w.outbox = append(w.outbox, q)
	}
	for _, withdrawn := range c.Withdraw {
		w.outbox[slices.IndexFunc(w.outbox, func(q *queued) bool { return q.ID == withdrawn })].withdrawn = true
	}
	for _, park := range c.Park {
		w.report(w.waits[park.ID])
	}
	for _, signal := range c.Signals {
		w.post(signal.Run, signal.Wake)
	}
}

func (w *world) post(run ids.ID, wake Wake) {
	w.inbox[run] = append(w.inbox[run], jsonio.Marshal(wake))
}

// report wakes the run of a wait that has ended.
func (w *world) report(parked *memoryWait) {
	if parked.state.Status.Ended() && !w.reported[parked.ID] {
		w.reported[parked.ID] = true
		w.post(parked.Plan.Run, Wake{Path: parked.Path, ID: parked.ID, Status: parked.state.Status})
	}
}

func (w *world) compute(run *memoryRun) *Changes {
	w.t.Helper()
	wakes := make([]Wake, len(w.inbox[run.header.ID]))
	for n, raw := range w.inbox[run.header.ID] {
		w.ok(jsonio.Unmarshal(raw, &wakes[n]))
	}
	changes, err := w.stepper(run).Wake(run.header, wakes)
	w.ok(err)
	return changes
}

func (w *world) due() (runs []*memoryRun) {
	for _, id := range slices.Sorted(maps.Keys(w.runs)) {
		if run := w.runs[id]; run.header.Busy() || len(w.inbox[id]) > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}

func (w *world) drain() {
	w.t.Helper()
	for due := w.due(); len(due) > 0; due = w.due() {
		w.commit(due[0], w.compute(due[0]))
	}
}

// play is one run in a world, as a test acts on it. Each act is followed through.
type play struct {
	*world
	run *memoryRun
}

func (w *world) begin(version *Version, start Start) (play, error) {
	run := w.newRun(version)
	changes, err := w.stepper(run).Start(start)
	if err == nil {
		w.commit(run, changes)
	}
	return play{w, run}, err
}

func (w *world) start(source, input string) play {
	w.t.Helper()
	p, err := w.begin(w.apply("main", source), Start{Input: []byte(input)})
	w.ok(err)
	w.drain()
	return p
}

func start(t tester, source, input string) play {
	t.Helper()
	return newWorld(t).start(source, input)
}

func (p play) instance(path string) *instance {
	p.t.Helper()
	row, ok := p.run.rows[path]
	if !ok {
		p.t.Fatalf("there is no step %s among %s", path, p.steps())
	}
	i, err := decodeInstance(&row)
	p.ok(err)
	return i
}

func (p play) wait(path string) *memoryWait { return p.waits[p.instance(path).Wait] }
func (p play) called(path string) play      { return play{p.world, p.runs[p.instance(path).Run]} }

func (w *world) vote(parked *memoryWait, place int, body string) error {
	w.t.Helper()
	call := wait.Call{Query: []byte(`{"q":"1"}`), Headers: []byte(`{"h":"2"}`)}
	call.Body.JSON = []byte(body)
	vote, err := parked.Plan.Spec.Judge(&call)
	w.ok(err)
	if err := parked.apply(wait.Answer{Place: place, Vote: vote, Call: call.Encode()}, wait.At(epoch)); err != nil {
		return err
	}
	w.report(parked)
	return nil
}

const yes, no = `{"decision":"approved"}`, `{"decision":"rejected"}`

func (p play) answer(path string, bodies ...string) {
	p.t.Helper()
	for place, body := range bodies {
		p.ok(p.vote(p.wait(path), place, body))
	}
	p.drain()
}

func (w *world) expireWait(parked *memoryWait) {
	w.ok(parked.apply(wait.Tick{}, parked.state.DueAt))
	w.report(parked)
}

func (p play) expire(path string) {
	p.t.Helper()
	p.expireWait(p.wait(path))
	p.drain()
}

// sent returns all the requests of a step, oldest first.
func (p play) sent(path string) []*queued {
	return slices.DeleteFunc(slices.Clone(p.outbox), func(q *queued) bool { return q.run != p.run.header.ID || q.Path != path })
}

func (p play) request(path string) *queued {
	p.t.Helper()
	all := p.sent(path)
	if len(all) == 0 {
		p.t.Fatalf("%s sent nothing; the steps are %s; %s", path, p.steps(), p.view().Error)
	}
	return all[len(all)-1]
}

func (p play) outgoing(path string) *Outgoing {
	p.t.Helper()
	out, err := p.request(path).Prepare(testValues)
	p.ok(err)
	return out
}

func (w *world) endRequest(q *queued, status tarry.Status, body string) {
	wake := Wake{Path: q.Path, ID: q.ID, Status: status}
	switch status {
	case tarry.StatusComplete:
		wake.Reply = &Reply{Status: 201, Headers: map[string]string{"etag": "7"}, Body: []byte(body)}
	case tarry.StatusFailed:
		wake.Error, wake.Reply = "the receiver answered 400", &Reply{Status: 400, Body: []byte(body)}
	}
	q.ended = true
	w.post(q.run, wake)
}

func (p play) finish(path string, status tarry.Status, body string) {
	p.t.Helper()
	p.endRequest(p.request(path), status, body)
	p.drain()
}

func (p play) reply(path, body string) { p.t.Helper(); p.finish(path, tarry.StatusComplete, body) }
func (p play) refuse(path string)      { p.t.Helper(); p.finish(path, tarry.StatusFailed, `{"why":"no"}`) }

func (p play) command(do func(Stepper) (*Changes, error)) error {
	changes, err := do(p.stepper(p.run))
	if err == nil {
		p.commit(p.run, changes)
	}
	return err
}

func (p play) tryCancel() error {
	return p.command(func(s Stepper) (*Changes, error) { return s.Cancel(p.run.header, "not needed") })
}

func (p play) tryRetry() error {
	return p.command(func(s Stepper) (*Changes, error) { return s.Retry(p.run.header) })
}

func (p play) retry() {
	p.t.Helper()
	p.ok(p.tryRetry())
	p.drain()
}

func (p play) view() tarry.Run {
	p.t.Helper()
	run, err := View(&p.run.header, p.run.allRows(), p.run, true)
	p.ok(err)
	return run
}

func summarize(run *tarry.Run) string {
	var steps []string
	for _, step := range run.Steps {
		steps = append(steps, step.Path+"="+string(step.Status))
	}
	return strings.Join(steps, " ")
}

func (p play) steps() string { return summarize(new(p.view())) }

// is checks the run's status, and its output or a part of its error.
func (p play) is(status tarry.RunStatus, result string) {
	p.t.Helper()
	run := p.view()
	matches := string(run.Output) == result
	if status == tarry.RunFailed {
		matches = strings.Contains(run.Error, result)
	}
	if run.Status != status || !matches {
		p.t.Fatalf("the run is %s with %s%s; want %s with %s\nsteps: %s", run.Status, run.Output, run.Error, status, result, p.steps())
	}
}

func (p play) hasSteps(want string) {
	p.t.Helper()
	equal(p.t, "steps", p.steps(), want)
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func wantProblem(t tester, err error, status int, part string) {
	t.Helper()
	if !problem.Is(err, status) || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want a %d with %q", err, status, part)
	}
}

// metered counts what a stepper reads, and hands it copies.
type metered struct {
	*memoryRun
	cost *cost
}

func (m metered) count(raw []byte) []byte {
	m.cost.reads++
	m.cost.readBytes += len(raw)
	return bytes.Clone(raw)
}

func (m metered) countRows(rows []Row, err error) ([]Row, error) {
	m.cost.reads++
	for _, row := range rows {
		m.cost.readBytes += len(row.State) + len(row.Output)
	}
	return rows, err
}

func (m metered) Output(path string) ([]byte, error) { return m.count(m.rows[path].Output), nil }

func (m metered) Instance(path string) (*Row, error) {
	m.count(m.rows[path].State)
	return m.memoryRun.Instance(path)
}

func (m metered) Live(prefix, after string, limit int) ([]Row, error) {
	return m.countRows(m.memoryRun.Live(prefix, after, limit))
}

func (m metered) Outputs(prefix string) ([]Row, error) {
	return m.countRows(m.memoryRun.Outputs(prefix))
}

func (m metered) Wait(id ids.ID, withCalls bool) ([]byte, error) {
	raw, err := m.memory.Wait(id, withCalls)
	return m.count(raw), err
}
