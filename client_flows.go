package tarry

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

const flowsPath = "/v1/flows"

func flowPath(name string) string { return flowsPath + "/" + segment(name) }

func flowRequest(method, name, action string) request {
	return request{method: method, path: flowPath(name) + action, query: url.Values{}}
}

// PutFlow checks a YAML or JSON file, and stores it as a new version if it has
// changed. Its faults are a [*Problem] whose Errors have lines and columns.
func (c *Client) PutFlow(ctx context.Context, name string, source []byte) (*Flow, error) {
	r := flowRequest(http.MethodPut, name, "")
	r.body, r.header = source, map[string]string{"Content-Type": "application/yaml"}
	return call[Flow](ctx, c, r)
}

// GetFlow reads a flow's newest version, with its file and its trigger URL.
func (c *Client) GetFlow(ctx context.Context, name string) (*Flow, error) {
	return call[Flow](ctx, c, flowRequest(http.MethodGet, name, ""))
}

// GetFlowVersion reads one version of a flow.
func (c *Client) GetFlowVersion(ctx context.Context, name string, version int) (*Flow, error) {
	r := flowRequest(http.MethodGet, name, "")
	r.query.Set("version", strconv.Itoa(version))
	return call[Flow](ctx, c, r)
}

// ListFlows returns one page of flows, by name.
func (c *Client) ListFlows(ctx context.Context, paging Paging) (*FlowPage, error) {
	return call[FlowPage](ctx, c, listRequest(flowsPath, paging, nil, nil))
}

// AllFlows yields the flows of every page, as AllWaits does.
func (c *Client) AllFlows(ctx context.Context) iter.Seq2[*Flow, error] {
	return allPages[Flow](ctx, c, listRequest(flowsPath, Paging{}, nil, nil))
}

// ListFlowVersions returns one page of a flow's versions, newest first.
func (c *Client) ListFlowVersions(ctx context.Context, name string, paging Paging) (*FlowPage, error) {
	return call[FlowPage](ctx, c, listRequest(flowPath(name)+"/versions", paging, nil, nil))
}

// DeleteFlow deletes a flow and returns its last state. Its runs finish. If a
// retry finds the flow gone, the error is [ErrStateLost].
func (c *Client) DeleteFlow(ctx context.Context, name string) (*Flow, error) {
	r := flowRequest(http.MethodDelete, name, "")
	r.ifRepeated = stateLostIfGone
	return call[Flow](ctx, c, r)
}

// RotateTrigger gives a flow a new TriggerURL. The old one stops working.
func (c *Client) RotateTrigger(ctx context.Context, name string) (*Flow, error) {
	return call[Flow](ctx, c, flowRequest(http.MethodPost, name, "/trigger/rotate"))
}

// FlowSchema returns the JSON Schema of a flow file.
func (c *Client) FlowSchema(ctx context.Context) (json.RawMessage, error) {
	schema, err := call[json.RawMessage](ctx, c, request{method: http.MethodGet, path: "/v1/flow-schema"})
	if err != nil {
		return nil, err
	}
	return *schema, nil
}
