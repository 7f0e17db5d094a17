package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/tarry/tarry/internal/store"
)

const (
	maxQueued     = 8192
	maxQueueDelay = 2 * time.Second
	maxBatchJobs  = 512
	maxBatchBytes = 4 << 20
	maxTries      = 4 // of one job that keeps losing to other nodes
)

// job is the part of a command or a read that its batcher needs.
type job struct {
	ctx  context.Context
	done chan error
}

func (j *job) header() *job { return j }

type batchable interface {
	header() *job
	size() int
}

// batcher does whatever is queued in one go. It never waits for a batch to
// fill, so a lone job is not delayed, and batches grow only under load.
type batcher[J batchable] struct {
	do                func([]J) error
	queue             chan J
	stopping, stopped chan struct{}
}

func newBatcher[J batchable](do func([]J) error) *batcher[J] {
	b := &batcher[J]{do: do, queue: make(chan J, maxQueued), stopping: make(chan struct{}), stopped: make(chan struct{})}
	go b.run()
	return b
}

func (b *batcher[J]) stop() {
	close(b.stopping)
	<-b.stopped
}

// submit returns the error of the job's batch. The job keeps its own result.
func (b *batcher[J]) submit(ctx context.Context, j J) error {
	b.enqueue(ctx, j)
	return b.await(j)
}

// submitAll lets the jobs share batches, and returns each one's error.
func (b *batcher[J]) submitAll(ctx context.Context, jobs []J) []error {
	for _, j := range jobs {
		b.enqueue(ctx, j)
	}
	errs := make([]error, len(jobs))
	for i, j := range jobs {
		errs[i] = b.await(j)
	}
	return errs
}

func (b *batcher[J]) enqueue(ctx context.Context, j J) {
	*j.header() = job{ctx, make(chan error, 1)}
	select {
	case b.queue <- j:
		return
	default:
	}
	select {
	case b.queue <- j:
	case <-time.After(maxQueueDelay):
		j.header().done <- errBusy
	case <-ctx.Done():
		j.header().done <- ctx.Err()
	}
}

func (b *batcher[J]) await(j J) error {
	select {
	case err := <-j.header().done:
		return err
	case <-b.stopped:
	}
	select {
	case err := <-j.header().done:
		return err
	default:
		return errStopping
	}
}

func (b *batcher[J]) run() {
	defer close(b.stopped)
	batch := make([]J, 0, maxBatchJobs)
	for {
		select {
		case first := <-b.queue:
			// Go runs a woken goroutine next, ahead of handlers that are about to
			// queue too. Letting them go first costs nothing when there are none.
			runtime.Gosched()
			batch = b.gather(batch[:0], first)
			b.finish(batch, 1)
			clear(batch)
		case <-b.stopping:
			return
		}
	}
}

func (b *batcher[J]) gather(batch []J, next J) []J {
	for bytes := 0; ; {
		if err := next.header().ctx.Err(); err != nil {
			next.header().done <- err // its caller has gone
		} else {
			batch, bytes = append(batch, next), bytes+next.size()
		}
		if len(batch) == maxBatchJobs || bytes >= maxBatchBytes {
			return batch
		}
		select {
		case next = <-b.queue:
		default:
			return batch
		}
	}
}

// finish splits a batch that was rolled back, so that one failure fails one job.
func (b *batcher[J]) finish(batch []J, try int) {
	if len(batch) == 0 {
		return
	}
	switch err := b.attempt(batch); {
	case err != nil && !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrHeld) && len(batch) > 1:
		for i, j := range batch {
			if gone := j.header().ctx.Err(); gone != nil {
				j.header().done <- gone
			} else {
				b.finish(batch[i:i+1], 1)
			}
		}
	case errors.Is(err, store.ErrContended) && try < maxTries:
		b.finish(batch, try+1)
	default:
		for _, j := range batch {
			j.header().done <- err
		}
	}
}

// attempt keeps one bad record from taking the server down.
func (b *batcher[J]) attempt(batch []J) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return b.do(batch)
}
