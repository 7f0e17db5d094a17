package api

import (
	"slices"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

var valuesParam = param{name: "values", doc: "true adds each step's input and output, up to 16 MiB in all."}

func (a *API) runOperations() []operation {
	theRun := map[int]any{200: tarry.Run{}}
	return []operation{{
		method: "GET", path: "/v1/runs", id: "listRuns", summary: "List runs, newest first, without outputs and steps.",
		params:  slices.Concat([]param{{name: "status", doc: "Only runs with this status."}, {name: "flow", doc: "Only runs of this flow."}}, filterParams, pageParams),
		answers: map[int]any{200: tarry.RunPage{}}, handle: a.listRuns,
	}, {
		method: "GET", path: "/v1/runs/{id}", id: "getRun", summary: "Read a run with its first 1,000 steps, or block until it ends.",
		params: []param{blockParam, valuesParam}, answers: theRun, handle: withRunID(a.getRun),
	}, {
		method: "GET", path: "/v1/runs/{id}/steps", id: "listRunSteps", summary: "List a run's steps, in the order in which they began.",
		params:  append([]param{valuesParam, {name: "live", doc: "true lists only the steps that are running or waiting, without paging."}}, pageParams...),
		answers: map[int]any{200: tarry.StepPage{}}, handle: withRunID(a.listSteps),
	}, {
		method: "POST", path: "/v1/runs/{id}/cancel", id: "cancelRun", summary: "Cancel a run, with its waits, requests and called runs.",
		request: tarry.CancelRequest{}, answers: theRun, handle: withRunID(a.cancelRun),
	}, {
		method: "POST", path: "/v1/runs/{id}/retry", id: "retryRun", summary: "Take a failed run up again at the step that failed.",
		params:  []param{{name: "retries", doc: "The run's retries as you last saw it. A run that has had more is left as it is, so the request is safe to repeat."}},
		answers: theRun, handle: withRunID(a.retryRun),
	}, {
		method: "POST", path: "/v1/runs/cancel", id: "cancelRuns", summary: "Cancel every run that has these labels.",
		request: tarry.CancelMatchingRequest{}, answers: map[int]any{200: tarry.Cancelled{}}, handle: a.cancelRuns,
	}}
}

func withRunID(handle func(*call, ids.ID) error) func(*call) error {
	return withID(flow.IDPrefix, runner.NotFound, handle)
}

func (a *API) listRuns(c *call) error {
	asked, err := c.page(flow.IDPrefix)
	if err != nil {
		return err
	}
	filter := store.RunFilter{Status: tarry.RunStatus(c.query.Get("status")), Flow: c.query.Get("flow"), Labels: asked.labels, Key: asked.key}
	if filter.Status != "" && !slices.Contains(store.RunStatuses(), filter.Status) {
		return problem.Invalid("status", "is %s; it must be running, waiting, complete, stopped, failed or cancelled", problem.Quote(string(filter.Status)))
	}
	return c.answer(a.Runner.List(c.Context(), filter, asked.before, asked.limit))
}

func (a *API) getRun(c *call, id ids.ID) error {
	block, err := c.block()
	if err != nil {
		return err
	}
	values, err := c.flag("values", false)
	if err != nil {
		return err
	}
	return c.answer(a.Runner.Await(c.Context(), id, block, values))
}

func (a *API) listSteps(c *call, id ids.ID) error {
	limit, err := c.limit(maxPageSize)
	if err != nil {
		return err
	}
	values, err := c.flag("values", false)
	if err != nil {
		return err
	}
	live, err := c.flag("live", false)
	if err != nil {
		return err
	}
	if !live {
		return c.answer(a.Runner.Steps(c.Context(), id, c.query.Get("cursor"), limit, values))
	}
	if values || c.query.Has("cursor") {
		return problem.Invalid("live", `cannot be combined with "values" or "cursor"`)
	}
	steps, err := a.Runner.LiveSteps(c.Context(), id, limit)
	return c.answer(tarry.StepPage{Items: steps}, err)
}

func (a *API) cancelRun(c *call, id ids.ID) error {
	cancel, err := wait.ParseCancel(c.body)
	if err != nil {
		return err
	}
	return c.answer(a.Runner.Cancel(c.Context(), id, cancel.Reason))
}

func (a *API) retryRun(c *call, id ids.ID) error {
	text := c.query.Get("retries")
	if text == "" {
		return c.answer(a.Runner.Retry(c.Context(), id))
	}
	retries, err := strconv.Atoi(text)
	if err != nil || retries < 0 {
		return problem.Invalid("retries", "is %s; it must be a whole number from 0", problem.Quote(text))
	}
	return c.answer(a.Runner.RetryOnce(c.Context(), id, retries))
}

func (a *API) cancelRuns(c *call) error {
	labels, cancel, err := wait.ParseCancelMatching(c.body)
	if err != nil {
		return err
	}
	cancelled, err := a.Runner.CancelMatching(c.Context(), labels, cancel.Reason)
	return c.answer(tarry.Cancelled{Cancelled: cancelled}, err)
}
