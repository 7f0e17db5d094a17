package api

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/wait"
)

func (a *API) flowOperations() []operation {
	theFlow, flows := map[int]any{200: tarry.Flow{}}, map[int]any{200: tarry.FlowPage{}}
	return []operation{{
		method: "PUT", path: "/v1/flows/{name}", id: "putFlow", summary: "Check a flow file, and store it as a new version if it has changed.",
		request: mediaType("application/yaml"), answers: theFlow,
		handle: func(c *call) error { return c.answer(a.Runner.PutFlow(c.Context(), c.PathValue("name"), c.body)) },
	}, {
		method: "GET", path: "/v1/flows", id: "listFlows", summary: "List flows by name.", params: pageParams, answers: flows,
		handle: withLimit(defaultPageSize, func(c *call, limit int) error {
			return c.answer(a.Runner.ListFlows(c.Context(), c.query.Get("cursor"), limit))
		}),
	}, {
		method: "GET", path: "/v1/flows/{name}", id: "getFlow", summary: "Read a flow, with its file and its trigger URL.",
		params: []param{{name: "version", doc: "Default: the newest."}}, answers: theFlow, handle: a.getFlow,
	}, {
		method: "GET", path: "/v1/flows/{name}/versions", id: "listFlowVersions", summary: "List a flow's versions, newest first.", params: pageParams, answers: flows,
		handle: withLimit(defaultPageSize, func(c *call, limit int) error {
			return c.answer(a.Runner.FlowVersions(c.Context(), c.PathValue("name"), c.query.Get("cursor"), limit))
		}),
	}, {
		method: "DELETE", path: "/v1/flows/{name}", id: "deleteFlow", summary: "Delete a flow. Its runs finish.", answers: theFlow,
		handle: func(c *call) error { return c.answer(a.Runner.DeleteFlow(c.Context(), c.PathValue("name"))) },
	}, {
		method: "POST", path: "/v1/flows/{name}/trigger/rotate", id: "rotateTrigger", summary: "Replace a flow's trigger URL.", answers: theFlow,
		handle: func(c *call) error { return c.answer(a.Runner.RotateTrigger(c.Context(), c.PathValue("name"))) },
	}, {
		method: "POST", path: "/v1/flows/{name}/runs", id: "startRun", summary: "Start a run. A repeated idempotencyKey or a dry run answers 200.",
		params: []param{dryRunParam}, request: tarry.RunRequest{}, answers: map[int]any{200: tarry.Run{}, 201: tarry.Run{}}, handle: a.startRun,
	}, {
		method: "GET", path: "/v1/flow-schema", id: "getFlowSchema", summary: "Get the JSON Schema of a flow file.",
		answers: map[int]any{200: mediaType("application/json")}, handle: func(c *call) error { return c.json(json.RawMessage(flow.Schema())) },
	}}
}

func (a *API) getFlow(c *call) (err error) {
	number := 0
	if text := c.query.Get("version"); text != "" {
		if number, err = strconv.Atoi(text); err != nil || number < 1 {
			return problem.Invalid("version", "is %s; it must be a whole number from 1", problem.Quote(text))
		}
	}
	shown, _, err := a.Runner.GetFlow(c.Context(), c.PathValue("name"), number)
	return c.answer(shown, err)
}

func (a *API) startRun(c *call) error {
	dryRun, err := c.flag("dryRun", false)
	if err != nil {
		return err
	}
	request, err := wait.DecodeRunRequest(c.body)
	if err != nil {
		return err
	}
	if dryRun {
		_, version, err := a.Runner.GetFlow(c.Context(), c.PathValue("name"), 0)
		if err != nil {
			return err
		}
		return c.answer(a.Runner.DryRun(c.Context(), version, request))
	}
	run, created, err := a.Runner.Start(c.Context(), c.PathValue("name"), request, c.Request.Header.Get("Idempotency-Key"))
	if err != nil || !created {
		return c.answer(run, err)
	}
	respond.JSON(c.ResponseWriter, http.StatusCreated, run)
	return nil
}
