package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tarry/tarry"
)

const (
	// cancelGrace is how long after a signal the cancel is tried.
	cancelGrace = 10 * time.Second
	// createPatience is how long a create that may have been stored is repeated.
	createPatience = 5 * time.Minute
)

// create makes the wait or run that a command owns, and gives up soon on a
// server that was never reached. Once the thing may exist it carries on, even
// past a signal, because only the id can cancel it. So send must be idempotent.
func create[T any](ctx, cleanup context.Context, conn *connection, p *progress, noun, listFilter string,
	send func(context.Context, *tarry.Client) (*T, error),
) (*T, error) {
	created, err := send(ctx, conn.Client)
	unavailable, ok := errors.AsType[*tarry.UnavailableError](err)
	if !ok || !unavailable.MaybeApplied {
		return created, err
	}
	if ctx.Err() == nil {
		p.outage(unavailable.Err)
	}
	created, err = send(cleanup, conn.retryingFor(createPatience))
	if _, still := errors.AsType[*tarry.UnavailableError](err); still {
		return nil, advise(fmt.Errorf("no answer from %s, so the %s may or may not exist", unavailable.Origin, noun),
			"Look for it with: tarry %ss list %s", noun, listFilter)
	}
	if err == nil {
		p.outage(nil)
	}
	return created, err
}

// cancelOwn returns the wait or run as it really ended: the cancel may come too late.
func cancelOwn[T any](ctx context.Context, conn *connection, p *progress, noun, id string,
	cancel cancelByID[T], get func(*tarry.Client, context.Context, string, ...tarry.ReadOption) (*T, error),
) (*T, error) {
	p.note("Interrupted. Cancelling %s; a second signal leaves it as it is.", id)
	client := conn.retryingFor(2 * cancelGrace)
	ended, err := cancel(client, ctx, id, "tarry "+noun+" was interrupted")
	if tarry.IsStatus(err, http.StatusConflict) {
		p.note("It had already ended.")
		ended, err = get(client, ctx, id, tarry.Block(cancelGrace/2)) // a run takes a moment to close its steps
	}
	if err == nil {
		return ended, nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("the server did not answer within %v", cancelGrace)
	}
	return nil, advise(fmt.Errorf("%s may still be waiting: %w", id, err), "Cancel it with: tarry %ss cancel %s", noun, id)
}

// explainGone rewords the 404 of something that was being followed.
func explainGone(err error, id string) error {
	if tarry.IsStatus(err, http.StatusNotFound) {
		return fmt.Errorf("%s is gone: it was cleared, or the server now has another store", id)
	}
	return err
}
