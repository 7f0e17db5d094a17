package flow

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
)

func faultsOf(t *testing.T, source string) []tarry.FieldError {
	t.Helper()
	_, err := Parse([]byte(source))
	if err == nil {
		return nil
	}
	p, ok := errors.AsType[*tarry.Problem](err)
	if !ok || p.Status != http.StatusUnprocessableEntity || len(p.Errors) == 0 {
		t.Fatalf("got %#v, want a 422 with faults", err)
	}
	return p.Errors
}

func wantOneFault(t *testing.T, source, part string) {
	t.Helper()
	faults := faultsOf(t, source)
	if len(faults) != 1 || !strings.Contains(fmt.Sprintf("%d:%d %s: %s", faults[0].Line, faults[0].Column, faults[0].Field, faults[0].Message), part) {
		t.Errorf("%.300s\n got %+v\nwant one fault with %q", source, faults, part)
	}
}

func TestFaultsInTheFile(t *testing.T) {
	const steps = "\nsteps: [{id: a, set: 1}]"
	for source, part := range map[string]string{
		"":                                          "1:1 file: is empty",
		"# nothing":                                 "is empty",
		"- id: a":                                   "must be a map, not a list",
		"name: a":                                   `1:1 file: needs "steps"`,
		"steps: []":                                 "1:8 steps: needs at least one step",
		"steps:\n  id: a":                           "must be a list, not a map",
		"steps: [a]":                                `steps[0]: must be a map, not the string "a"`,
		"nmae: a" + steps:                           `1:1 nmae: is not a known key; allowed: `,
		"name: a b" + steps:                         `1:7 name: "a b" is not a name`,
		"name: [a]" + steps:                         "must be text, not a list",
		"name: a\nname: b" + steps:                  "2:1 name: is given twice; the first is on line 1",
		"trigger: cron" + steps:                     `must be webhook, not the string "cron"`,
		"idempotencyKey: same" + steps:              "every run would have the same key",
		"idempotencyKey: '{{ a }}'" + steps:         `"a" has not run yet`,
		"labels: {a=b: c}" + steps:                  `cannot hold "="`,
		"labels: {a: [1]}" + steps:                  "1:13 labels.a: must be a string, not a list",
		"labels: {a: }" + steps:                     "must be a string, not null",
		`labels: {a: "{{ $party }}"}` + steps:       "works only in the url, headers and body",
		"name: a" + steps + "\n---\nname: b":        "has a second document",
		"steps:\n\t- id: a":                         "2:1 file: is not valid YAML: found character that cannot start any token while scanning for the next token; indent with spaces",
		"name: a\ndescription: caf\xe9" + steps:     "2:17 file: is not UTF-8",
		"x-a: &a [*a]" + steps:                      "an anchor that holds itself",
		"<<: 1" + steps:                             "must be a map or a list of maps",
		"```yaml" + steps + "\n```":                 "remove the Markdown fence",
		"# x\nname:\u00A0a\ndescription: b" + steps: "2:6 file: is not valid YAML: mapping values are not allowed in this context; the line has a no-break space",
		"name: a\ndescription:\u00A0b" + steps:      "no-break space",
		"steps: *none":                              "is not valid YAML",
		strings.Repeat("#", MaxFileBytes+1):         "the most is 1048576",

		"steps:\n- id: a\n  set: {{ $json.x }}":                                  "3:8 steps[0].set: a value with {{ … }} must be in quotes",
		"steps:\n- id: a\n  wait:\n    until: {{ $json.x }}":                     "4:12 steps[0].wait.until: a value with {{ … }} must be in quotes",
		"steps:\n- id: a\n  set: {{ $json.x }} more":                             "must be in quotes",
		"steps:\n- id: a\n  set: is {{ 1 ? 2 : 3 }}":                             "must be in quotes",
		"steps:\n- id: a\n  set: \"{{ secret(\"A\") }}\"":                        "write a template's own strings as '…'",
		"steps:\n- id: a\n  set: !env HOME":                                      "has the YAML tag !env",
		"{\n\t\"steps\": [\n\t\t{\"id\": \"é\", \"set\": 1, \"onn\": 2}\n\t]\n}": `3:25 steps[0].onn: is not a known key`,
	} {
		wantOneFault(t, source, part)
	}
}

