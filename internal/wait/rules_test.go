package wait

import (
	"testing"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/when"
)

var start = At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))

// The model test in the server package covers whole histories on both stores.
func TestTheDeadlineDecidesBeforeAnyEvent(t *testing.T) {
	plan, err := Parse([]byte(`{"timeout": "1s", "resume": {"url": "https://app.example"}}`), start.Time())
	if err != nil {
		t.Fatal(err)
	}
	parked := Park(1, plan, start).State
	for _, event := range []Event{Answer{Call: []byte("{}")}, Cancel{}, Update{Mode: tarry.ModeWebhook, Deadline: when.Deadline{Never: true}}} {
		if step, err := Apply(parked, event, parked.DueAt-1); err != nil || step.Status == tarry.StatusTimeout {
			t.Errorf("%T just in time: %s, %v", event, step.Status, err)
		}
		step, err := Apply(parked, event, parked.DueAt)
		if err == nil || step.Status != tarry.StatusTimeout || step.Call != nil || len(step.Messages) != 1 {
			t.Errorf("%T at the deadline: %+v, %v", event, step, err)
		}
		if again, _ := Apply(step.State, event, parked.DueAt+1); again.Ended || again.Version != step.Version || again.Messages != nil {
			t.Errorf("%T ended it again: %+v", event, again)
		}
	}
	if parked.Received() != 0 {
		t.Error("Apply changed the state that it was given")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"duration": "1h", "data": [1]}`, `{"callbacks": ["a", {"queryParam": "b", "queryValue": 1}], "sharedUrl": true, "completeWhen": {"body.a[0]": 1}}`,
		`{"approval": {"fields": [{"name": "a", "type": "number", "default": "1"}]}, "notify": {"url": "http://a", "body": "{{ $party }}"}, "remind": "1h"}`,
	} {
		f.Add(seed, `{"decision": "approved", "a": [1]}`)
	}
	f.Fuzz(func(t *testing.T, request, answer string) {
		plan, err := Parse([]byte(request), start.Time())
		if err != nil {
			if !problem.Is(err, 400) && !problem.Is(err, 422) {
				t.Fatalf("not a 400 or 422: %v", err)
			}
			return
		}
		state := Park(1, plan, start).State
		spec, err := DecodeSpec(plan.SpecJSON, &state)
		if err != nil || state.Check() != nil {
			t.Fatalf("it would be stored damaged: %v, %v", err, state.Check())
		}
		call := Call{Query: []byte("{}"), Headers: []byte("{}")}
		if call.Body.JSON, err = jsonio.Compact([]byte(answer)); err != nil {
			return
		}
		if _, err := spec.Judge(&call); err == nil {
			if _, err := jsonio.Compact(call.Body.JSON); err != nil {
				t.Fatalf("the kept answer is not JSON: %s", call.Body.JSON)
			}
		}
	})
}
