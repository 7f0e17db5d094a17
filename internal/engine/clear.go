package engine

import (
	"context"
	"errors"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// Clear erases a wait, and lends its last state to use. It ends the wait first,
// so that what it reads cannot change before it is erased.
func (e *Engine) Clear(ctx context.Context, id ids.ID, force bool, use func(*Result) error) error {
	watch := e.watchers.join(id)
	defer e.watchers.leave(id, watch)

	// erase is given what reading the wait came to.
	erase := func(last *Result, err error) error {
		if damage, ok := errors.AsType[*store.DamagedError](err); ok && force {
			last, err = e.damagedResult(&wait.State{ID: id}, damage), nil
		}
		if err != nil {
			return err
		}
		watch.erased.Store(last) // for the readers that were blocked, who may now find nothing
		if err := e.Do(ctx, eraseCommand(last, force)); err != nil {
			return orNotFound(err, id)
		}
		e.specs.remove(id)
		e.watchers.wake(id)
		return use(last)
	}

	if _, err := e.Apply(ctx, id, wait.Clear{Force: force}); err != nil {
		return erase(nil, err)
	}
	last, err := e.Read(ctx, id, true)
	if err != nil {
		return erase(nil, err)
	}
	return e.WithRoom(ctx, last.Bytes, func() error { return erase(last, last.loadWhole(ctx)) })
}

func eraseCommand(last *Result, force bool) *Command {
	return &Command{Bytes: last.Bytes, Lock: lockWait(last.ID), Apply: func(tx *Tx) error {
		if _, err := tx.Apply(last.ID, wait.Clear{Force: force}); err != nil && (!force || !isDamage(err)) {
			return err
		}
		tx.Erase(last.ID)
		return nil
	}}
}