func TestFaultsInSteps(t *testing.T) {
	const url = `url: "https://a.example"`
	for steps, part := range map[string]string{
		`{set: 1}`:                         `needs "id"`,
		`{id: a}`:                          "needs one kind: wait, http, set, switch, parallel, each, repeat, call or fail",
		`{id: a, set: 1, fail: x}`:         `is a second kind beside "set"`,
		`{id: send-mail, set: 1}`:          "is not a JavaScript identifier",
		`{id: 1st, set: 1}`:                "is not a JavaScript identifier",
		`{id: [a], set: 1}`:                "must be text",
		`{id: JSON, set: 1}`:               "already has a meaning",
		`{id: delete, set: 1}`:             "already has a meaning",
		`{id: trigger, set: 1}`:            "already has a meaning",
		`{id: secret, set: 1}`:             "already has a meaning",
		`{id: $a, set: 1}`:                 "already has a meaning",
		`{id: a, set: 1}, {id: a, set: 2}`: "is already the id of the step on line 1",
		`{id: a, fail: {b: 1}}`:            "must be text, not a map",
		`{id: a, set: {"{{ 1 }}": 2}}`:     "a key cannot hold",
		`{id: a, set: "{{ 1 + }}"}`:        "is not a JavaScript expression",

		`{id: a, wait: }`:                                                                       "write {} to wait for one callback",
		`{id: a, wait: {timout: 1h}}`:                                                           `steps[0].wait.timout: is not a known key (did you mean "timeout"?)`,
		`{id: a, wait: {approval: {titl: x}}}`:                                                  `(did you mean "title"?)`,
		`{id: a, wait: {}, timeout: 1h}`:                                                        `belongs to "wait"; indent it under that`,
		`{id: a, wait: {on: {timeout: end}}}`:                                                   "belongs to the step",
		`{id: a, wait: {resume: {` + url + `}}}`:                                                "belongs to the run",
		`{id: a, wait: {timeout: 30}}`:                                                          "1:33 steps[0].wait.timeout: \"30\" has a number with no unit",
		`{id: a, wait: {duration: 2 months}}`:                                                   "months",
		`{id: a, wait: {until: 03/04/2027}}`:                                                    "ambiguous",
		`{id: a, wait: {timeout: }}`:                                                            "is null",
		`{id: a, wait: {duration: "{{ 1 }}", quorum: 1}}`:                                       `quorum: cannot be combined with "duration"`,
		`{id: a, wait: {until: "{{1}}", callbacks: "{{1}}"}}`:                                   `callbacks: cannot be combined with "until"`,
		`{id: a, wait: {callbacks: [b, "{{ 1 }}", b]}}`:                                         "1:50 steps[0].wait.callbacks[2]: \"b\" is already the name",
		`{id: a, wait: {callbacks: [b], quorum: 2}}`:                                            "from 1 to the number of callbacks",
		`{id: a, wait: {callbacks: "{{ 1 }}", quorum: two}}`:                                    "must be a whole number",
		`{id: a, wait: {remind: 1h}}`:                                                           "has no way to reach anyone",
		`{id: a, wait: {notify: "{{ $json }}"}}`:                                                "must be a map",
		`{id: a, wait: {notify: {body: 1}}}`:                                                    "notify.url: is required",
		`{id: a, wait: {approval: {title: "{{ 1 }}", fields: [{name: n, type: date}]}}}`:        "fields[0].type: is \"date\"",
		`{id: a, wait: {callbacks: [b, c], notify: {` + url + `, body: {to: "{{ $party }}"}}}}`: `set "each": true`,
		`{id: a, wait: {callbacks: [b, c], notify: {url: "https://a/{{ $party }}"}}}`:           `set "each": true`,
		`{id: a, wait: {ask: []}}`:                                                              "needs at least one step",

		`{id: a, http: {}}`:                                              `needs "url"`,
		`{id: a, http: {url: a.example}}`:                                "must start with https://",
		`{id: a, http: {` + url + `, method: FETCH}}`:                    "it must be GET, POST",
		`{id: a, http: {` + url + `, method: GET, body: 1}}`:             "cannot be sent with GET",
		`{id: a, http: {` + url + `, timeout: 1h}}`:                      "is more than 15m",
		`{id: a, http: {` + url + `, retryFor: soon}}`:                   "retryFor: ",
		`{id: a, http: {` + url + `, idempotent: yes}}`:                  "must be true or false",
		`{id: a, http: {` + url + `, headers: {a b: c}}}`:                "has a name with a space",
		`{id: a, http: {` + url + `}, on: {timeout: end}}`:               "could never run",
		`{id: a, http: {url: "{{ $json }}", body: "{{ secret('A') }}"}}`: expr.NeedsLiteralOrigin,
		`{id: a, http: {url: "{{ secret('A') }}/b"}}`:                    expr.NeedsLiteralOrigin,

		`{id: a, switch: []}`:                                                           "from 1 to 100 cases",
		`{id: a, switch: [{steps: []}, {steps: []}]}`:                                   "only the last case can be the default",
		`{id: a, switch: [{if: "{{ 1 }} > 2", steps: []}]}`:                             "must be one expression",
		`{id: a, switch: [{if: 1 > 2, steps: []}]}`:                                     "must be one expression",
		`{id: a, parallel: {branches: {}}}`:                                             "from 1 to 100 branches",
		`{id: a, parallel: {branches: {b/c: [{id: b, set: 1}]}}}`:                       "is not a name",
		`{id: a, parallel: {join: any, branches: {b: [{id: b, set: 1}]}}}`:              "must be all or first",
		`{id: a, each: {in: 3, steps: [{id: b, set: 1}]}}`:                              "must be a list, not the number 3",
		`{id: a, each: {in: [], concurrency: 0, steps: [{id: b, set: 1}]}}`:             "from 1 to 10000",
		`{id: a, repeat: {steps: [{id: b, set: 1}]}}`:                                   `needs "until"`,
		`{id: a, repeat: {until: true, max: 1.5, steps: [{id: b, set: 1}]}}`:            "must be a whole number",
		`{id: a, call: {flow: a b}}`:                                                    "is not a name",
		`{id: a, set: 1, on: {eror: end}}`:                                              `(did you mean "error"?)`,
		`{id: a, set: 1, on: {error: retry}}`:                                           "must be end, continue or skip",
		`{id: a, set: 1, on: {error: [end]}}`:                                           "must be a map, not a list",
		`{id: a, set: 1, on: {error: skip}}`:                                            "this step is in none",
		`{id: a, each: {in: [], steps: [{id: b, set: 1}]}, on: {error: {after: skip}}}`: "this step is in none",
	} {
		wantOneFault(t, "steps: ["+steps+"]", part)
	}
}

