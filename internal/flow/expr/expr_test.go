package expr

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"modernc.org/quickjs"

	"github.com/tarry/tarry/internal/jsonio"
)

const data = `{"a":{"n":1.50,"id":8202522731445525542,"big":1e20,"huge":1e400,"fine":12345678901234567.89,"s":"h\u00e9\u0000",` +
	`"order":{"z":1,"2":2,"1":3},"list":[{"x":1},{"x":2}],"odd key":true,"nothing":null,"trap":"{{ a.n }}","__proto__":7}}`

// fixedScope has the members of one object, and a wait with the parties ann and bob.
type fixedScope struct {
	json  string
	asked []string
}

func (s *fixedScope) Lookup(path Path) (Found, error) {
	s.asked = append(s.asked, path.String())
	root := jsonio.Child([]byte(s.json), path[0])
	if root == nil {
		return Found{Lack: "there is none"}, nil
	}
	return Descend(root, path, 1), nil
}

func (s *fixedScope) Address(name, party string) (Slot, error) {
	if name != CallbackURL {
		return Slot{Party: name == Party}, nil
	}
	place := slices.Index([]string{"ann", "bob"}, party)
	if place < 0 {
		return Slot{}, Errorf("no such party")
	}
	return Slot{Wait: 7, Place: place}, nil
}

func compiled(t testing.TB, text string, form Form) *Value {
	t.Helper()
	template, err := ParseTemplate(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &Value{Field: "f", Template: template, Form: form, Sent: true}
}

func render(t testing.TB, text string) (string, error) {
	t.Helper()
	raw, err := (&Renderer{Scope: &fixedScope{json: data}, Limit: time.Minute}).Render(compiled(t, text, AsJSON))
	return string(raw), err
}

func wantError(t *testing.T, what string, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%s: got the error %v, want one with %q", what, err, part)
	}
}

func TestPlainPathsKeepTheJSONAndNeedNoVM(t *testing.T) {
	for text, want := range map[string]string{
		`{{ a.n }}`:              `1.50`,
		`{{a.id}}`:               `8202522731445525542`,
		`{{ a.huge }}`:           `1e400`,
		`{{ a.s }}`:              `"h\u00e9\u0000"`,
		`{{ a.order }}`:          `{"z":1,"2":2,"1":3}`,
		`{{ a["list"][1].x }}`:   `2`,
		`{{ a['odd key'] }}`:     `true`,
		`{{ (a?.list).length }}`: `2`,
		`{{ a.s.length }}`:       `3`,
		`{{ a.s[1] }}`:           `"é"`,
		`{{ a.nothing }}`:        `null`,
		`{{ a.trap }}`:           `"{{ a.n }}"`,
		"{{ a.n }}\n":            `1.50`,
		`{{ a.trap }}!`:          `"{{ a.n }}!"`,
		`#{{ a.id }} {{ a.list[0] }} {{ a.nothing }}`: `"#8202522731445525542 {\"x\":1} null"`,
	} {
		if got, err := render(t, text); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
		for _, e := range compiled(t, text, AsJSON).Template.Expressions {
			if e.bytecode != nil {
				t.Errorf("%s was compiled for a VM", text)
			}
		}
	}
}

