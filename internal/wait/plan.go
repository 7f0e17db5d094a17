package wait

import (
	"bytes"
	"slices"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/when"
)

// DefaultTimeout ends a callback wait that names no timeout.
const DefaultTimeout = 30 * 24 * time.Hour

// Plan is a request for a wait that has passed every check of its own.
type Plan struct {
	Mode     tarry.Mode
	Deadline when.Deadline
	Quorum   int
	Remind   time.Duration
	Spec     *Spec
	Notify   *Target
	Resume   ResumeTarget // zero without one
	Run      ids.ID
	RunPath  string
	Details
}

// Details is what is stored once with a wait, beside its State.
type Details struct {
	Key         string
	Fingerprint []byte // of the request that first used Key
	SpecJSON    []byte
	NotifyJSON  []byte
	ResumeJSON  []byte
	Data        []byte
}

// Bytes is the size of the details.
func (d *Details) Bytes() int {
	return len(d.SpecJSON) + len(d.NotifyJSON) + len(d.ResumeJSON) + len(d.Data)
}

var webhookFields = []string{"callbacks", "quorum", "completeWhen", "rejectWhen", "timeout", "approval", "sharedUrl", "reveal", "remind"}

// Parse checks the JSON of a tarry.WaitRequest. It may reuse raw's memory.
func Parse(raw []byte, now time.Time) (*Plan, error) {
	var request tarry.WaitRequest
	fields, err := decode(raw, &request)
	if err != nil {
		return nil, err
	}
	spec := &Spec{SharedURL: request.SharedURL, Reveal: request.Reveal, Timezone: request.Timezone, Labels: request.Labels}
	plan := &Plan{Spec: spec, Details: Details{Key: request.IdempotencyKey, Data: bytes.Clone(fields["data"])}}

	deadline := tarry.Update{Timeout: request.Timeout, Duration: request.Duration, Until: request.Until, Timezone: request.Timezone}
	if plan.Mode, plan.Deadline, err = parseDeadline(deadline, now); err != nil {
		return nil, err
	}
	if plan.Mode == "" {
		plan.Mode, plan.Deadline = tarry.ModeWebhook, when.Deadline{After: DefaultTimeout}
	}
	if plan.Mode == tarry.ModeWebhook {
		err = plan.readCallbackFields(&request, fields)
	} else if i := slices.IndexFunc(webhookFields, func(name string) bool { return fields[name] != nil }); i >= 0 {
		err = mixedModes(webhookFields[i], deadlineFields[plan.Mode])
	}
	if err != nil {
		return nil, err
	}
	if err := plan.readDeliveries(&request); err != nil {
		return nil, err
	}
	if err := CheckLabels(request.Labels); err != nil {
		return nil, err
	}
	if plan.Key != "" {
		if err := CheckName("idempotencyKey", plan.Key); err != nil {
			return nil, err
		}
		plan.Fingerprint = jsonio.Fingerprint(fields[""])
	}
	plan.Encode()
	return plan, nil
}

// Encode fills in the stored form of the spec and the targets.
func (p *Plan) Encode() {
	p.SpecJSON, p.NotifyJSON, p.ResumeJSON = jsonio.Marshal(p.Spec), p.Notify.Encode(), p.Resume.JSON
}

func mixedModes(field, other string) error {
	return problem.Invalid(field, "cannot be combined with %q: a wait is for a duration, until an instant, or for callbacks; to limit a wait for callbacks, use \"timeout\"", other)
}

// parseDeadline returns an empty mode when none of the three fields is set.
func parseDeadline(u tarry.Update, now time.Time) (mode tarry.Mode, deadline when.Deadline, err error) {
	zone := time.UTC
	if u.Timezone != "" {
		if zone, err = when.ParseZone(u.Timezone); err != nil {
			return "", deadline, problem.Invalid("timezone", "%v", err)
		}
	}
	switch {
	case u.Duration != "" && u.Until != "":
		return "", deadline, mixedModes("until", "duration")
	case u.Duration != "":
		mode = tarry.ModeDuration
		deadline.After, err = when.ParseDuration(u.Duration)
	case u.Until != "":
		mode = tarry.ModeTimestamp
		deadline.At, err = when.ParseInstant(u.Until, zone)
	case u.Timeout != "":
		mode = tarry.ModeWebhook
		deadline, err = when.ParseDeadline(u.Timeout, zone)
	}
	switch {
	case u.Timeout != "" && mode != tarry.ModeWebhook:
		err = mixedModes("timeout", deadlineFields[mode])
	case err != nil:
		err = problem.Invalid(deadlineFields[mode], "%v", err)
	case deadline.At.After(now.Add(when.Max)):
		err = problem.Invalid(deadlineFields[mode], "%s is more than 10 years ahead", problem.Quote(u.Until+u.Timeout))
	}
	return mode, deadline, err
}

