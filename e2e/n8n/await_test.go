package n8n_test

import (
	"net/http"
	"testing"

	"github.com/tarry/tarry/internal/testkit/testproxy"

	"github.com/tarry/tarry/internal/testkit"
)

func createFor(name, parties string) node {
	return tarryNode(name, `{"operation": "create", "expect": "dynamic", "dynamicCalls": %q}`, parties)
}

// answerEach answers for the party of each item that Create put out.
func answerEach(name string) node {
	return post(name, "={{ $json.callbackUrl }}", "={{ {from: $json.party} }}")
}

func awaitNode(name string) node { return tarryNode(name, `{"operation": "await"}`) }

func clearNode(name string) node { return tarryNode(name, `{"operation": "clear"}`) }

func TestAnswersBeforeAwaitAreThere(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	e := r.build("Start > Create, Create > Early, Early > Await", createFor("Create", "alice, bob"), answerEach("Early").with("executeOnce", true), awaitNode("Await")).run(`{}`)
	e.parksAt("Await", 1).answer("bob", `{"from": "bob"}`).succeeds().
		puts("Await", "calls.alice.body.from", `["alice"]`).puts("Await", "calls.bob.body.from", `["bob"]`)

	e = r.build("Start > Create, Create > Early, Early > Await", createFor("Create", "alice, bob"), answerEach("Early"), awaitNode("Await")).run(`{}`)
	e.succeeds().puts("Await", "status", `["complete"]`).puts("Await", "received", `[2]`)
	if resume := e.wait().Resume; resume != nil {
		t.Errorf("Await parked on a wait that had ended: %+v", resume)
	}
}

func TestAwaitFindsItsWait(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	e := r.build("Start > First, First > One, One > AwaitFirst, AwaitFirst > Second, Second > Two, Two > AwaitSecond",
		createFor("First", "alice"), answerEach("One"), awaitNode("AwaitFirst"), createFor("Second", "bob"), answerEach("Two"), awaitNode("AwaitSecond"))
	e.run(`{}`).succeeds().puts("AwaitFirst", "calls.alice.body.from", `["alice"]`).puts("AwaitSecond", "calls.bob.body.from", `["bob"]`)

	r.build("Start > Items, Items > Loop, Loop:1 > Create, Create > Answer, Answer > Await, Await > Loop", split("Items"), loop(),
		createFor("Create", "={{ $json.who }}"), answerEach("Answer"), awaitNode("Await"),
	).run(`{"items": [{"who": "alice"}, {"who": "bob"}]}`).succeeds().
		puts("Await", "calls.alice.body.from", `["alice", null]`).puts("Await", "calls.bob.body.from", `[null, "bob"]`)

	r.build("Start > First, First > Second, Second > Await", createFor("First", "alice"), createFor("Second", "bob"), awaitNode("Await")).
		run(`{}`).failsAt("Await", "Several Create nodes", "'Wait ID'")
	r.build("Start > Await", awaitNode("Await")).run(`{}`).failsAt("Await", "No Create node", "'Wait ID'")
}

func TestAwaitByID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	w := r.build("Start > Items, Items > Await", split("Items"), tarryNode("Await", `{"operation": "await", "waitId": "={{ $json.id }}"}`))
	naming := func(ids ...string) string {
		items := []object{{}}
		for _, id := range ids {
			items = append(items, object{"id": id})
		}
		return encode(object{"items": items})
	}
	timer, other := r.tarry.Create(`{"duration": "1h"}`), r.tarry.Create(`{}`)

	e := w.run(naming(timer.ID, timer.ID)).parksAt("Await", 1)
	r.tarry.Call(http.MethodPatch, "/v1/waits/"+timer.ID, `{"duration": "1ms"}`).Is(http.StatusOK)
	e.succeeds().puts("Await", "id", encode([]any{nil, timer.ID, timer.ID}))

	w.run(naming(timer.ID, other.ID)).failsAt("Await", "several waits")
	w.run(naming()).failsAt("Await", "not the ID of a wait")
	w.run(naming("wait_0")).failsAt("Await", "There is no wait")
	w.run(naming(other.CallbackURL)).failsAt("Await", "not the ID of a wait").hides(other.CallbackURL)
}