func TestWhatATemplateCanName(t *testing.T) {
	const layout = `steps:
	- {id: first, set: TOP}
	- id: approve
	  wait:
	    approval: {title: TITLE}
	    notify: {url: "https://a.example", body: NOTIFY}
	    ask: [{id: task, http: {url: "https://a.example", body: ASK}}]
	  on:
	    timeout: {steps: [{id: late, set: HANDLER}], after: continue}
	    error: {steps: [{id: broken, set: 1}]}
	- id: fan
	  parallel: {branches: {a: [{id: left, set: 1}], b: [{id: right, set: BRANCH}]}}
	- id: loop
	  each: {in: [], steps: [{id: inner, set: 1}, {id: last, set: ITEM}]}
	- id: again
	  repeat: {steps: [{id: round, set: 1}], until: UNTIL}
	- id: route
	  switch: [{if: true, steps: [{id: one, set: 1}]}, {steps: [{id: two, set: CASE}]}]
	- {id: end, set: END}`
	for _, c := range [][3]string{
		{"TOP", "[trigger.payload, trigger.metadata, $json, $run.id, Math.PI, (x => x)(1)]", ""},
		{"TOP", "trigger.number", "its data is in trigger.payload"},
		{"TOP", "$run.name", "allowed: id"},
		{"TOP", "first", "it has not finished yet"},
		{"TOP", "end", "it runs later"},
		{"TOP", "$item", `only in the steps of an "each"`},
		{"TOP", "$waitId", `only in a wait's "notify"`},
		{"TOP", "$status", "use STEP.status"},
		{"TOP", "secret('A')", "works only in the url, headers and body"},
		{"TITLE", "$callbackUrl", "works only in the url, headers and body"},
		{"TITLE", "task", "it runs later"},
		{"NOTIFY", "[$party, $callbackUrl, $waitId, $status, secret('A'), first]", ""},
		{"NOTIFY", "callbackUrl('a')", `in "notify", use $callbackUrl`},
		{"ASK", "[callbackUrl('a'), $callbackUrl, $waitId]", ""},
		{"ASK", "$party", "works only there"},
		{"ASK", "approve.pending", "it has not finished yet"},
		{"ASK", "late", "it runs later"},
		{"HANDLER", "[approve.pending, task.payload, first]", ""},
		{"HANDLER", "broken", `it is in another handler of "approve"`},
		{"BRANCH", "left", `it is in another branch of "fan"`},
		{"CASE", "one", `it is in another case of "route"`},
		{"ITEM", "[inner, $item, $index, left, late]", ""},
		{"ITEM", "loop", "it has not finished yet"},
		{"UNTIL", "round.payload", ""},
		{"UNTIL", "$index", `only in the steps of an "each"`},
		{"END", "[approve.request.body, task, late, right, loop.payload, two]", ""},
		{"END", "inner", `it is inside the loop "loop"; use loop.payload`},
		{"END", "round", `it is inside the loop "again"`},
		{"END", "aprove.status", `"aprove" is not a known name (did you mean "approve"?)`},
		{"END", "approve.paylod", `(did you mean "payload"?)`},
		{"END", "first.calls", "is not a known part of first"},
		{"END", "process.env", `"process" is not a known name`},
	} {
		source := strings.Replace(layout, c[0], `"{{ `+c[1]+` }}"`, 1)
		source = string(outdent(strings.Replace(source, "UNTIL", "true", 1)))
		if c[2] != "" {
			wantOneFault(t, source, c[2])
		} else if faults := faultsOf(t, source); faults != nil {
			t.Errorf("%s at %s: %+v", c[1], c[0], faults)
		}
	}
}

