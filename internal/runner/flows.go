package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/store"
)

const (
	smallFlowBytes = 16 << 10
	smallFlowsKept = 512
	largeFlowsKept = 16
)

// flowCache keeps parsed versions, which never change.
type flowCache struct {
	small, large *lru.Cache[versionKey, *flow.Version]
	// newest is only a guess. The commit that starts a run checks it.
	newest  *lru.Cache[string, int]
	parsing singleflight.Group
}

type versionKey struct {
	name   string
	number int
}

func newFlowCache() *flowCache {
	c := new(flowCache)
	c.small, _ = lru.New[versionKey, *flow.Version](smallFlowsKept)
	c.large, _ = lru.New[versionKey, *flow.Version](largeFlowsKept)
	c.newest, _ = lru.New[string, int](smallFlowsKept)
	return c
}

func (r *Runner) version(ctx context.Context, name string, number int) (*flow.Version, error) {
	key := versionKey{name, number}
	for _, cache := range []*lru.Cache[versionKey, *flow.Version]{r.flows.small, r.flows.large} {
		if version, ok := cache.Get(key); ok {
			return version, nil
		}
	}
	parsed, err, _ := r.flows.parsing.Do(fmt.Sprint(key), func() (any, error) {
		stored, err := r.Store.FlowVersion(ctx, name, number)
		if err != nil {
			return nil, fmt.Errorf("read version %d of the flow %s: %w", number, name, err)
		}
		version := &flow.Version{Name: name, Number: number}
		if version.Flow, err = flow.Parse(stored.Source); err != nil {
			return nil, fmt.Errorf("the stored version %d of the flow %s is not valid: %s", number, name, err.Error()) // no caller's fault
		}
		if len(stored.Source) > smallFlowBytes {
			r.flows.large.Add(key, version)
		} else {
			r.flows.small.Add(key, version)
		}
		return version, nil
	})
	version, _ := parsed.(*flow.Version)
	return version, err
}

func (r *Runner) newestVersion(ctx context.Context, name string) (*flow.Version, error) {
	if flow.CheckName("", name) != nil {
		return nil, store.ErrNotFound
	}
	stored, err := r.Store.NewestFlow(ctx, name)
	if err != nil {
		r.flows.newest.Remove(name)
		return nil, err
	}
	r.flows.newest.Add(name, stored.Version)
	return r.version(ctx, name, stored.Version)
}

func orNoFlow(err error, name string) error {
	if errors.Is(err, store.ErrNotFound) {
		return problem.New(http.StatusNotFound, "There is no such flow or version of %s. Store one with: tarry flows apply FILE", problem.Quote(name))
	}
	return err
}

// wire shows the trigger URL only beside the source, never in a list.
func (r *Runner) wire(stored *store.Flow) tarry.Flow {
	shown := tarry.Flow{Name: stored.Name, Version: stored.Version, Description: stored.Description, UpdatedAt: *stored.StoredAt.Wire(), Source: string(stored.Source)}
	if stored.Trigger != 0 {
		if shown.Trigger = "webhook"; stored.Source != nil {
			shown.TriggerURL = r.Links.TriggerURL(stored.Trigger)
		}
	}
	return shown
}

func (r *Runner) edit(ctx context.Context, name string, edit func(*store.Flow) (*store.Flow, error)) (shown tarry.Flow, err error) {
	stored, err := r.Store.EditFlow(ctx, name, edit)
	if r.flows.newest.Remove(name); stored != nil {
		shown = r.wire(stored)
	}
	return shown, orNoFlow(err, name)
}

// CheckFlow checks a file that is to be stored under a name.
func CheckFlow(name string, source []byte) (*flow.Flow, error) {
	if err := flow.CheckName("name", name); err != nil {
		return nil, err
	}
	parsed, err := flow.Parse(source)
	if err == nil && cmp.Or(parsed.Name, name) != name {
		return nil, problem.Invalid("name", "the file is named %s, so it cannot be stored as %s; change one of the two", problem.Quote(parsed.Name), problem.Quote(name))
	}
	return parsed, err
}