func TestCancelAndClear(t *testing.T) {
	t.Parallel()
	r := newRig(t)

	e := r.build("Start > Create, Create > Early, Early > Cancel, Cancel > Clear, Clear > Again", createFor("Create", "alice, bob"),
		answerEach("Early").with("executeOnce", true), tarryNode("Cancel", `{"operation": "cancel", "reason": "withdrawn"}`), clearNode("Clear"), clearNode("Again"),
	).run(`{}`).succeeds()
	e.puts("Cancel", "status", `["cancelled"]`).puts("Cancel", "reason", `["withdrawn"]`).puts("Clear", "calls.alice.body", `[{"from": "alice"}]`)
	for field, want := range map[string]string{"status": `"partial"`, "expected": "2", "completed": "1", "pending": "1", "completedCallbacks": `["alice"]`, "pendingCallbacks": `["bob"]`} {
		e.puts("Clear", field, "["+want+"]")
	}
	e.puts("Again", "", `[{"status": "not_found", "message": "This execution has no waits to clear.", "expected": 0, "completed": 0,
		"pending": 0, "completedCallbacks": [], "pendingCallbacks": [], "calls": {}}]`)

	other := r.tarry.Create(`{}`)
	r.build("Start > Wait, Wait > Clear", tarryNode("Wait", `{}`), clearNode("Clear")).
		run(`{}`).parksAt("Wait", 1).answer("default", `{}`).succeeds().puts("Clear", "status", `["complete"]`)
	if left := r.allWaits(); len(left) != 1 || left[0].ID != other.ID {
		t.Errorf("want only the wait that no execution made, got %+v", left)
	}
}

func TestCancelPairsEachWaitWithTheItemsThatNameIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := r.tarry.Create(`{}`).ID, r.tarry.Create(`{}`).ID
	e := r.build("Start > Items, Items > Cancel", split("Items"), tarryNode("Cancel", `{"operation": "cancel", "waitId": "={{ $json.id }}"}`)).
		run(encode(object{"items": []object{{"id": a}, {"id": ""}, {"id": b}, {"id": a}}})).succeeds()
	cancelled := e.puts("Cancel", "id", encode([]string{a, b})).items("Cancel")
	testkit.Same(t, encode([]any{cancelled[0].PairedItem, cancelled[1].PairedItem}), `[[{"item":0},{"item":3}],[{"item":2}]]`)
}

func TestClearStrandsNoOtherExecution(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	maker := r.build("Start > Earlier, Earlier > Create, Create > Gate, Gate > Clear",
		createFor("Earlier", "bob"), createFor("Create", "alice"), tarryNode("Gate", `{}`), clearNode("Clear")).
		run(`{}`).parksAt("Gate", 1)
	made := maker.items("Create")[0].JSON
	other := r.build("Start > Await", tarryNode("Await", `{"operation": "await", "waitId": %q}`, made["waitId"])).run(`{}`).parksAt("Await", 1)

	maker.answer("default", `{}`).failsAt("Clear", "still owed")
	if left := maker.waits(); len(left) != 3 {
		t.Errorf("the refused Clear left %d of 3 waits", len(left))
	}
	r.tarry.Answer(made["callbackUrl"].(string), `1`).Is(http.StatusOK)
	other.succeeds().puts("Await", "calls.alice.body", `[1]`)
}

func TestClearReportsWhatItErases(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.connectSpoilable()
	w := r.build("Start > Create, Create > Gate, Gate > Clear", createFor("Create", "alice, bob"), tarryNode("Gate", `{}`).with("executeOnce", true), clearNode("Clear"))
	// start returns a parked execution, and the id and alice's URL of the wait that Create made.
	start := func() (e *execution, id, alice string) {
		e = w.run(`{}`).parksAt("Gate", 1)
		made := e.items("Create")[0].JSON
		return e, made["waitId"].(string), made["callbackUrl"].(string)
	}

	// Alice answers just after Clear's read, and the reply to the DELETE is lost.
	e, id, alice := start()
	proxy.Spoil(http.MethodPost, id+"/cancel", func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		r.tarry.Answer(alice, `1`)
		server.ServeHTTP(w, request)
	})
	proxy.Spoil(http.MethodDelete, id, testproxy.LoseAnswer)
	e.answer("default", `2`).succeeds().puts("Clear", "calls.alice.body", `[1]`).puts("Clear", "completed", `[2]`).puts("Clear", "notCleared", `[null]`)
	if left := e.waits(); len(left) != 0 {
		t.Errorf("Clear left %+v", left)
	}

	// The second DELETE is refused, after the first has erased alice's answer.
	e, _, alice = start()
	gate := e.wait().ID
	r.tarry.Answer(alice, `1`).Is(http.StatusOK)
	proxy.Spoil(http.MethodDelete, gate, testproxy.Page(http.StatusConflict))
	e.answer("default", `2`).succeeds().puts("Clear", "calls.alice.body", `[1]`).puts("Clear", "status", `["partial"]`).
		puts("Clear", "notCleared", encode([][]string{{gate}}))
}

func TestClearReportsTheLatestCallOfAName(t *testing.T) {
	t.Parallel()
	e := newRig(t).build("Start > First, First > Second, Second > Clear", tarryNode("First", `{}`), tarryNode("Second", `{}`), clearNode("Clear")).run(`{}`)
	e.parksAt("First", 1).answer("default", `1`).parksAt("Second", 1).answer("default", `2`).succeeds().
		puts("Clear", "completedCallbacks", `[["default", "default"]]`).puts("Clear", "calls.default.body", `[2]`)
}