func TestTemplatesDoNotMakeValidSettingsLookWrong(t *testing.T) {
	for _, settings := range []string{
		`wait: {callbacks: T, quorum: 3, remind: 1h, timeout: T, timezone: T, labels: T}`,
		`wait: {callbacks: [T, T, {email: T}, {queryParam: a, queryValue: T}], quorum: T, sharedUrl: T}`,
		`wait: {approval: {title: T, veto: T, fields: [{name: T, type: T, options: [a]}, {name: b, type: select, options: [T], default: c}]}}`,
		`wait: {approval: T, callbacks: [a, b], notify: {url: T, method: T, retryFor: T, headers: T, body: "{{ $party }}"}}`,
		`wait: {callbacks: [a, b], notify: {url: T, each: T, body: "{{ $party }}"}, remind: T}`,
		`wait: {completeWhen: {body.a: T}, rejectWhen: {body.a: [T, 1]}, notify: {url: T, payload: T}}`,
		`http: {url: T, method: T, body: 1, headers: {a: T, b: 2}, timeout: T, idempotent: T}`,
		`http: {url: "https://me:{{ secret('A') }}@a.example/{{ $json }}"}`,
		`each: {in: T, concurrency: T, steps: [{id: b, set: T}]}`,
		`repeat: {until: T, max: T, steps: [{id: b, fail: T}]}`,
		`call: {flow: T, input: T}`,
	} {
		source := "steps: [{id: a, " + strings.ReplaceAll(settings, " T", ` "{{ $json }}"`) + "}]"
		source = strings.ReplaceAll(source, "[T", `["{{ $json }}"`)
		if faults := faultsOf(t, source); faults != nil {
			t.Errorf("%s: %+v", settings, faults)
		}
		matchesSchema(t, source, true)
	}
}