func (p *Plan) readCallbackFields(request *tarry.WaitRequest, fields given) (err error) {
	spec := p.Spec
	if err := spec.readParties(fields["callbacks"]); err != nil {
		return err
	}
	p.Quorum = len(spec.Parties)
	if fields["quorum"] != nil {
		if request.Quorum < 1 || request.Quorum > len(spec.Parties) {
			return problem.Invalid("quorum", "is %d; it must be from 1 to the number of callbacks, which is %d", request.Quorum, len(spec.Parties))
		}
		p.Quorum = request.Quorum
	}
	if spec.CompleteWhen, err = parseCondition("completeWhen", fields["completeWhen"]); err != nil {
		return err
	}
	if spec.RejectWhen, err = parseCondition("rejectWhen", fields["rejectWhen"]); err != nil {
		return err
	}
	if spec.Approval = request.Approval; spec.Approval == nil {
		return nil
	}
	for _, field := range []string{"completeWhen", "rejectWhen"} {
		if fields[field] != nil {
			return problem.Invalid(field, `cannot be combined with "approval", where each answer's decision is the yes or the no`)
		}
	}
	if spec.SharedURL {
		return problem.Invalid("sharedUrl", `cannot be combined with "approval": whoever holds it could answer for anyone`)
	}
	return checkApproval(spec.Approval, spec.BodyLimit())
}

func (p *Plan) readDeliveries(request *tarry.WaitRequest) (err error) {
	if request.Resume != nil {
		if p.Resume, err = parseResume(request.Resume); err != nil {
			return err
		}
	}
	if request.Notify != nil {
		if err := p.readNotify(request.Notify); err != nil {
			return err
		}
	}
	if request.Remind == "" {
		return nil
	}
	if p.Remind, err = when.ParseDuration(request.Remind); err != nil {
		return problem.Invalid("remind", "%v", err)
	}
	if p.Notify == nil && p.Spec.Emails == nil {
		return problem.Invalid("remind", `has no way to reach anyone; add "notify", or an email to a callback`)
	}
	return nil
}

// ParseUpdate checks the JSON of a tarry.Update for a wait with this spec.
func ParseUpdate(raw []byte, spec *Spec, now time.Time) (update Update, err error) {
	var request tarry.Update
	if _, err := decode(raw, &request); err != nil {
		return update, err
	}
	if request.Timezone == "" {
		request.Timezone = spec.Timezone
	}
	if update.Mode, update.Deadline, err = parseDeadline(request, now); err != nil {
		return update, err
	}
	switch {
	case request.Resume != nil:
		update.Resume, err = parseResume(request.Resume)
	case update.Mode == "":
		err = problem.Invalid("body", `changes nothing; give "timeout", "duration", "until" or "resume"`)
	}
	return update, err
}

const maxReasonBytes = 2000

// ParseCancel checks the JSON of a tarry.CancelRequest.
func ParseCancel(raw []byte) (Cancel, error) {
	var request tarry.CancelRequest
	if _, err := decode(raw, &request); err != nil {
		return Cancel{}, err
	}
	return newCancel(request.Reason)
}

// ParseCancelMatching checks the JSON of a tarry.CancelMatchingRequest.
func ParseCancelMatching(raw []byte) (labels map[string]string, cancel Cancel, err error) {
	var request tarry.CancelMatchingRequest
	if _, err := decode(raw, &request); err != nil {
		return nil, cancel, err
	}
	if len(request.Labels) == 0 {
		return nil, cancel, problem.Invalid("labels", "must have at least one pair, or everything would be cancelled")
	}
	if err := CheckLabels(request.Labels); err != nil {
		return nil, cancel, err
	}
	cancel, err = newCancel(request.Reason)
	return request.Labels, cancel, err
}

func newCancel(reason string) (Cancel, error) {
	if len(reason) > maxReasonBytes {
		return Cancel{}, problem.Invalid("reason", "has %d bytes; the most is %d", len(reason), maxReasonBytes)
	}
	return Cancel{Reason: reason}, nil
}
