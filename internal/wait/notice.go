package wait

import (
	"regexp"
	"slices"
	"sync"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/links"
)

// notice is the usual body of a notify. Existing receivers read these names.
type notice struct {
	Type          string           `json:"type"`
	WaitID        string           `json:"wait_id"`
	DueAt         *tarry.Time      `json:"due_at"`
	CallbackURLs  []string         `json:"callback_urls"`
	ExpectedCalls []tarry.Callback `json:"expected_calls"`
	CallbackURL   string           `json:"callback_url,omitzero"`
	SharedURL     string           `json:"shared_url,omitzero"`
	Title         *string          `json:"title,omitzero"`
	Text          *string          `json:"text,omitzero"`
}

func (s *Spec) noticeFields() []string {
	fields := []string{"type", "wait_id", "due_at", "callback_urls", "expected_calls", "callback_url"}
	if s.SharedURL {
		fields = append(fields, "shared_url")
	}
	if s.Approval != nil {
		fields = append(fields, "title", "text")
	}
	return fields
}

// Notice writes the body of a notify message.
func Notice(state *State, spec *Spec, target *Target, message Message, minter *links.Minter) []byte {
	places := []int{message.Place}
	if message.Place == Everyone {
		places = slices.Collect(state.pending())
		if message.Round == 0 { // the same on every attempt, whoever has answered since
			places = slices.Collect((&State{Expected: state.Expected}).pending())
		}
	}
	if target.Body != nil && state.Run != 0 {
		return target.Body // a run fills its own, and its data may look like a template
	}
	if target.Body != nil {
		values := templateValues(state)
		if len(places) == 1 {
			values["party"], values["callbackUrl"] = spec.Parties[places[0]], minter.Callback(state.ID, places[0])
		}
		return fillTemplate(target.Body, values)
	}

	n := notice{Type: "wait.parked", WaitID: state.ID.Text(IDPrefix), DueAt: state.DueAt.Wire()}
	if message.Round > 0 {
		n.Type = "wait.reminder"
	}
	for _, place := range places {
		party := tarry.Callback{Name: spec.Parties[place]}
		if pairs := spec.pairs(place); len(pairs) == 1 && party.Name != pairs[0].value {
			party.QueryParam, party.QueryValue = pairs[0].param, pairs[0].value
		}
		n.ExpectedCalls = append(n.ExpectedCalls, party)
		n.CallbackURLs = append(n.CallbackURLs, minter.Callback(state.ID, place))
	}
	if len(places) == 1 {
		n.CallbackURL = n.CallbackURLs[0]
	}
	if spec.SharedURL && message.Place == Everyone {
		n.SharedURL = minter.SharedCallback(state.ID)
	}
	if spec.Approval != nil {
		n.Title, n.Text = &spec.Approval.Title, &spec.Approval.Text
	}
	body := jsonio.Marshal(n)
	if len(target.Payload) > len("{}") {
		body = append(append(body[:len(body)-1], ','), target.Payload[1:]...)
	}
	return body
}

// CustomResult writes the body of a resume whose target has its own.
func CustomResult(state *State, target *Target) []byte {
	return fillTemplate(target.Body, templateValues(state))
}

func templateValues(state *State) map[string]string {
	return map[string]string{"waitId": state.ID.Text(IDPrefix), "status": string(state.Status)}
}

// "{{" can stand only inside a JSON string, so the raw JSON is safe to search.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{ *\$(waitId|status|party|callbackUrl) *\}\}`)
})

func namesParty(body []byte) bool {
	return body != nil && slices.ContainsFunc(placeholder().FindAllSubmatch(body, -1), func(match [][]byte) bool {
		return string(match[1]) == "party" || string(match[1]) == "callbackUrl"
	})
}

// fillTemplate works in one pass, so a name that looks like a template stays text.
func fillTemplate(body []byte, values map[string]string) []byte {
	return placeholder().ReplaceAllFunc(body, func(match []byte) []byte {
		quoted := jsonio.AppendString(nil, values[string(placeholder().FindSubmatch(match)[1])])
		return quoted[1 : len(quoted)-1]
	})
}
