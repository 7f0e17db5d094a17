package flow

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// These functions read a step's settings once its templates are rendered.

const defaultRounds = 100

var settingsDecoder = sync.OnceValue(func() jsonio.Decoder { return jsonio.NewDecoder() })

// readWait shows wait.Parse a notify body that says only whether it addresses a
// party. The real one may hold data that looks like that package's templates.
func readWait(raw []byte, addressesParty bool, now time.Time) (*wait.Plan, error) {
	notify := jsonio.Child(raw, "notify")
	body := jsonio.Child(notify, "body")
	hasBody := body != nil && string(body) != "null"
	if hasBody {
		standIn := `""`
		if addressesParty {
			standIn = `"{{ $party }}"`
		}
		raw = withMember(raw, "notify", withMember(notify, "body", []byte(standIn)))
	} else {
		raw = bytes.Clone(raw) // Parse may write to it, and a literal is shared
	}
	plan, err := wait.Parse(raw, now)
	switch {
	case err != nil:
		return nil, err
	case hasBody:
		plan.Notify.Body = body
		plan.Encode()
	case addressesParty && plan.Notify != nil && !plan.Spec.Notify.Each && len(plan.Spec.Parties) != 1:
		return nil, problem.Invalid("notify", `uses $party or $callbackUrl, which only a message for one party has; set "each": true`)
	}
	return plan, nil
}

// withMember returns a copy of an object, with this member last.
func withMember(object []byte, name string, value []byte) []byte {
	out := append(make([]byte, 0, len(object)+len(value)), '{')
	for other, value := range jsonio.Members(object) {
		if other != name {
			out = append(expr.AppendKey(out, other), value...)
		}
	}
	return append(append(expr.AppendKey(out, name), value...), '}')
}

type eachSettings struct {
	items       [][]byte
	concurrency int
}

func readEach(raw []byte) (settings eachSettings, err error) {
	in := jsonio.Child(raw, "in")
	if len(in) == 0 || in[0] != '[' {
		return settings, problem.Invalid("in", "must be a list, not %s", jsonio.Describe(in))
	}
	for item := range jsonio.Elements(in) {
		if len(settings.items) == MaxItems {
			return settings, problem.Invalid("in", "has more than %d items", MaxItems)
		}
		settings.items = append(settings.items, item)
	}
	settings.concurrency, err = readCount(raw, "concurrency", 1, MaxConcurrency)
	return settings, err
}

func readRepeat(raw []byte) (rounds int, err error) {
	return readCount(raw, "max", defaultRounds, MaxRounds)
}

func readCount(object []byte, name string, count, most int) (int, error) {
	raw := jsonio.Child(object, name)
	if raw != nil && (jsonio.Unmarshal(raw, &count) != nil || count < 1 || count > most) {
		return 0, problem.Invalid(name, "must be a whole number from 1 to %d, not %s", most, jsonio.Describe(raw))
	}
	return count, nil
}

func readCall(raw []byte) (call callFields, err error) {
	if err := settingsDecoder().Decode(raw, &call); err != nil {
		return call, err
	}
	call.Input = jsonio.Child(raw, "input")
	return call, CheckName("flow", call.Flow)
}

func readCondition(field string, raw []byte) (bool, error) {
	if string(raw) != "true" && string(raw) != "false" {
		return false, fmt.Errorf("%s: must yield true or false, not %s", field, jsonio.Describe(raw))
	}
	return string(raw) == "true", nil
}
