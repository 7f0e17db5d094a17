package console

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
)

const (
	versionsShown   = 10
	latestRunsShown = 5
)

// storedFlow is the version that the address asks for, or the newest.
type storedFlow struct {
	tarry.Flow
	parsed *flow.Version
}

func withFlow(handle func(*visit, *storedFlow) error) handler {
	return func(v *visit) error {
		shown, parsed, err := v.Runner.GetFlow(v.ctx, v.r.PathValue("name"), v.number("version"))
		if err != nil {
			return err
		}
		return handle(v, &storedFlow{shown, parsed})
	}
}

func flowAddress(name string) string { return "flows/" + url.PathEscape(name) }

func underFlow(name, title string) page {
	return page{Title: title, Section: "flows", Crumbs: []link{{Text: "Flows", Href: "flows"}, {Text: name, Href: flowAddress(name)}}}
}

type flowRow struct {
	Name, Description, Href string
	Version                 int
	Webhook, Current        bool
	Updated                 *moment
}

func (v *visit) flowRow(f *tarry.Flow) flowRow {
	return flowRow{Name: f.Name, Description: clip(f.Description, 300), Href: flowAddress(f.Name), Version: f.Version, Webhook: f.Trigger != "", Updated: v.moment(&f.UpdatedAt)}
}

type flowList struct {
	Rows  []flowRow
	Pager pager
}

func (v *visit) listFlows() error {
	found, err := v.Runner.ListFlows(v.ctx, v.query.Get("cursor"), pageSize)
	if err != nil {
		return err
	}
	view := flowList{Pager: v.cursorPager(found.Next, "First", "Next")}
	for _, f := range found.Items {
		view.Rows = append(view.Rows, v.flowRow(&f))
	}
	return v.show("flows", page{Title: "Flows", Section: "flows", Body: view})
}

type flowView struct {
	flowRow
	Newest        int // zero once the flow is deleted
	Diagram       *diagram
	Step          *flow.Step
	Settings      []*value
	Versions      []flowRow
	VersionsPager pager
	Runs          []runRow
}

func (v *visit) showFlow(f *storedFlow) error {
	view := flowView{flowRow: v.flowRow(&f.Flow), Step: f.parsed.Flow.Step(v.query.Get("step"))}
	view.Diagram = draw(f.parsed.Flow, nil, v.query.Get("step"), func(id string) choice { return choice{Href: v.here("step", id)} })
	if step := view.Step; step != nil {
		view.Settings = present(newValue("Settings", withoutCredentials(step.Kind, asWritten(nil, step.Settings)), briefValueBytes, ""))
	}
	if err := v.addVersions(&view); err != nil && !problem.Is(err, http.StatusNotFound) { // a run still leads to its deleted flow
		return err
	}
	latest, err := v.Runner.List(v.ctx, store.RunFilter{Flow: f.Name}, 0, latestRunsShown)
	if err != nil {
		return err
	}
	for i := range latest.Items {
		view.Runs = append(view.Runs, v.runRow(&latest.Items[i]))
	}
	return v.show("flow", page{Title: f.Name, Section: "flows", Crumbs: []link{{Text: "Flows", Href: "flows"}}, Body: view})
}

func (v *visit) addVersions(view *flowView) error {
	newest, err := v.Runner.FlowVersions(v.ctx, view.Name, "", 1)
	if err != nil || len(newest.Items) == 0 {
		return err
	}
	versions, err := v.Runner.FlowVersions(v.ctx, view.Name, v.query.Get("cursor"), versionsShown)
	view.Newest, view.VersionsPager = newest.Items[0].Version, v.cursorPager(versions.Next, "Newest", "Older")
	for _, version := range versions.Items {
		row := v.flowRow(&version)
		row.Href, row.Current = v.here("version", strconv.Itoa(version.Version), "step", ""), version.Version == view.Version
		view.Versions = append(view.Versions, row)
	}
	return err
}

func (v *visit) revealTrigger(f *storedFlow) error {
	if f.TriggerURL == "" {
		return problem.New(http.StatusNotFound, "This flow has no trigger URL.")
	}
	return v.reveal(underFlow(f.Name, "The trigger URL"), secret{f.TriggerURL, "Whoever has this URL can start runs of this flow.", flowAddress(f.Name)})
}

func (v *visit) rotateTrigger(f *storedFlow) error {
	q := &question{Subjects: []string{f.Name}, Detail: "The old URL stops working at once.", Submit: "Rotate the URL", Destructive: true, Back: flowAddress(f.Name)}
	return v.ask(underFlow(f.Name, "Rotate the trigger URL?"), q, "rotated", func() error {
		_, err := v.Runner.RotateTrigger(v.ctx, f.Name)
		return err
	})
}

func (v *visit) deleteFlow(f *storedFlow) error {
	q := &question{
		Subjects: []string{f.Name}, Detail: "No new run starts, and its trigger URL stops working. Open runs finish.",
		Submit: "Delete the flow", Destructive: true, Back: flowAddress(f.Name), Then: "flows",
	}
	return v.ask(underFlow(f.Name, "Delete this flow?"), q, "deleted", func() error {
		_, err := v.Runner.DeleteFlow(v.ctx, f.Name)
		return err
	})
}
