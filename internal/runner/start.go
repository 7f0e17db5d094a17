package runner

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	maxDryRuns   = 2 // at once, as each may take its full time and memory
	maxStartURLs = 2 * wait.MaxParties
)

// Start begins a run of a flow's newest version, or finds the one that its key
// already began. The steps that are parked have their callback URLs.
// The fallback key serves when neither the request nor the file gives one.
func (r *Runner) Start(ctx context.Context, name string, request tarry.RunRequest, fallbackKey string) (shown *tarry.Run, created bool, err error) {
	if request.Simulate != nil || request.Step != "" {
		return nil, false, problem.Invalid("simulate", `and "step" belong to a dry run; add ?dryRun=true`)
	}
	run, parked, err := r.start(ctx, name, flow.Start{Input: request.Input, Key: request.IdempotencyKey, FallbackKey: fallbackKey, Labels: request.Labels})
	if err != nil {
		return nil, false, err
	}
	if shown, err = run.view(ctx, false); err != nil {
		return nil, false, err
	}
	return shown, parked != nil, r.addURLs(ctx, shown, parked)
}

// ErrNoSuchTrigger is the one answer to a forged or rotated trigger URL.
var ErrNoSuchTrigger = problem.New(http.StatusNotFound, "This trigger URL is not known. It may be mistyped or rotated, or its flow was deleted.")

// TriggeredFlow returns the name of the flow that has a trigger.
func (r *Runner) TriggeredFlow(ctx context.Context, trigger ids.ID) (string, error) {
	stored, err := r.Store.TriggeredFlow(ctx, trigger)
	if errors.Is(err, store.ErrNotFound) {
		return "", ErrNoSuchTrigger
	}
	if err != nil {
		return "", err
	}
	return stored.Name, nil
}

// Trigger is Start for a caller who learns only the run's id.
func (r *Runner) Trigger(ctx context.Context, name string, start flow.Start) (ids.ID, error) {
	run, _, err := r.start(ctx, name, start)
	if err != nil {
		return 0, err
	}
	return run.header.ID, nil
}

// start returns the specs of a new run's waits, and nil for a run that was there before.
func (r *Runner) start(ctx context.Context, name string, start flow.Start) (run *loaded, parked map[ids.ID]*wait.Spec, err error) {
	for range maxTries {
		var version *flow.Version
		number, guessed := r.flows.newest.Get(name)
		if guessed {
			version, err = r.version(ctx, name, number)
		} else {
			version, err = r.newestVersion(ctx, name)
		}
		if err != nil {
			return nil, nil, orNoFlow(err, name)
		}
		run, parked, err = r.startVersion(ctx, version, start)
		// A refusal may be the fault of a version that another node has replaced.
		if errors.Is(err, errStale) || guessed && problem.Is(err, http.StatusUnprocessableEntity) {
			r.flows.newest.Remove(name)
			continue
		}
		if refused, ok := errors.AsType[*flow.LabelError](err); ok && refused.Key != "" {
			run, err = r.repeated(ctx, name, refused)
		}
		return run, parked, err
	}
	return nil, nil, store.ErrContended
}

// repeated returns the run that a refused start repeats, and else the refusal.
func (r *Runner) repeated(ctx context.Context, name string, refused *flow.LabelError) (*loaded, error) {
	found, err := r.Store.FindRuns(ctx, store.RunFilter{Flow: name, Key: refused.Key}, 0, 1)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or[error](err, refused)
	}
	run, err := r.load(ctx, found[0], false)
	if problem.Is(err, http.StatusNotFound) { // it has just been purged
		return nil, refused
	}
	return run, err
}

func (r *Runner) startVersion(ctx context.Context, version *flow.Version, start flow.Start) (*loaded, map[ids.ID]*wait.Spec, error) {
	s := &source{Runner: r, ctx: ctx, run: &store.Run{Whole: true}}
	changes, err := s.stepper(version).Start(start)
	if err != nil {
		return nil, nil, err
	}
	// It is remembered first, because a worker may write a newer state as soon as
	// this one is committed. Until then, nobody knows its id.
	run := s.after(changes)
	r.remember(run.header.ID, run)
	var earlier ids.ID
	e, key := encode(changes, s.lanes), changes.Header.Key
	err = r.Engine.Do(ctx, &engine.Command{
		Bytes: e.bytes,
		Lock: func(locks *store.Locks) {
			if n := len(locks.Flows); n == 0 || locks.Flows[n-1] != version.Name {
				locks.Flows = append(locks.Flows, version.Name)
			}
			if key != "" {
				locks.RunKeys = append(locks.RunKeys, key)
			}
		},
		Apply: func(tx *engine.Tx) error {
			if tx.NewestVersion(version.Name) != version.Number {
				return errStale
			}
			if earlier = tx.RunWithKey(version.Name, key); earlier == 0 {
				e.apply(tx)
			}
			return nil
		},
	})
	if err != nil || earlier != 0 {
		r.recent.Remove(run.header.ID)
	}
	if err != nil {
		return nil, nil, err
	}
	if earlier != 0 {
		run, err := r.load(ctx, earlier, false)
		if problem.Is(err, http.StatusNotFound) { // it has just been purged, and its key is free
			err = errStale
		}
		return run, nil, err
	}
	if run.header.Status.Ended() {
		r.announceEnd(&run.header, run)
	}
	parked := make(map[ids.ID]*wait.Spec, len(changes.Park))
	for _, park := range changes.Park {
		parked[park.ID] = park.Plan.Spec
	}
	return run, parked, nil
}

func (r *Runner) addURLs(ctx context.Context, run *tarry.Run, parked map[ids.ID]*wait.Spec) (err error) {
	room := maxStartURLs
	for i := range run.Steps {
		step := &run.Steps[i]
		id, isWait := ids.Parse(wait.IDPrefix, step.WaitID)
		if !isWait || step.Status.Ended() || room <= 0 {
			continue
		}
		spec := parked[id]
		if spec == nil {
			if spec, err = r.Engine.Spec(ctx, id); problem.Is(err, http.StatusNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		step.URLs, room = spec.URLs(id, r.Links), room-len(spec.Parties)
	}
	return nil
}

// DryRun tries a flow, which need not be stored, as this server would run it.
func (r *Runner) DryRun(ctx context.Context, version *flow.Version, request tarry.RunRequest) (*tarry.Run, error) {
	select {
	case r.dryRuns <- struct{}{}:
		defer func() { <-r.dryRuns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s := &source{Runner: r, ctx: ctx}
	return flow.DryRun(ctx, version, request, flow.DryRunOptions{Now: r.Store.Now().Time(), Flows: s, Vetter: s})
}
