package api

import (
	"net/http"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

func (a *API) waitOperations() []operation {
	theWait := map[int]any{200: tarry.Wait{}}
	return []operation{{
		method: "POST", path: "/v1/waits", id: "createWait", summary: "Create a wait. A repeated idempotencyKey or a dry run answers 200.",
		params:  []param{dryRunParam},
		request: tarry.WaitRequest{}, answers: map[int]any{200: tarry.Wait{}, 201: tarry.Wait{}}, handle: a.createWait,
	}, {
		method: "GET", path: "/v1/waits", id: "listWaits", summary: "List waits, newest first, without payloads.",
		params:  slices.Concat([]param{{name: "status", doc: "Only waits with this status."}, {name: "flow", doc: "Only the waits of this flow's runs."}, {name: "resume", doc: "failed: only waits whose result was given up."}}, filterParams, pageParams),
		answers: map[int]any{200: tarry.WaitPage{}}, handle: a.listWaits,
	}, {
		method: "GET", path: "/v1/waits/{id}", id: "getWait", summary: "Read a wait, or block until it ends.",
		params:  []param{blockParam, {name: "payloads", doc: "false leaves out calls and data."}},
		answers: theWait, handle: withWaitID(a.getWait),
	}, {
		method: "PATCH", path: "/v1/waits/{id}", id: "updateWait", summary: "Move the deadline, or set the resume target.",
		request: tarry.Update{}, answers: theWait, handle: withWaitID(a.updateWait),
	}, {
		method: "DELETE", path: "/v1/waits/{id}", id: "clearWait", summary: "Answer with the wait's last state, and erase it.",
		params:  []param{{name: "force", doc: "true also clears a wait whose result is still owed."}},
		answers: theWait, handle: withWaitID(a.clearWait),
	}, {
		method: "GET", path: "/v1/waits/{id}/urls", id: "getWaitUrls", summary: "Get the callback URLs.",
		answers: map[int]any{200: tarry.URLs{}}, handle: withWaitID(a.waitURLs),
	}, {
		method: "GET", path: "/v1/waits/{id}/history", id: "getWaitHistory", summary: "List what happened to a wait, in order.",
		answers: map[int]any{200: tarry.History{}}, handle: withWaitID(a.waitHistory),
	}, {
		method: "POST", path: "/v1/waits/{id}/cancel", id: "cancelWait", summary: "End a wait as cancelled.",
		request: tarry.CancelRequest{}, answers: theWait, handle: withWaitID(a.cancelWait),
	}, {
		method: "POST", path: "/v1/waits/{id}/redeliver", id: "redeliverWait", summary: "Send the result again.",
		answers: theWait, handle: withWaitID(func(c *call, id ids.ID) error { return a.applyAndShow(c, id, wait.Redeliver{}) }),
	}, {
		method: "POST", path: "/v1/waits/cancel", id: "cancelWaits", summary: "Cancel every wait that has these labels.",
		request: tarry.CancelMatchingRequest{}, answers: map[int]any{200: tarry.Cancelled{}}, handle: a.cancelWaits,
	}}
}

func withWaitID(handle func(*call, ids.ID) error) func(*call) error {
	return withID(wait.IDPrefix, wait.NotFound, handle)
}

func (c *call) showWait(status int, result *engine.Result, head *tarry.Wait) error {
	stream := respond.Stream{ResponseWriter: c.ResponseWriter, Status: status}
	return stream.Finish(result.WriteJSON(c.Context(), &stream, head))
}

func (c *call) show(result *engine.Result) error {
	return c.showWait(http.StatusOK, result, new(result.Wire(wait.MaxParties)))
}

func (a *API) createWait(c *call) error {
	dryRun, err := c.flag("dryRun", false)
	if err != nil {
		return err
	}
	plan, err := wait.Parse(c.body, a.Engine.Now().Time())
	if err != nil {
		return err
	}
	if err := a.Courier.Vet(c.Context(), plan); err != nil {
		return err
	}
	if dryRun {
		result, err := a.Engine.DryRun(c.Context(), plan)
		if err != nil {
			return err
		}
		head := result.Wire(wait.MaxParties)
		head.DryRun = true
		return c.showWait(http.StatusOK, result, &head)
	}

	result, created, err := a.Engine.Create(c.Context(), plan)
	if err != nil {
		return err
	}
	head, status := result.Wire(wait.MaxParties), http.StatusOK
	if head.URLs = result.URLs(a.Links); created {
		status = http.StatusCreated
	}
	return c.showWait(status, result, &head)
}

func (a *API) getWait(c *call, id ids.ID) error {
	block, err := c.block()
	if err != nil {
		return err
	}
	payloads, err := c.flag("payloads", true)
	if err != nil {
		return err
	}
	result, err := a.Engine.Await(c.Context(), id, block, payloads)
	if err != nil {
		return err
	}
	if !payloads {
		return c.json(result.Wire(wait.BriefPending))
	}
	return c.show(result)
}

func (a *API) listWaits(c *call) error {
	asked, err := c.page(wait.IDPrefix)
	if err != nil {
		return err
	}
	filter := store.Filter{Status: tarry.Status(c.query.Get("status")), Flow: c.query.Get("flow"), Labels: asked.labels, Key: asked.key, ResumeFailed: c.query.Has("resume")}
	if filter.Status != "" && !slices.Contains(store.Statuses(), filter.Status) {
		return problem.Invalid("status", "is %s; it must be waiting, complete, timeout, rejected, cancelled or failed", problem.Quote(string(filter.Status)))
	}
	if resume := c.query.Get("resume"); filter.ResumeFailed && resume != string(tarry.ResumeFailed) {
		return problem.Invalid("resume", "is %s; it must be failed", problem.Quote(resume))
	}
	return c.answer(a.Engine.List(c.Context(), filter, asked.before, asked.limit))
}

func (a *API) applyAndShow(c *call, id ids.ID, event wait.Event) error {
	if _, err := a.Engine.Apply(c.Context(), id, event); err != nil {
		return err
	}
	result, err := a.Engine.Read(c.Context(), id, true)
	if err != nil {
		return err
	}
	return c.show(result)
}

func (a *API) updateWait(c *call, id ids.ID) error {
	spec, err := a.Engine.Spec(c.Context(), id)
	if err != nil {
		return err
	}
	update, err := wait.ParseUpdate(c.body, spec, a.Engine.Now().Time())
	if err != nil {
		return err
	}
	if err := a.Courier.VetTarget(c.Context(), "resume", update.Resume.Target); err != nil {
		return err
	}
	return a.applyAndShow(c, id, update)
}

func (a *API) cancelWait(c *call, id ids.ID) error {
	cancel, err := wait.ParseCancel(c.body)
	if err != nil {
		return err
	}
	return a.applyAndShow(c, id, cancel)
}

func (a *API) cancelWaits(c *call) error {
	labels, cancel, err := wait.ParseCancelMatching(c.body)
	if err != nil {
		return err
	}
	cancelled, err := a.Engine.CancelMatching(c.Context(), labels, cancel)
	return c.answer(tarry.Cancelled{Cancelled: cancelled}, err)
}

func (a *API) clearWait(c *call, id ids.ID) error {
	force, err := c.flag("force", false)
	if err != nil {
		return err
	}
	return a.Engine.Clear(c.Context(), id, force, c.show)
}

func (a *API) waitURLs(c *call, id ids.ID) error {
	result, err := a.Engine.Read(c.Context(), id, false)
	if err != nil {
		return err
	}
	c.ResponseWriter.Header().Set("Cache-Control", "no-store")
	return c.json(result.URLs(a.Links))
}

func (a *API) waitHistory(c *call, id ids.ID) error {
	return c.answer(a.Engine.History(c.Context(), id))
}
