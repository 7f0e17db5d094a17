package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

const pageSize = 50

// list is what the lists of waits and of runs share.
type list struct {
	form
	Name    string // waits or runs
	Tabs    []link
	Kept    url.Values // the filters that the form carries along
	Filters []link     // each leads to the list without it
	// CancelAll is set when the list is of just what a cancel by labels would find.
	CancelAll string
	Pager     pager

	status, key, flow string
	labels            map[string]string
	before            ids.ID
}

type pager struct{ Summary, Back, BackText, Next, NextText string }

// readList returns a list that can be shown even when its filters are refused.
func readList[S ~string](v *visit, name, idPrefix string, statuses []S) (*list, error) {
	for parameter, values := range v.query { // a form also sends its empty fields
		if v.query[parameter] = slices.DeleteFunc(values, func(text string) bool { return strings.TrimSpace(text) == "" }); len(v.query[parameter]) == 0 {
			delete(v.query, parameter)
		}
	}
	pairs := slices.Compact(slices.Sorted(slices.Values(v.query["label"])))
	tooMany := len(pairs) > wait.MaxLabels
	if tooMany { // each label's link would repeat all the others
		v.query.Del("label")
	}
	l := &list{Name: name, status: v.query.Get("status"), key: strings.TrimSpace(v.query.Get("q")), Kept: maps.Clone(v.query)}
	l.flow = strings.TrimSpace(v.query.Get("flow"))
	l.Fields = []*field{{Name: "q", Label: "Id or key", Value: l.key}, {Name: "flow", Label: "Flow", Value: l.flow}, {Name: "label", Label: "Label", Example: "team=finance"}}
	for _, own := range []string{"q", "flow", "cursor", "done", "count"} {
		delete(l.Kept, own)
	}

	troubled := v.query.Has("resume") || v.query.Has("notify")
	l.Tabs = []link{{Text: "All", Href: v.tab("status", ""), Current: l.status == "" && !troubled}}
	for _, status := range statuses {
		l.Tabs = append(l.Tabs, link{Text: lookOf(status).Word, Href: v.tab("status", string(status)), Current: l.status == string(status)})
	}
	if tooMany {
		return l, problem.Invalid("label", "a filter takes at most %d labels, and this has %s", wait.MaxLabels, count(len(pairs)))
	}
	for i, pair := range pairs {
		others := maps.Clone(v.query)
		others["label"] = slices.Delete(slices.Clone(pairs), i, i+1)
		l.Filters = append(l.Filters, link{Text: pair, Href: withQuery(name, others, "cursor", "")})
	}
	if len(pairs) > 0 && l.key == "" && l.flow == "" && !troubled && (l.status == "" || l.status == "waiting") {
		l.CancelAll = withQuery("cancel-"+name, url.Values{"label": pairs})
	}
	return l, l.check(v, idPrefix, pairs, l.status == "" || slices.Contains(statuses, S(l.status)))
}

// tab returns the address of a list's tab, which replaces any other.
func (v *visit) tab(parameter, value string) string {
	return v.here("status", "", "resume", "", "notify", "", "cursor", "", parameter, value)
}

func (l *list) check(v *visit, idPrefix string, pairs []string, knownStatus bool) (err error) {
	if !knownStatus {
		return problem.Invalid("status", "there is no status %s", problem.Quote(l.status))
	}
	if cursor := v.query.Get("cursor"); cursor != "" {
		var ok bool
		if l.before, ok = ids.Parse(idPrefix, cursor); !ok {
			return problem.Invalid("cursor", "%s is not the end of an earlier page", problem.Quote(cursor))
		}
	}
	if l.flow != "" {
		if err := flow.CheckName("flow", l.flow); err != nil {
			return err
		}
	}
	if l.labels, err = parseLabels("label", pairs); err != nil {
		return err
	}
	if err := wait.CheckLabels(l.labels); err != nil || l.key == "" {
		return err
	}
	return wait.CheckName("q", l.key)
}

// Searched reports whether more than a tab narrows the list.
func (l *list) Searched() bool { return l.key != "" || l.flow != "" || len(l.Filters) > 0 }

// Filtered reports whether anything narrows the list.
func (l *list) Filtered() bool { return l.Searched() || len(l.Kept) > 0 || l.before != 0 }

// showList shows the filters with their faults if they were refused.
func (v *visit) showList(l *list, body any, err error) error {
	status := http.StatusOK
	if problem.Is(err, http.StatusUnprocessableEntity) {
		status, l.CancelAll = v.blame(&l.form, err), ""
	} else if err != nil {
		return err
	}
	return v.render(status, l.Name, page{Title: strings.ToUpper(l.Name[:1]) + l.Name[1:], Section: l.Name, Live: err == nil, Body: body})
}

// cursorPager pages by the last id seen, which costs the same at any depth.
func (v *visit) cursorPager(next, backText, nextText string) pager {
	p := pager{BackText: backText, NextText: nextText}
	if v.query.Has("cursor") {
		p.Back = v.here("cursor", "")
	}
	if next != "" {
		p.Next = v.here("cursor", next)
	}
	return p
}

// slicePage returns the page of items that a parameter asks for. Its name is also its section's anchor.
func slicePage[T any](v *visit, parameter string, items []T) ([]T, pager) {
	last := max(len(items)-1, 0) / pageSize
	number := min(v.number(parameter), last)
	from, to := number*pageSize, min((number+1)*pageSize, len(items))
	p := pager{BackText: "Previous", NextText: "Next"}
	if last > 0 {
		p.Summary = count(from+1) + "–" + count(to) + " of " + count(len(items))
	}
	if number > 0 {
		p.Back = v.here(parameter, strconv.Itoa(number-1)) + "#" + parameter
	}
	if number < last {
		p.Next = v.here(parameter, strconv.Itoa(number+1)) + "#" + parameter
	}
	return items[from:to], p
}
