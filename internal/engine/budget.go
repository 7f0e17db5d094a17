package engine

import (
	"context"
	"time"

	"github.com/tarry/tarry/internal/body"
)

const (
	payloadBudgetBytes = 192 << 20 // held by all readers of large waits together
	pageBudgetBytes    = 32 << 20  // and by those of up to a page, whom slow readers of the large must not hold up
	unbudgetedBytes    = 64 << 10
	maxBudgetDelay     = 10 * time.Second
	callPageBytes      = 1 << 20
	streamingBytes     = callPageBytes + body.MaxJSONBytes // the most that a streaming reader holds: a page and one large payload
)

// WithRoom calls use once the readers' memory budget has room for what it will
// hold. It must not be nested: readers that each hold a part would wait for each other.
func (e *Engine) WithRoom(ctx context.Context, bytes int, use func() error) error {
	if bytes <= unbudgetedBytes {
		return use()
	}
	budget, weight := e.payloads, int64(min(bytes, payloadBudgetBytes))
	if weight <= callPageBytes {
		budget = e.pages
	}
	waiting, cancel := context.WithTimeout(ctx, maxBudgetDelay)
	defer cancel()
	if err := budget.Acquire(waiting, weight); err != nil {
		return err
	}
	defer budget.Release(weight)
	return use()
}

// streaming is WithRoom for a reader that holds one payload at a time.
func (r *Result) streaming(ctx context.Context, use func() error) error {
	if r.hasCalls() && !leftOut(r.row.Data) {
		return use() // it is in memory already
	}
	return r.engine.WithRoom(ctx, min(r.Bytes, streamingBytes), use)
}
