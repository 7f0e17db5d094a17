package courier

import (
	"context"
	"errors"

	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/flow/expr"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
)

// Vet refuses, with a 422, a wait whose deliveries this server could never make.
func (c *Courier) Vet(ctx context.Context, plan *wait.Plan) error {
	if err := c.vetMail(plan); err != nil {
		return err
	}
	if err := c.VetTarget(ctx, "notify", plan.Notify); err != nil {
		return err
	}
	return c.VetTarget(ctx, "resume", plan.Resume.Target)
}

func (c *Courier) vetMail(plan *wait.Plan) error {
	if plan.Spec.Emails != nil && c.Mailer == nil {
		return problem.Invalid("callbacks", "has an email, but the server cannot send mail; start it with --smtp and --mail-from")
	}
	return nil
}

// VetTarget is Vet for one target, which may be nil.
func (c *Courier) VetTarget(ctx context.Context, field string, target *wait.Target) error {
	if target == nil {
		return nil
	}
	return c.Guard.Check(ctx, field+".url", target.URL)
}

func (c *Courier) values() expr.Values {
	secret := func(name string) (string, bool) { return c.Secrets[name], c.Secrets[name] != "" }
	return expr.Values{Secret: secret, CallbackURL: c.Links.Callback}
}

// VetPark is Vet for a run's wait. It also keeps the placeholders with the
// wait's notify, and gives that the lane of the host it will really go to.
func (c *Courier) VetPark(ctx context.Context, park *flow.Park) error {
	plan := park.Plan
	if err := c.vetMail(plan); err != nil || plan.Notify == nil {
		return err
	}
	values := c.values()
	values.Party = wait.DefaultParty
	filled, _, err := park.Slots.Fill(plan.Notify, values)
	if err != nil {
		return err
	}
	if len(park.Slots.Slots) > 0 {
		if plan.Spec.Notify.Lane = filled.Lane(); filled.Origin() != plan.Notify.Origin() {
			plan.Spec.Notify.Origin = expr.Redacted
		}
		plan.Notify.Slots = jsonio.Marshal(&park.Slots)
		plan.Encode()
	}
	return c.VetTarget(ctx, "notify", filled)
}

// VetRequest is Vet for the request of an http step, and returns its lane. A
// step may take 15 minutes, so steps share no lane with a host's results.
func (c *Courier) VetRequest(ctx context.Context, request *flow.Request) (wait.Lane, error) {
	out, err := request.Prepare(c.values())
	if err != nil {
		return 0, err
	}
	return wait.LaneOf("step " + (&wait.Target{URL: out.URL}).Origin()), c.Guard.Check(ctx, "url", out.URL)
}

// fillNotify returns a run's notify target with its placeholders filled for one message.
func (c *Courier) fillNotify(target *wait.Target, summary *wait.Summary, message wait.Message) (*wait.Target, error) {
	if target.Slots == nil {
		return target, nil
	}
	var slots expr.Slots
	if jsonio.Unmarshal(target.Slots, &slots) != nil {
		return nil, errors.New("its placeholders are not readable")
	}
	values := c.values()
	if values.Wait, values.Place = summary.ID, max(message.Place, 0); summary.Expected > 0 {
		values.Party = summary.Spec.Parties[values.Place]
	}
	filled, _, err := slots.Fill(target, values)
	return filled, err
}