func TestJavaScript(t *testing.T) {
	for text, want := range map[string]string{
		`{{ a.list.map(i => ({k: {v: i.x}})) }}`:                `[{"k":{"v":1}},{"k":{"v":2}}]`,
		`{{ {b:{c:1}}}}`:                                        `{"b":{"c":1}}`,
		`{{ "}}" + '{{' }}`:                                     `"}}{{"`,
		`{{ /}}/.test("}}") }} }}`:                              `"true }}"`,
		"{{ `${a.n}}}` }}":                                      `"1.5}}"`,
		`{{ a.n * 2 // twice }}`:                                `3`,
		`{{ a.id + 1n }}`:                                       `8202522731445525543`,
		`{{ [typeof a.id, typeof a.big] }}`:                     `["bigint","number"]`,
		`{{ [a.id, a.big, a.fine, a.n] }}`:                      `[8202522731445525542,100000000000000000000,12345678901234567.89,1.5]`,
		`{{ JSON.stringify({id: a.id}) }}`:                      `"{\"id\":8202522731445525542}"`,
		`{{ a.s + "" }}`:                                        `"hé\u0000"`,
		`{{ [a.trap] }}`:                                        `["{{ a.n }}"]`,
		`{{ a.__proto__ + 1 }}`:                                 `8`,
		`{{ a.missing ?? a.nothing?.x ?? 5 }}`:                  `5`,
		`{{ absent?.payload ?? "none" }}`:                       `"none"`,
		`{{ a.list.length + a.list[0].x }}`:                     `3`,
		`{{ a.list[5] ?? a.list.length }}`:                      `2`,
		`{{ a.list[a.list.length - 1].x }}`:                     `2`,
		`{{ new Date(0) }}`:                                     `"1970-01-01T00:00:00.000Z"`,
		`{{ ["", "a", "ab", "abc", "é?>"].map(s => btoa(s)) }}`: `["","YQ==","YWI=","YWJj","w6k/Pg=="]`,
		`{{ ["YQ==", "YWI", "w6k_Pg"].map(s => atob(s)) }}`:     `["a","ab","é?>"]`,
		`{{ ["std", "os", "require", "fetch", "print"].filter(name => name in globalThis) }}`: `[]`,
	} {
		if got, err := render(t, text); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestTheDeepestInputPassesThroughJavaScript(t *testing.T) {
	deep := strings.Repeat("[", jsonio.MaxDepth) + "12345678901234567890" + strings.Repeat("]", jsonio.MaxDepth)
	renderer := &Renderer{Scope: &fixedScope{json: `{"a":` + deep + `}`}, Limit: time.Minute}
	if got, err := renderer.Render(compiled(t, `{{ a ?? 0 }}`, AsJSON)); err != nil || string(got) != deep {
		t.Errorf("got %.20s, %v", got, err)
	}
	_, err := renderer.Render(compiled(t, `{{ [a] }}`, AsJSON))
	wantError(t, "one level more", err, "nested more than")
}

func TestFailuresNameTheirCause(t *testing.T) {
	for text, part := range map[string]string{
		`{{ a.order.y.z }}`:            `f: a.order.y is undefined: a.order has only "z", "2", "1"`,
		`x{{ a.list[2] }}`:             `a.list[2] is undefined: a.list is a list of 2`,
		`{{ a.nothing.x }}`:            `a.nothing.x is undefined: a.nothing is null`,
		`{{ absent.payload }}`:         `absent is undefined: there is none`,
		`{{ a.order.y.trim() }}`:       `a.order.y is undefined`,
		`{{ true && a.order.y }}`:      `it yields undefined; a.order.y is undefined`,
		`{{ {total: a.order.y} }}`:     `it yields undefined at "total"`,
		`{{ a.list.map(i => i.y) }}`:   `it yields undefined at "0"`,
		`{{ a.order.y * 2 }}`:          `it yields NaN, which JSON cannot hold; a.order.y is undefined`,
		`{{ a.huge + 0 }}`:             `it yields Infinity`,
		`{{ new Date("soon") }}`:       `an invalid date`,
		`{{ () => 1 }}`:                `a function`,
		`{{ new Set([1]) }}`:           `a Set`,
		`{{ (async () => 1)() }}`:      `a Promise`,
		`{{ a.id + 1 }}`:               `TypeError`,
		`{{ (() => { throw 7 })() }}`:  `failed: 7`,
		`{{ secret("no way") }}`:       `is not the name of a secret`,
		`{{ callbackUrl("cy") }}`:      `no such party`,
		`{{ globalThis.secret("A") }}`: `other than by its name`,
	} {
		_, err := render(t, text)
		wantError(t, text, err, part)
		if _, own := errors.AsType[*Error](err); !own {
			t.Errorf("%s: %T is not the template's own failure", text, err)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for text, part := range map[string]string{
		`{{ a.n`:              `no "}}" after it`,
		`{{ a.n }`:            `no "}}" after it`,
		`{{ }}`:               `it is empty`,
		`{{ a + }}`:           `{{ a + }} is not a JavaScript expression: it ends too early`,
		`{{ a b }} {{ c }}`:   `{{ a b }} is not a JavaScript expression`,
		`{{ 1); (2 }}`:        `parentheses do not match`,
		`{{ let x = 1; x }}`:  `not a JavaScript expression`,
		`{{ /(/.test("a") }}`: `not a JavaScript expression`,
		`{{ "` + strings.Repeat("a", MaxExpressionBytes) + `" }}`: `longer than`,
		`{{ "` + strings.Repeat("}", 200) + `" }}`:                `more than 64 times`,
	} {
		_, err := ParseTemplate(text)
		wantError(t, text[:min(len(text), 40)], err, part)
	}
}

func TestOnlyWhatAnExpressionReadsIsLoaded(t *testing.T) {
	for text, want := range map[string]string{
		`{{ a.list.map(b => b.x + a.n).join(c.d) }}`:      `a.list a.n c.d`,
		`{{ a.order.z + a.order[k.name] }}`:               `a.order k.name`,
		`{{ ({a: 1, b, [c]: d.e}) }}`:                     `b c d.e`,
		`{{ (a => a.x)(b) + (c.d) + ((e, f = g) => e) }}`: `b c.d g`,
		`{{ (() => { const a = 1; return a + z.y })() }}`: `z.y`,
		`{{ Math.max(1, 2) + "a.b" /* c.d */ }}`:          ``,
		"{{ `${a['odd key']}` }}":                         `a["odd key"]`,
	} {
		scope := &fixedScope{json: data}
		_, _ = (&Renderer{Scope: scope}).Render(compiled(t, text, AsJSON))
		if got := strings.Join(scope.asked, " "); got != want {
			t.Errorf("%s reads %s, want %s", text, got, want)
		}
	}
}

func TestEachEvaluationHasAFreshVM(t *testing.T) {
	if got, err := render(t, `{{ globalThis.seen = 1 }} {{ globalThis.seen ?? 0 }}`); err != nil || got != `"1 0"` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestRunawayExpressionsFailAlone(t *testing.T) {
	const short = 30 * time.Millisecond
	var group sync.WaitGroup
	for _, c := range []struct {
		text, part string
		limit      time.Duration
	}{
		{`{{ (() => { for (;;) try { for (;;); } catch {} })() }}`, "time limit", short},
		{`{{ /(a+)+$/.test("a".repeat(60) + "b") }}`, "time limit", short},
		{`{{ [Array(2 ** 24)].flat() }}`, "time limit", time.Millisecond}, // in native code throughout
		{`{{ new Uint8Array(2 ** 28).length }}`, "MiB of memory", time.Minute},
		{`{{ (l => { for (;;) l.push(new ArrayBuffer(1 << 24)) })([]) }}`, "MiB of memory", time.Minute},
		{`{{ (function f() { return f() + 1 })() }}`, "stack overflow", time.Minute},
		{`{{ "" + Array(2 ** 32 - 1) }}`, "time limit", short},
		{`{{ [].includes.call({length: 2 ** 53 - 1}, 1) }}`, "time limit", short},
		{`{{ "a".repeat(1e6).includes("a".repeat(1e5) + "b") }}`, "time limit", short},
	} {
		value := compiled(t, c.text, AsJSON)
		group.Go(func() {
			_, err := (&Renderer{Scope: new(fixedScope), Limit: c.limit}).Render(value)
			wantError(t, c.text, err, c.part)
		})
	}
	if got, err := render(t, `{{ 1 + 1 }}`); err != nil || got != "2" {
		t.Errorf("beside them, 1 + 1 = %s, %v", got, err)
	}
	group.Wait()
}

func TestAStepsExpressionsShareTheirTime(t *testing.T) {
	_, err := (&Renderer{Scope: new(fixedScope), Spent: MaxTime}).Render(compiled(t, `{{ 1 + 1 }}`, AsJSON))
	wantError(t, "with no time left", err, "time limit")
}

func TestRenderedValuesAreBounded(t *testing.T) {
	scope := &fixedScope{json: `{"a":"` + strings.Repeat("x", MaxBytes/4) + `"}`}
	_, err := (&Renderer{Scope: scope}).Render(compiled(t, strings.Repeat("{{ a }}", 5), AsJSON))
	wantError(t, "five quarters", err, "more than 32 MiB")
}

func TestEveryGlobalOfTheEngineIsListed(t *testing.T) {
	vm, err := quickjs.NewVM()
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	names, err := vm.Eval(`Object.getOwnPropertyNames(globalThis).join(" ")`, quickjs.EvalGlobal)
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(names.(string)) {
		if !IsBuiltIn(name) {
			t.Errorf("%s is not listed", name)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{`{{ a.n }}`, `x {{ {b:{c:"}}"}} }} y`, `{{ a.list.map(i => i.x) }}`, `https://h/{{ a.s }}?{{ secret("A") }}`, `{{ (a) }}{{`} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, asURL bool) {
		template, err := ParseTemplate(text)
		if err != nil {
			return
		}
		value := &Value{Template: template, Sent: true}
		if asURL {
			value.Form = AsURL
		}
		raw, err := (&Renderer{Scope: &fixedScope{json: data}, Limit: 50 * time.Millisecond}).Render(value)
		if _, own := errors.AsType[*Error](err); own {
			return
		}
		if _, syntax := jsonio.Compact(slices.Clone(raw)); err != nil || syntax != nil {
			t.Errorf("%q = %s, %v, %v", text, raw, err, syntax)
		}
	})
}

func BenchmarkScript(b *testing.B) {
	value := compiled(b, `{{ a.list.map(i => i.x).join() }}`, AsJSON)
	for b.Loop() {
		if _, err := (&Renderer{Scope: &fixedScope{json: data}}).Render(value); err != nil {
			b.Fatal(err)
		}
	}
}
