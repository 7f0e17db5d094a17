package callback

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/runner"
)

// ServeTrigger serves everything under /t/: the URLs that start runs.
func (h *Handler) ServeTrigger(w http.ResponseWriter, r *http.Request) {
	if answersPreflight(w, r) {
		return
	}
	if err := h.trigger(w, r); err != nil {
		problem.Write(w, h.Engine.Explain(err))
	}
}

func (h *Handler) trigger(w http.ResponseWriter, r *http.Request) error {
	token := tokenOf(r)
	id, place, minted := h.Links.Check(token)
	if !minted || place != links.Trigger {
		return runner.ErrNoSuchTrigger
	}
	name, err := h.Runner.TriggeredFlow(r.Context(), id)
	if err != nil {
		return err
	}
	if r.Method != http.MethodPost {
		return onlyPost(w)
	}
	call, release, err := h.readCall(w, r, token, r.URL.RawQuery, body.MaxBytes)
	defer release()
	if err != nil {
		return err
	}
	start := flow.Start{
		Input: withoutToken(call.Body.JSON, token), Metadata: fmt.Appendf(nil, `{"query":%s,"headers":%s`, withoutToken(call.Query, token), call.Headers),
		FallbackKey: strings.TrimSpace(cmp.Or(r.Header.Get("Idempotency-Key"), r.Header.Get("Webhook-Id"))),
	}
	if call.Body.Base64 {
		start.Metadata = append(start.Metadata, `,"bodyEncoding":"base64"`...)
	}
	start.Metadata = append(start.Metadata, '}')
	run, err := h.Runner.Trigger(context.WithoutCancel(r.Context()), name, start)
	if err == nil {
		respond.JSON(w, http.StatusAccepted, tarry.Triggered{ID: run.Text(flow.IDPrefix)})
	}
	return err
}