func TestAllFaultsComeAtOnceAndInOrder(t *testing.T) {
	_, err := Parse(outdent(`steps:
	- id: a
	  wait:
	    timeout: soon
	    quorum: 5
	    notfy: {}
	- id: b
	  set: "{{ c }}"`))
	var got []string
	for line := range strings.Lines(err.Error()) {
		got = append(got, strings.Join(strings.SplitN(line, ": ", 3)[:2], " "))
	}
	equal(t, "faults", strings.Join(got, "; "), "line 4, column 14 steps[0].wait.timeout; line 5, column 13 steps[0].wait.quorum; "+
		"line 6, column 5 steps[0].wait.notfy; line 8, column 8 steps[1].set")
}

func TestLimitsOfAFile(t *testing.T) {
	var many, bomb strings.Builder
	for n := range MaxSteps + 1 {
		fmt.Fprintf(&many, "- {id: s%d, set: 1}\n", n)
	}
	wantOneFault(t, "steps:\n"+many.String(), "a file has at most 1000")

	nested := "[{id: s, set: 1}]"
	for n := range MaxNesting {
		nested = fmt.Sprintf("[{id: s%d, switch: [{steps: %s}]}]", n, nested)
	}
	wantOneFault(t, "steps: "+nested, "more than 10 levels deep")
	wantOneFault(t, "steps: [{id: a, set: ["+strings.Repeat(`"{{ $json }}",`, MaxTemplates+1)+"]}]", "at most 5000")
	wantOneFault(t, strings.Repeat("[", 200)+strings.Repeat("]", 200), "more than 100 levels")

	bomb.WriteString("x-0: &a0 [1, 1]\n")
	for n := 1; n < 40; n++ {
		fmt.Fprintf(&bomb, "x-%d: &a%d [*a%d, *a%[3]d]\n", n, n, n-1)
	}
	wantOneFault(t, bomb.String(), "once its anchors are expanded")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const source = `# a comment
x-base: &base {kept: 1, replaced: 1}
steps:
  - id: a # another
    set:
      replaced: 2
      <<: *base
      typed: [2027-09-01, 2027-09-01T09:00:00+02:00, 01234, +49301234, 1_000, 0x1F, no, "1", !!str 2]
      numbers: [123456789012345678901234567890, 1.50, -1e400]
      others: [~, True, 😀]
      text: |
        two
        lines
`
	const want = `{"replaced":2,"typed":["2027-09-01","2027-09-01T09:00:00+02:00","01234","+49301234","1_000","0x1F","no","1","2"],` +
		`"numbers":[123456789012345678901234567890,1.50,-1e400],"others":[null,true,"😀"],"text":"two\nlines\n","kept":1}`
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(source)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"plain":     source,
		"Windows":   "\uFEFF" + strings.ReplaceAll(source, "\n", "\r\n"),
		"UTF-16":    string(wide),
		"documents": "---\n" + source + "---\n",
		"JSON":      "\uFEFF\t{\r\n\t\"steps\":\t[{\"id\": \"a\", \"set\": " + want + "}]\r\n}",
	} {
		flow, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, string(flow.Step("a").Settings.Literal), want)
	}
	flow, err := Parse([]byte(`{"name": "cafe\u0301", "description": "\ud83d\ude00", "steps": [{"id": "a", "set": 1}]}`))
	if err != nil || flow.Description != "😀" {
		t.Errorf("an escaped emoji: %+v, %v", flow, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{payInvoice(f), string(outdent(job)), cycle, everyKey, `{"steps": [{"id": "a", "set": [1, {"b": null}]}]}`, "a: &a {<<: *a}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		for _, fault := range faultsOf(t, string(source)) {
			if fault.Line < 1 || fault.Column < 1 || fault.Field == "" || fault.Message == "" {
				t.Errorf("%+v is not a whole fault", fault)
			}
		}
	})
}
