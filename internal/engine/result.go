package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/body"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	payloadBudgetBytes = 192 << 20 // held by all readers of large waits together
	pageBudgetBytes    = 32 << 20  // and by those of up to a page, whom slow readers of the large must not hold up
	maxBudgetDelay     = 10 * time.Second
	callPageBytes      = 1 << 20
	streamingBytes     = callPageBytes + body.MaxJSONBytes // the most that a streaming reader holds: a page and one large payload
)

// Result is a wait as it was at one moment. Large payloads stay in the store
// until they are asked for.
type Result struct {
	wait.Summary
	engine *Engine
	row    *store.Row
}

func (e *Engine) result(summary wait.Summary, row *store.Row) *Result {
	return &Result{summary, e, row}
}

func (r *Result) hasCalls() bool { return len(r.row.Calls) == r.Received() }

func (r *Result) inMemory() bool { return r.hasCalls() && !leftOut(r.row.Data) }

func (r *Result) reserve(ctx context.Context, bytes int) (release func(), err error) {
	if r.inMemory() {
		return func() {}, nil
	}
	budget, weight := r.engine.payloads, int64(min(r.Bytes, bytes))
	if weight <= callPageBytes {
		budget = r.engine.pages
	}
	ctx, cancel := context.WithTimeout(ctx, maxBudgetDelay)
	defer cancel()
	if err := budget.Acquire(ctx, weight); err != nil {
		return func() {}, err
	}
	return func() { budget.Release(weight) }, nil
}

func (r *Result) part(ctx context.Context, raw []byte, part store.Part) ([]byte, error) {
	if !leftOut(raw) {
		return raw, nil
	}
	raw, err := r.engine.store.Part(ctx, r.ID, part)
	return raw, orNotFound(err, r.ID)
}

// MessageBytes is about the most that sending a message holds in memory.
func (r *Result) MessageBytes(message wait.Message) int {
	const bytesPerLink = 256
	switch {
	case message.Channel == wait.ByResume, leftOut(r.row.Notify):
		return r.Bytes
	case message.Place == wait.Everyone:
		return r.Expected * bytesPerLink
	case r.Spec.Approval != nil:
		return len(r.Spec.Approval.Text)
	}
	return 0
}

// Target returns the receiver of a channel's deliveries.
func (r *Result) Target(ctx context.Context, channel wait.Channel) (*wait.Target, error) {
	raw, part := r.row.Notify, store.NotifyPart
	if channel == wait.ByResume {
		raw, part = r.row.Resume, store.ResumePart
	}
	fetched, err := r.part(ctx, raw, part)
	if err != nil {
		return nil, err
	}
	target, err := wait.DecodeTarget(fetched)
	switch {
	case err != nil:
		return nil, &store.DamagedError{ID: r.ID, Cause: err}
	case leftOut(raw) && channel == wait.ByResume && wait.TargetDigest(fetched) != r.ResumeDigest:
		return nil, store.ErrContended // it was replaced between the two queries
	}
	return target, nil
}

// EachCall yields the calls in the order of their parties, a page in memory at a time.
func (r *Result) EachCall(ctx context.Context, yield func(*wait.StoredCall) error) error {
	emit := func(calls []wait.StoredCall) error {
		for i := range calls {
			if !calls[i].Intact() {
				return &store.DamagedError{ID: r.ID, Cause: errors.New("one of its calls is not readable")}
			}
			if err := yield(&calls[i]); err != nil {
				return err
			}
		}
		return nil
	}
	if r.hasCalls() {
		return emit(r.row.Calls)
	}
	heads, sizes, err := r.engine.store.CallHeads(ctx, &r.State)
	for first, last := 0, 0; err == nil && first < len(heads); first = last {
		for bytes := 0; last < len(heads) && bytes < callPageBytes; last++ {
			bytes += sizes[last]
		}
		var page []wait.StoredCall
		if page, err = r.engine.store.Calls(ctx, &r.State, heads[first].Place, heads[last-1].Place); err != nil {
			break
		}
		if err = store.ErrNotFound; len(page) == last-first { // or it was erased meanwhile
			err = emit(page)
		}
	}
	return orNotFound(err, r.ID)
}

// Call returns one party's answer, and nil if there is none.
func (r *Result) Call(ctx context.Context, place int) (*wait.StoredCall, error) {
	if !r.Answered(place) {
		return nil, nil
	}
	calls, err := r.engine.store.Calls(ctx, &r.State, place, place)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	return &calls[0], nil
}

// loadWhole makes the result outlast its rows.
func (r *Result) loadWhole(ctx context.Context) (release func(), err error) {
	if release, err = r.reserve(ctx, payloadBudgetBytes); err != nil {
		return release, err
	}
	whole := new(store.Row)
	if whole.Data, err = r.part(ctx, r.row.Data, store.DataPart); err != nil {
		return release, err
	}
	err = r.EachCall(ctx, func(call *wait.StoredCall) error {
		whole.Calls = append(whole.Calls, *call)
		return nil
	})
	r.row = whole
	return release, err
}

// WriteJSON writes head, which comes from Wire, with the calls and the data
// added. The payloads are copied as they were stored, never decoded.
func (r *Result) WriteJSON(ctx context.Context, w io.Writer, head *tarry.Wait) error {
	release, err := r.reserve(ctx, streamingBytes)
	if err != nil {
		return err
	}
	defer release()

	out := jsonio.Append(make([]byte, 0, 1024+min(r.Bytes, callPageBytes)), head)
	out = append(out[:len(out)-1], `,"calls":{`...)
	separator := ""
	err = r.EachCall(ctx, func(call *wait.StoredCall) (err error) {
		out, err = spill(w, call.AppendName(append(out, separator...), r.Spec), call.Opened())
		out, separator = call.AppendClose(out), ","
		return err
	})
	if err != nil {
		return err
	}
	data, err := r.part(ctx, r.row.Data, store.DataPart)
	if err != nil {
		return err
	}
	if out = append(out, '}'); data != nil {
		if out, err = spill(w, append(out, `,"data":`...), data); err != nil {
			return err
		}
	}
	_, err = w.Write(append(out, '}'))
	return err
}

// spill appends a payload while that fits a page, and else writes both, so that a large one is never copied.
func spill(w io.Writer, out, payload []byte) ([]byte, error) {
	if len(out)+len(payload) < callPageBytes {
		return append(out, payload...), nil
	}
	_, err := w.Write(out)
	if err == nil {
		_, err = w.Write(payload)
	}
	return out[:0], err
}
