// Package callback serves the public URLs: receipts for programs, the approval
// page for people, and the triggers of flows. Only a POST changes anything.
package callback

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/links"
	"github.com/tarry/tarry/internal/metrics"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/respond"
	"github.com/tarry/tarry/internal/runner"
	"github.com/tarry/tarry/internal/wait"
)

const maxRevealedBytes = 1 << 20

// Handler serves the URLs that need no key.
type Handler struct {
	Engine  *engine.Engine
	Runner  *runner.Runner
	Links   *links.Minter
	Bodies  *body.Budget
	Metrics *metrics.Set
}

// visit is one request to a callback URL.
type visit struct {
	*Handler
	w http.ResponseWriter
	r *http.Request

	token string
	id    ids.ID
	place int
	spec  *wait.Spec
	typed []byte // the form that was posted, to show again if it is refused
}

// The token is the whole credential and no cookie counts, so any origin may post.
var anyOrigin = []string{"*"}

func answersPreflight(w http.ResponseWriter, r *http.Request) bool {
	if r.Header["Origin"] != nil {
		w.Header()["Access-Control-Allow-Origin"] = anyOrigin
	}
	if r.Method != http.MethodOptions {
		return false
	}
	w.Header().Set("Allow", "POST, OPTIONS")
	w.Header().Set("Access-Control-Allow-Methods", "POST")
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusNoContent)
	return true
}

func tokenOf(r *http.Request) string { return strings.TrimSuffix(r.URL.Path[len("/c/"):], "/") }

func onlyPost(w http.ResponseWriter) error {
	w.Header().Set("Allow", "POST, OPTIONS")
	return problem.New(http.StatusMethodNotAllowed, "Only a POST to this URL counts, and nothing was changed. Use POST, for example: curl -d '{\"ok\": true}' URL")
}

// readCall returns a release that is never nil.
func (h *Handler) readCall(w http.ResponseWriter, r *http.Request, token, query string, limit int) (call wait.Call, release func(), err error) {
	raw, release, err := h.Bodies.Read(w, r, limit)
	if err != nil {
		return call, release, err
	}
	call = wait.Call{Query: body.Query(query), Headers: keptHeaders(r.Header, token)}
	call.Body, err = decodeMasked(r.Header.Get("Content-Type"), raw, token)
	return call, release, err
}

// tokenMask is as long as a token, so that a binary file keeps its offsets.
const tokenMask = "redactedredactedredactedredactedredacted"

// decodeMasked takes the token out before base64 can hide it.
func decodeMasked(contentType string, raw []byte, token string) (body.Decoded, error) {
	if !bytes.Contains(raw, []byte(token)) {
		return body.Decode(contentType, raw)
	}
	decoded, err := body.Decode(contentType, bytes.ReplaceAll(raw, []byte(token), []byte(tokenMask)))
	decoded.JSON = withoutToken(decoded.JSON, tokenMask)
	return decoded, err
}

// ServeCallback serves everything under /c/.
func (h *Handler) ServeCallback(w http.ResponseWriter, r *http.Request) {
	if answersPreflight(w, r) {
		return
	}
	v := &visit{Handler: h, w: w, r: r, token: tokenOf(r)}
	err := v.identify()
	switch {
	case err != nil:
	case r.Method == http.MethodPost:
		err = v.answer()
	case v.spec.Approval != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		err = v.showPage(nil)
	default:
		err = onlyPost(w)
	}
	if err != nil {
		v.refuse(err)
	}
}

func (v *visit) identify() (err error) {
	var minted bool
	if v.id, v.place, minted = v.Links.Check(v.token); !minted {
		return wait.ErrNoSuchURL
	}
	if v.spec, err = v.Engine.Spec(v.r.Context(), v.id); err != nil {
		return err
	}
	if v.place == links.Shared && v.spec.SharedURL || v.place < len(v.spec.Parties) {
		return nil
	}
	return wait.ErrNoSuchURL
}

