package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Result is a wait as it was at one moment. Large payloads stay in the store
// until they are asked for.
type Result struct {
	wait.Summary
	engine *Engine
	row    *store.Row
}

func (e *Engine) result(summary wait.Summary, row *store.Row) *Result {
	return &Result{Summary: summary, engine: e, row: row}
}

func (r *Result) hasCalls() bool { return len(r.row.Calls) == r.Received() }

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

// EachCall lends the calls in the order of their parties, within the readers' memory budget.
func (r *Result) EachCall(ctx context.Context, yield func(*wait.StoredCall) error) error {
	return r.streaming(ctx, func() error { return r.eachCall(ctx, yield) })
}

// fewPagesBytes is read in one go, which spares asking for the calls' sizes first.
const fewPagesBytes = 8 * callPageBytes

func (r *Result) eachCall(ctx context.Context, yield func(*wait.StoredCall) error) error {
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
	if r.Bytes <= fewPagesBytes {
		if calls, err := r.engine.store.Calls(ctx, &r.State, 0, r.Expected); err != nil {
			return err
		} else if len(calls) == r.Received() {
			return emit(calls)
		}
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

// WithCall lends one party's answer, or nil, within the readers' memory budget.
func (r *Result) WithCall(ctx context.Context, place int, use func(*wait.StoredCall) error) error {
	if !r.Answered(place) {
		return use(nil)
	}
	return r.streaming(ctx, func() error {
		calls, err := r.engine.store.Calls(ctx, &r.State, place, place)
		switch {
		case err != nil:
			return err
		case len(calls) == 0:
			return wait.NotFound(r.ID.Text(wait.IDPrefix)) // it was erased meanwhile
		}
		return use(&calls[0])
	})
}

// SmallCalls returns the answers of these parties, by place. One of more than
// maxBytes comes without its payload.
func (r *Result) SmallCalls(ctx context.Context, places []int, maxBytes int) (map[int]store.SizedCall, error) {
	answered := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return !r.Answered(place) })
	return r.engine.store.SmallCalls(ctx, r.ID, answered, maxBytes)
}

// SmallData returns the wait's data if that costs no query.
func (r *Result) SmallData() (data []byte, tooLarge bool) {
	if leftOut(r.row.Data) {
		return nil, true
	}
	return r.row.Data, false
}

// WithData lends the wait's data, or nil, within the readers' memory budget.
func (r *Result) WithData(ctx context.Context, use func([]byte) error) error {
	return r.streaming(ctx, func() error {
		data, err := r.part(ctx, r.row.Data, store.DataPart)
		if err != nil {
			return err
		}
		return use(data)
	})
}

// loadWhole makes the result outlast its rows. Its caller holds the room for it.
func (r *Result) loadWhole(ctx context.Context) (err error) {
	whole := new(store.Row)
	if whole.Data, err = r.part(ctx, r.row.Data, store.DataPart); err != nil {
		return err
	}
	err = r.eachCall(ctx, func(call *wait.StoredCall) error {
		whole.Calls = append(whole.Calls, *call)
		return nil
	})
	r.row = whole
	return err
}
