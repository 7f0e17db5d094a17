package wait

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/links"
)

// BriefPending is how many pending parties a list or a receipt names.
const BriefPending = 100

// Summary is a wait without its payloads.
type Summary struct {
	State
	Spec *Spec
	Key  string
}

func (s *State) pending() iter.Seq[int] {
	return func(yield func(int) bool) {
		for place := range s.Expected {
			if !s.Answered(place) && !yield(place) {
				return
			}
		}
	}
}

// PendingNames returns the first parties who have not answered.
func (s *State) PendingNames(spec *Spec, limit int) []string {
	names := []string{}
	for place := range s.pending() {
		if len(names) == limit {
			break
		}
		names = append(names, spec.Parties[place])
	}
	return names
}

// Wire returns the wait as the API shows it, without calls, data or URLs.
func (s *Summary) Wire(pendingLimit int) tarry.Wait {
	w := tarry.Wait{
		ID: s.ID.Text(IDPrefix), Mode: s.Mode, Status: s.Status, Message: s.Message(),
		Expected: s.Expected, Quorum: s.Quorum, Received: s.Received(), Pending: s.PendingNames(s.Spec, pendingLimit),
		Labels: s.Spec.Labels, IdempotencyKey: s.Key,
		ParkedAt: *s.ParkedAt.Wire(), DueAt: s.DueAt.Wire(), ResumedAt: s.EndedAt.Wire(), ResumedBy: s.resumedBy(),
	}
	if s.Run != 0 {
		w.RunID = s.Run.Text(RunPrefix)
	}
	if s.Spec.Approval != nil {
		w.Title = s.Spec.Approval.Title
	}
	if s.Spec.TakesNo() {
		w.Approved = new(s.Yes.Len())
	}
	if s.Spec.Notify != nil {
		w.Notify = &tarry.Receiver{URL: s.Spec.Notify.Origin}
	}
	if s.ResumeOrigin != "" {
		w.Resume = &tarry.Receiver{URL: s.ResumeOrigin, Status: s.Resume}
	}
	if s.Status.Ended() {
		w.WaitedMs = new(max(0, w.ResumedAt.UnixMilli()-w.ParkedAt.UnixMilli()))
	}
	switch s.Status {
	case tarry.StatusCancelled:
		w.Reason = s.Note
	case tarry.StatusFailed:
		w.Error = s.Note
	}
	return w
}

func (s *State) resumedBy() string {
	switch {
	case !s.Status.Ended():
		return ""
	case s.Status == tarry.StatusCancelled:
		return "api"
	case s.Status == tarry.StatusFailed:
		return "notify"
	case s.Status == tarry.StatusTimeout, s.Mode != tarry.ModeWebhook:
		return "timer"
	default:
		return "webhook"
	}
}

// Message is the state as a sentence.
func (s *State) Message() string {
	if s.Mode != tarry.ModeWebhook {
		switch s.Status {
		case tarry.StatusWaiting:
			return "Waiting until " + s.DueAt.Wire().String() + "."
		case tarry.StatusComplete:
			return "The time has come."
		default:
			return "Cancelled before its time."
		}
	}
	progress := strconv.Itoa(s.Received()) + " of " + plural(s.Expected, "callback") + "."
	switch s.Status {
	case tarry.StatusWaiting:
		return "Waiting, with " + progress
	case tarry.StatusComplete:
		return "Completed with " + progress
	case tarry.StatusTimeout:
		return "Timed out with " + progress
	case tarry.StatusRejected:
		return fmt.Sprintf("Rejected: %d of %d said no.", s.No.Len(), s.Expected)
	case tarry.StatusCancelled:
		return "Cancelled with " + progress
	default:
		return "Failed with " + progress
	}
}

// URLs mints the wait's callback URLs.
func (s *Summary) URLs(minter *links.Minter) tarry.URLs { return s.Spec.URLs(s.ID, minter) }

// URLs mints the callback URLs of the wait that has this spec.
func (s *Spec) URLs(id ids.ID, minter *links.Minter) tarry.URLs {
	urls := tarry.URLs{CallbackURLs: make(map[string]string, len(s.Parties))}
	for place, name := range s.Parties {
		urls.CallbackURLs[name] = minter.Callback(id, place)
	}
	if len(s.Parties) == 1 {
		urls.CallbackURL = urls.CallbackURLs[s.Parties[0]]
	}
	if s.SharedURL {
		urls.SharedURL = minter.SharedCallback(id)
	}
	return urls
}

// WireReceipt returns what a caller is told of the step that its call made.
func (s *Step) WireReceipt(spec *Spec) tarry.Receipt {
	receipt := tarry.Receipt{Status: s.Receipt, Message: s.Message(), Received: s.Received(), Expected: s.Expected}
	switch s.Receipt {
	case tarry.ReceiptAccepted:
		receipt.Message = "Counted. " + receipt.Message
	case tarry.ReceiptRejected:
		receipt.Message = "Counted. It put the quorum out of reach, and the wait has ended."
	case tarry.ReceiptIgnored:
		receipt.Message = "Not counted, because it does not fit the wait's completeWhen. The URL is still good."
	case tarry.ReceiptDuplicate:
		receipt.Message = "This party has already answered, and the first answer stands."
	}
	if spec.Reveal {
		receipt.Pending = s.PendingNames(spec, BriefPending)
	}
	return receipt
}

// DryRun returns the wait that a plan would be once everyone had said yes, or
// its time had come, with their calls.
func DryRun(plan *Plan, now Instant) (Summary, []StoredCall) {
	state := Park(0, plan, now).State
	state.Status, state.EndedAt, state.Resume = tarry.StatusComplete, now, ""
	if state.Mode != tarry.ModeWebhook {
		state.EndedAt = max(now, state.DueAt)
	}
	call := Call{Query: []byte("{}"), Headers: []byte("{}")}
	call.Body.JSON = []byte("null")
	if plan.Spec.Approval != nil {
		call.Body.JSON = []byte(`{"decision":"approved"}`)
		_, _ = judgeApproval(plan.Spec.Approval, &call) // adds the defaults, if they are enough
	}
	calls, encoded := make([]StoredCall, state.Expected), call.Encode()
	for place := range calls {
		state.Yes = state.Yes.With(place)
		calls[place] = StoredCall{Place: place, At: now, JSON: encoded}
	}
	return Summary{State: state, Spec: plan.Spec, Key: plan.Key}, calls
}
