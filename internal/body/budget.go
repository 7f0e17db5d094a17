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

// Budget bounds the bytes in flight across all requests.
//
// Each size of body has a pool of its own, so large uploads cannot hold up small
// callbacks. A body of unknown length moves up as it grows. It waits only for a
// pool above the one it holds, so growing bodies cannot deadlock.
type Budget struct {
	pools    [4]pool
	patience time.Duration // how long a request waits for room
	pace     pace

	releaseTiny func() // made once, so that the common request allocates only its bytes
}

type pool struct {
	largestBody int
	room        *semaphore.Weighted
}

// NewBudget makes the budget that all of a server's requests share.
func NewBudget() *Budget {
	b := &Budget{
		pools: [...]pool{
			{tinyBytes, semaphore.NewWeighted(32 << 20)},
			{smallBytes, semaphore.NewWeighted(64 << 20)},
			{mediumBytes, semaphore.NewWeighted(32 << 20)},
			{MaxBytes, semaphore.NewWeighted(96 << 20)},
		},
		patience: 5 * time.Second,
		pace:     pace{silence: 30 * time.Second, bytesPerSecond: 4 << 10},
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
	pool  *pool
	bytes int
}

// claim takes room for size bytes. A tiny body pays a flat rate, which also
// bounds how many there are.
func (b *Budget) claim(ctx context.Context, size int) (claim, error) {
	c := claim{b.poolFor(size), max(size, tinyBytes)}
	if c.pool.room.TryAcquire(int64(c.bytes)) {
		return c, nil
	}
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	if c.pool.room.Acquire(ctx, int64(c.bytes)) != nil {
		return claim{}, problem.New(http.StatusServiceUnavailable, "The server is receiving too many bodies of this size. Try again shortly.")
	}
	return c, nil
}

// shrunkTo gives back the room that a finished body does not use.
func (c claim) shrunkTo(size int) claim {
	kept := claim{c.pool, min(c.bytes, max(size, tinyBytes))}
	claim{c.pool, c.bytes - kept.bytes}.release()
	return kept
}

func (c claim) release() {
	if c.bytes > 0 {
		c.pool.room.Release(int64(c.bytes))
	}
}

func (b *Budget) releaser(c claim) func() {
	if c.pool == &b.pools[0] {
		return b.releaseTiny
	}
	return c.release
}