func (v *visit) answer() (err error) {
	query := v.r.URL.RawQuery
	if v.place == links.Shared {
		query = strings.TrimPrefix(query, links.SharedQuery+"&")
		if v.place, err = v.spec.Match(query); err != nil {
			return err
		}
	}
	call, release, err := v.readCall(v.w, v.r, v.token, query, v.spec.BodyLimit())
	defer release()
	if err != nil {
		return err
	}
	if call.Body.Form {
		v.typed = call.Body.JSON
	}
	answer := wait.Answer{Place: v.place}
	if answer.Vote, err = v.spec.Judge(&call); err != nil {
		return err
	}
	answer.Call = withoutToken(call.Encode(), v.token)
	// An answer that has arrived whole counts, even if its sender does not stay for the receipt.
	step, err := v.Engine.Apply(context.WithoutCancel(v.r.Context()), v.id, answer)
	if err != nil {
		return err
	}

	v.Metrics.Callbacks.WithLabelValues(string(step.Receipt)).Inc()
	if v.wantsPage() {
		// Relative, so it holds behind any proxy; and a reload will not post again.
		v.w.Header().Set("Location", "?answered")
		setPageHeaders(v.w.Header())
		v.w.WriteHeader(http.StatusSeeOther)
		return nil
	}
	receipt := step.WireReceipt(v.spec)
	if v.spec.Reveal && step.Receipt == tarry.ReceiptComplete {
		receipt.Calls = v.revealedCalls()
	}
	respond.JSON(v.w, http.StatusOK, &receipt)
	return nil
}

// withoutToken covers the senders that echo the URL they were given.
func withoutToken(raw []byte, token string) []byte {
	if !bytes.Contains(raw, []byte(token)) {
		return raw
	}
	return bytes.ReplaceAll(raw, []byte(token), []byte("[redacted]"))
}

var errTooMuchToReveal = errors.New("the calls are too large to reveal")

// revealedCalls returns nil rather than fail a call that has been counted.
func (v *visit) revealedCalls() []byte {
	result, err := v.Engine.Read(v.r.Context(), v.id, true)
	if err != nil {
		return nil
	}
	calls := []byte{'{'}
	err = result.EachCall(v.r.Context(), func(call *wait.StoredCall) error {
		if calls = append(call.AppendRevealed(calls, v.spec), ','); len(calls) > maxRevealedBytes {
			return errTooMuchToReveal
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return append(calls[:len(calls)-1], '}')
}

// keptHeaders writes the headers as a JSON object, without credentials.
func keptHeaders(header http.Header, token string) []byte {
	names := make([]string, 0, 16)
	for name := range header {
		names = append(names, name)
	}
	slices.Sort(names)
	out := append(make([]byte, 0, 256), '{')
	for _, name := range names {
		lower, value := strings.ToLower(name), strings.Join(header[name], ", ")
		if slices.Contains(wait.HiddenHeaders, lower) || strings.Contains(value, token) {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = jsonio.AppendString(append(jsonio.AppendString(out, lower), ':'), value)
	}
	return append(out, '}')
}

var refusalResults = map[int]string{
	http.StatusNotFound: "unknown", http.StatusConflict: "conflict", http.StatusGone: "late",
	http.StatusInternalServerError: "error", http.StatusServiceUnavailable: "error",
}

func (v *visit) refuse(err error) {
	refusal := v.Engine.Explain(err)
	if refusal.Status == http.StatusNotFound {
		refusal = wait.ErrNoSuchURL
	}
	if v.r.Method == http.MethodPost {
		result, known := refusalResults[refusal.Status]
		if !known {
			result = "invalid"
		}
		v.Metrics.Callbacks.WithLabelValues(result).Inc()
	}
	if v.wantsPage() {
		v.showRefusal(refusal)
		return
	}
	problem.Write(v.w, refusal)
}
