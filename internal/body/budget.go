// Package body reads request bodies within limits of size, time and memory, and
// turns any body into JSON without losing what was sent.
package body

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarry/tarry/internal/problem"
)

// MaxBytes is the most that any body may hold, after decompression.
const MaxBytes = 16 << 20

const (
	tinyBytes   = 4 << 10
	smallBytes  = 64 << 10
	mediumBytes = 1 << 20
)

// Budget bounds the memory of all requests' bodies.
//
// Each size of body has a pool of its own, so large uploads cannot hold up small
// callbacks. A body moves up as it proves to be large. It waits only for a pool
// above the one it holds, so growing bodies cannot deadlock.
type Budget struct {
	pools    [4]pool
	patience time.Duration // how long a request waits for room
	pace     pace          // of every sender
	rush     pace          // of a sender whose room others are waiting for

	releaseTiny func() // made once, so that the common request allocates only its bytes
}

type pool struct {
	largestBody int
	room        *semaphore.Weighted // for the bytes as they come
	work        *semaphore.Weighted // for the copies that decoding and storing make
	readers     readers
}

// NewBudget makes the budget that all of a server's requests share.
func NewBudget() *Budget {
	b := &Budget{
		pools: [...]pool{
			{largestBody: tinyBytes, room: semaphore.NewWeighted(32 << 20)},
			{largestBody: smallBytes, room: semaphore.NewWeighted(64 << 20), work: semaphore.NewWeighted(32 << 20)},
			{largestBody: mediumBytes, room: semaphore.NewWeighted(32 << 20), work: semaphore.NewWeighted(32 << 20)},
			{largestBody: MaxBytes, room: semaphore.NewWeighted(96 << 20), work: semaphore.NewWeighted(copies * MaxJSONBytes)},
		},
		patience: 5 * time.Second,
		pace:     pace{silence: 30 * time.Second, bytesPerSecond: 4 << 10},
		rush:     pace{silence: 2 * time.Second, bytesPerSecond: 256 << 10},
	}
	b.releaseTiny = func() { b.pools[0].room.Release(tinyBytes) }
	return b
}

func (b *Budget) poolFor(size int) *pool {
	i := 0
	for b.pools[i].largestBody < size {
		i++
	}
	return &b.pools[i]
}

// A claim is the room that one body holds. The zero claim holds none.
type claim struct {
	pool        *pool
	bytes, work int
}

var errCrowded = problem.New(http.StatusServiceUnavailable, "The server is receiving too many bodies of this size. Try again shortly.")

// claim takes room for size bytes, if need be from senders that are not using
// theirs. A tiny body pays a flat rate, which also bounds how many there are.
func (b *Budget) claim(ctx context.Context, size int) (claim, error) {
	p, bytes := b.poolFor(size), max(size, tinyBytes)
	if !p.room.TryAcquire(int64(bytes)) {
		defer p.readers.hurry()()
		if err := acquire(ctx, p.room, bytes, b.patience); err != nil {
			return claim{}, err
		}
	}
	return claim{pool: p, bytes: bytes}, nil
}

// claimWork adds room for the copies of a body that has come whole. No slow
// sender holds that room, and a refusal would waste the upload, so it waits longer.
func (b *Budget) claimWork(ctx context.Context, held claim, raw []byte) (claim, error) {
	if len(raw) <= tinyBytes {
		return held, nil
	}
	work := copies * decodedSize(raw)
	if !held.pool.work.TryAcquire(int64(work)) {
		// An answer that has come whole counts, even if its sender has gone.
		if err := acquire(context.WithoutCancel(ctx), held.pool.work, work, 4*b.patience); err != nil {
			return held, err
		}
	}
	held.work = work
	return held, nil
}

func acquire(ctx context.Context, room *semaphore.Weighted, bytes int, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if room.Acquire(ctx, int64(bytes)) != nil {
		return errCrowded
	}
	return nil
}

// shrunkTo gives back the room that a finished body does not use.
func (c claim) shrunkTo(size int) claim {
	kept := claim{pool: c.pool, bytes: min(c.bytes, max(size, tinyBytes))}
	claim{pool: c.pool, bytes: c.bytes - kept.bytes}.release()
	return kept
}

func (c claim) release() {
	if c.work > 0 {
		c.pool.work.Release(int64(c.work))
	}
	if c.bytes > 0 {
		c.pool.room.Release(int64(c.bytes))
	}
}

func (b *Budget) releaser(c claim) func() {
	switch c.pool {
	case nil:
		return func() {}
	case &b.pools[0]:
		return b.releaseTiny
	}
	return c.release
}
