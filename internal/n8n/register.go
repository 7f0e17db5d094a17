package n8n

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

const (
	// An execution's wait is found by its idempotency key, which the store keeps unique.
	keyPrefix = "multi-webhook-wait/"

	executionLabel = "n8n.execution"
	originLabel    = "n8n.origin"

	maxExecutionIDBytes = 200
)

func checkExecutionID(id string) error {
	if len(id) > maxExecutionIDBytes {
		return problem.Invalid("executionId", "is longer than %d bytes", maxExecutionIDBytes)
	}
	return wait.CheckName("executionId", id)
}

func (p *Protocol) register(c *call) error {
	plan, err := p.plan(c.body)
	if err != nil {
		return err
	}
	executionID := plan.Spec.Labels[executionLabel]
	switch err := p.replace(c.Context(), plan); {
	case problem.Is(err, http.StatusConflict):
		return problem.New(http.StatusConflict, "The execution %s is registered with a resumeUrl of another origin, so that id is another n8n's. Give each n8n its own Tarry, or clean that execution up first.", problem.Quote(executionID))
	case err != nil:
		return err
	}
	return c.succeed("The wait is registered.", executionID)
}

// replace needs no loop. If the key is taken again after the erasure, a
// concurrent register took it, and counts as having replaced this one.
func (p *Protocol) replace(ctx context.Context, plan *wait.Plan) error {
	earlier, created, err := p.Engine.Create(ctx, plan)
	if err != nil || created {
		return err
	}
	if err := p.erase(ctx, earlier.ID); err != nil {
		return err
	}
	_, _, err = p.Engine.Create(ctx, plan)
	return err
}

func (p *Protocol) cleanup(c *call) error {
	id, err := p.find(c)
	if err == nil {
		err = p.erase(c.Context(), id)
	}
	if err != nil && !problem.Is(err, http.StatusNotFound) {
		return err
	}
	return c.succeed("Nothing is kept for this execution now.", "")
}

func (p *Protocol) erase(ctx context.Context, id ids.ID) error {
	err := p.Engine.Clear(ctx, id, true, func(*engine.Result) error { return nil })
	if problem.Is(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// plan turns a register into a request for a wait, and lets the usual rules check it.
func (p *Protocol) plan(request []byte) (*wait.Plan, error) {
	executionID, err := text(request, "executionId", "executionId")
	if err != nil {
		return nil, err
	}
	if err := checkExecutionID(executionID); err != nil {
		return nil, err
	}
	origin, err := resumeOrigin(request)
	if err != nil {
		return nil, err
	}
	keys, err := matchKeys(jsonio.Child(request, "expectedCalls"))
	if err != nil {
		return nil, err
	}
	plan, err := wait.Parse(jsonio.Marshal(map[string]any{
		"callbacks": keys, "timeout": "never", "idempotencyKey": keyPrefix + executionID,
		"labels": map[string]string{executionLabel: executionID, originLabel: origin},
	}), p.Engine.Now().Time())
	if refusal, ok := errors.AsType[*tarry.Problem](err); ok {
		return nil, problem.New(refusal.Status, "%s", protocolFields.Replace(refusal.Detail))
	} else if err != nil {
		return nil, err
	}
	// The engine then finds the earlier wait for the same n8n, and refuses another n8n.
	fingerprint := sha256.Sum256([]byte(origin))
	plan.Fingerprint = fingerprint[:]
	return plan, nil
}

var protocolFields = strings.NewReplacer("callbacks[", "expectedCalls[", "callbacks: ", "expectedCalls: ", "labels."+originLabel, "resumeUrl")

// resumeOrigin is all that is kept of the resumeUrl, whose signature is a secret.
func resumeOrigin(request []byte) (string, error) {
	raw := jsonio.Child(request, "resumeUrl")
	address, _ := jsonio.String(raw)
	if raw != nil && raw[0] != '"' {
		return "", problem.Invalid("resumeUrl", "must be a string")
	}
	parsed, err := wait.ParseURL("resumeUrl", address)
	if err != nil {
		return "", err
	}
	if port := parsed.Port(); port == "" || port == defaultPorts[parsed.Scheme] {
		parsed.Host = strings.TrimSuffix(parsed.Host, ":"+port)
	}
	return (&wait.Target{URL: parsed.String()}).Origin(), nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func matchKeys(expectedCalls []byte) (keys []string, err error) {
	for expected := range jsonio.Elements(expectedCalls) {
		key, err := text(expected, "matchKey", fmt.Sprintf("expectedCalls[%d].matchKey", len(keys)))
		if err != nil {
			return nil, err
		}
		if keys = append(keys, key); len(keys) > wait.MaxParties {
			break
		}
	}
	if len(keys) == 0 {
		return nil, problem.Invalid("expectedCalls", `must be a list of at least one {"matchKey"}`)
	}
	return keys, nil
}