// PutFlow checks a file, and stores it as a new version if it has changed.
func (r *Runner) PutFlow(ctx context.Context, name string, source []byte) (tarry.Flow, error) {
	parsed, err := CheckFlow(name, source)
	if err != nil {
		return tarry.Flow{}, err
	}
	return r.edit(ctx, name, func(current *store.Flow) (*store.Flow, error) {
		next := &store.Flow{Name: name, Description: parsed.Description, Source: source}
		if parsed.Webhook {
			if next.Trigger = r.Store.NewID(r.Store.Now()); current != nil && current.Trigger != 0 {
				next.Trigger = current.Trigger
			}
		}
		return next, nil
	})
}

func (r *Runner) editExisting(ctx context.Context, name string, edit func(store.Flow) (*store.Flow, error)) (tarry.Flow, error) {
	if flow.CheckName("", name) != nil {
		return tarry.Flow{}, orNoFlow(store.ErrNotFound, name)
	}
	return r.edit(ctx, name, func(current *store.Flow) (*store.Flow, error) {
		if current == nil {
			return nil, store.ErrNotFound
		}
		return edit(*current)
	})
}

// RotateTrigger gives a flow a new trigger URL. The old one stops working.
func (r *Runner) RotateTrigger(ctx context.Context, name string) (tarry.Flow, error) {
	return r.editExisting(ctx, name, func(current store.Flow) (*store.Flow, error) {
		if current.Trigger == 0 {
			return nil, problem.New(http.StatusConflict, `The flow has no trigger URL. Add "trigger: webhook" to its file.`)
		}
		current.Trigger = r.Store.NewID(r.Store.Now())
		return &current, nil
	})
}

// DeleteFlow returns the flow as it last was. Its runs finish, but no new one starts.
func (r *Runner) DeleteFlow(ctx context.Context, name string) (last tarry.Flow, err error) {
	_, err = r.editExisting(ctx, name, func(current store.Flow) (*store.Flow, error) {
		current.Trigger = 0
		last = r.wire(&current)
		return nil, nil
	})
	return last, err
}

// GetFlow returns one version, or the newest for zero, both as shown and as parsed.
func (r *Runner) GetFlow(ctx context.Context, name string, number int) (shown tarry.Flow, version *flow.Version, err error) {
	if number == 0 || flow.CheckName("", name) != nil {
		version, err = r.newestVersion(ctx, name)
	} else {
		version, err = r.version(ctx, name, number)
	}
	if err != nil {
		return shown, nil, orNoFlow(err, name)
	}
	stored, err := r.Store.FlowVersion(ctx, name, version.Number)
	if err != nil {
		return shown, nil, err
	}
	return r.wire(stored), version, nil
}

func (r *Runner) flowPage(found []store.Flow, limit int, cursor func(*store.Flow) string) (page tarry.FlowPage) {
	if len(found) > limit {
		found, page.Next = found[:limit], cursor(&found[limit-1])
	}
	for i := range found {
		page.Items = append(page.Items, r.wire(&found[i]))
	}
	return page
}

// ListFlows returns a page of flows by name. The cursor is empty, or a page's Next.
func (r *Runner) ListFlows(ctx context.Context, cursor string, limit int) (tarry.FlowPage, error) {
	if cursor != "" && flow.CheckName("", cursor) != nil {
		return tarry.FlowPage{}, problem.BadCursor(cursor)
	}
	found, err := r.Store.Flows(ctx, cursor, limit+1)
	return r.flowPage(found, limit, func(last *store.Flow) string { return last.Name }), err
}

// FlowVersions returns a page of a flow's versions, newest first.
func (r *Runner) FlowVersions(ctx context.Context, name, cursor string, limit int) (page tarry.FlowPage, err error) {
	before, err := numberCursor(cursor, math.MaxInt32)
	if err != nil {
		return page, err
	}
	if _, err := r.newestVersion(ctx, name); err != nil {
		return page, orNoFlow(err, name)
	}
	found, err := r.Store.FlowVersions(ctx, name, before, limit+1)
	return r.flowPage(found, limit, func(last *store.Flow) string { return strconv.Itoa(last.Version) }), err
}

func numberCursor(cursor string, first int) (int, error) {
	if cursor == "" {
		return first, nil
	}
	number, err := strconv.Atoi(cursor)
	if err != nil || number < 0 {
		return 0, problem.BadCursor(cursor)
	}
	return number, nil
}
