package engine

import (
	"context"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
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
