package engine

import (
	"context"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Briefs returns these waits in order, without payloads. It passes over any
// that is gone or unreadable, so that one bad row hides no other.
func (e *Engine) Briefs(ctx context.Context, list []ids.ID) (waits []tarry.Wait, err error) {
	if len(list) == 0 {
		return nil, nil
	}
	rows, err := e.store.Rows(ctx, list, nil)
	for _, id := range list {
		if result, err := e.resultOf(ctx, rows[id]); err == nil {
			waits = append(waits, result.Wire(wait.BriefPending))
		}
	}
	return waits, err
}

// Unreached names, for each of these waits that goes on, the parties whose notification was given up.
func (e *Engine) Unreached(ctx context.Context, list []ids.ID) (map[ids.ID][]string, error) {
	list, err := e.store.UnreachedAmong(ctx, list)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	names := map[ids.ID][]string{}
	rows, err := e.store.Rows(ctx, list, nil)
	for _, id := range list {
		if result, err := e.resultOf(ctx, rows[id]); err == nil {
			for place, name := range result.Spec.Parties {
				if result.Unreached.Has(place) {
					names[id] = append(names[id], name)
				}
			}
		}
	}
	return names, err
}

// LastAttempt returns how the latest try at one of the wait's deliveries went, or nil.
func (r *Result) LastAttempt(ctx context.Context, delivery ids.ID) (*tarry.Attempt, error) {
	records, err := r.engine.store.LatestRecord(ctx, r.ID, delivery)
	for _, event := range wait.History(&r.Summary, nil, records).Items {
		if event.Delivery != nil {
			return event.Delivery, err
		}
	}
	return nil, err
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
	release, err := r.reserve(ctx, streamingBytes)
	if err != nil {
		return err
	}
	defer release()
	data, err := r.part(ctx, r.row.Data, store.DataPart)
	if err != nil {
		return err
	}
	return use(data)
}

// WithCall lends one party's answer, or nil, within the readers' memory budget.
func (r *Result) WithCall(ctx context.Context, place int, use func(*wait.StoredCall) error) error {
	release, err := r.reserve(ctx, streamingBytes)
	if err != nil {
		return err
	}
	defer release()
	call, err := r.Call(ctx, place)
	if err != nil {
		return err
	}
	return use(call)
}

// SmallCalls returns the answers of these parties, by place. One of more than
// maxBytes comes without its payload.
func (r *Result) SmallCalls(ctx context.Context, places []int, maxBytes int) (map[int]store.SizedCall, error) {
	answered := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return !r.Answered(place) })
	return r.engine.store.SmallCalls(ctx, r.ID, answered, maxBytes)
}
