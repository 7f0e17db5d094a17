package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// parties is one page of who a wait is for.
type parties struct {
	Tabs         []link
	Show, Search string
	Searchable   bool
	Rows         []party
	Pager        pager
}

type party struct {
	Place                       int
	Name, Email, State, Comment string
	At                          *moment
	Body                        *value // nil if it is too large to show here
	Size, Href, Preview         string
}

func (v *visit) parties(w *engine.Result) (*parties, error) {
	if w.Expected == 0 {
		return nil, nil
	}
	p := &parties{Show: v.query.Get("show"), Search: strings.TrimSpace(v.query.Get("name")), Searchable: w.Expected > 10}
	for _, tab := range []struct {
		show, text string
		size       int
	}{{"", "All", w.Expected}, {"pending", "Pending", w.Expected - w.Received()}, {"answered", "Answered", w.Received()}} {
		p.Tabs = append(p.Tabs, link{Text: tab.text + " " + count(tab.size), Href: v.here("show", tab.show, "parties", "") + "#parties", Current: p.Show == tab.show})
	}

	var places []int
	search := strings.ToLower(p.Search)
	for place, name := range w.Spec.Parties {
		if (p.Show == "" || w.Answered(place) == (p.Show == "answered")) && (search == "" || strings.Contains(strings.ToLower(name), search)) {
			places = append(places, place)
		}
	}
	places, p.Pager = slicePage(v, "parties", places)
	answers, err := w.SmallCalls(v.ctx, places, briefValueBytes)
	for _, place := range places {
		row := party{Place: place, Name: w.Spec.Parties[place], Email: w.Spec.Emails[place], State: partyState(w, place)}
		if call, answered := answers[place]; answered {
			row.At, row.Size, row.Href = v.moment(call.At.Wire()), byteSize(call.Bytes), fmt.Sprint(waitAddress(w.ID), "/answers/", place)
			row.Body = newValue("Body", call.Body(), briefValueBytes, row.Href+"?download=1")
			if w.Spec.Approval != nil {
				comment, _ := jsonio.String(jsonio.Child(call.Body(), "comment"))
				row.Comment = clip(comment, 300)
			} else {
				row.Preview = clip(string(call.Body()), 80)
			}
		}
		p.Rows = append(p.Rows, row)
	}
	return p, err
}

func partyState(w *engine.Result, place int) string {
	switch {
	case w.No.Has(place):
		return "no"
	case w.Yes.Has(place) && w.Spec.TakesNo():
		return "yes"
	case w.Yes.Has(place):
		return "answered"
	case w.Unreached.Has(place):
		return "unreached"
	case w.Status.Ended():
		return "silent"
	default:
		return "pending"
	}
}

func parsePlace(w *engine.Result, text string) (int, error) {
	place, err := strconv.Atoi(text)
	if err != nil || place < 0 || place >= w.Expected {
		return 0, problem.New(http.StatusNotFound, "This wait has no such party.")
	}
	return place, nil
}

type payloadView struct {
	Values  []*value
	At      *moment
	Base64  bool
	Headers []string // only their names: a sender's own credentials may be among the values
}

func (v *visit) showAnswer(w *engine.Result) error {
	place, err := parsePlace(w, v.r.PathValue("place"))
	if err != nil {
		return err
	}
	return w.WithCall(v.ctx, place, func(call *wait.StoredCall) error {
		switch {
		case call == nil:
			return problem.New(http.StatusNotFound, "This party has not answered.")
		case v.query.Has("download"):
			return v.download(fmt.Sprint(w.ID.Text(wait.IDPrefix), "-answer-", place), call.Body())
		}
		view := payloadView{At: v.moment(call.At.Wire())}
		for name, part := range jsonio.Members(call.JSON) {
			switch {
			case name == "body":
				view.Values = append(view.Values, newValue("Body", part, wholeValueBytes, v.here("download", "1")))
			case name == "bodyEncoding":
				view.Base64 = true
			case name == "query" && string(part) != "{}":
				view.Values = append(view.Values, newValue("Query", part, wholeValueBytes, ""))
			case name == "headers":
				for header := range jsonio.Members(part) {
					view.Headers = append(view.Headers, header)
				}
				slices.Sort(view.Headers)
			}
		}
		p := underWait(w.ID, "The answer of "+w.Spec.Parties[place])
		p.Body = view
		return v.show("payload", p)
	})
}

func (v *visit) revealURL(w *engine.Result) error {
	if v.form.Get("party") == "shared" && w.Spec.SharedURL {
		return v.reveal(underWait(w.ID, "The shared URL"),
			secret{v.Links.SharedCallback(w.ID), "Whoever has this URL can answer for any party.", waitAddress(w.ID)})
	}
	place, err := parsePlace(w, v.form.Get("party"))
	if err != nil {
		return err
	}
	return v.reveal(underWait(w.ID, "The URL of "+w.Spec.Parties[place]),
		secret{v.Links.Callback(w.ID, place), "Whoever has this URL can answer as this party, so send it to them alone.", waitAddress(w.ID)})
}
