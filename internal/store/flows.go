package store

import (
	"bytes"
	"context"
	"database/sql"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/wait"
)

// Flow is one version of a flow file.
type Flow struct {
	Name        string
	Version     int
	StoredAt    wait.Instant
	Description string
	Source      []byte // nil in lists
	Trigger     ids.ID // of the flow as it is now; zero when it has no trigger URL
}

const (
	selectFlow  = `SELECT v.name, v.version, v.stored_at, v.description, f.trigger_id, `
	fromFlows   = ` FROM flows f JOIN flow_versions v ON v.name = f.name WHERE `
	newestFlows = fromFlows + `v.version = f.version AND f.deleted = 0 AND `
)

func scanFlows(into *[]Flow) func(scanner) error {
	return func(row scanner) error {
		var flow Flow
		var version int64
		var description []byte
		var trigger sql.NullInt64
		err := row.Scan(&flow.Name, &version, (*int64)(&flow.StoredAt), &description, &trigger, &flow.Source)
		flow.Version, flow.Description, flow.Trigger = int(version), string(description), ids.ID(trigger.Int64)
		*into = append(*into, flow)
		return err
	}
}

func (s *Store) flows(ctx context.Context, query string, args ...any) (found []Flow, err error) {
	err = s.db.read(ctx, statement{sql: selectFlow + query, args: args, scan: scanFlows(&found)})
	return found, err
}

func onlyFlow(found []Flow, err error) (*Flow, error) {
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return &found[0], nil
}

// NewestFlow returns a flow's current version, without its source.
func (s *Store) NewestFlow(ctx context.Context, name string) (*Flow, error) {
	return onlyFlow(s.flows(ctx, `NULL`+newestFlows+`f.name = $1`, name))
}

// TriggeredFlow is NewestFlow for the flow that has this trigger.
func (s *Store) TriggeredFlow(ctx context.Context, trigger ids.ID) (*Flow, error) {
	return onlyFlow(s.flows(ctx, `NULL`+newestFlows+`f.trigger_id = $1`, int64(trigger)))
}

// FlowVersion returns one version with its source, even of a deleted flow.
func (s *Store) FlowVersion(ctx context.Context, name string, version int) (*Flow, error) {
	return onlyFlow(s.flows(ctx, `v.source`+fromFlows+`f.name = $1 AND v.version = $2`, name, int64(version)))
}

// Flows returns the current versions of the flows whose names come after one.
func (s *Store) Flows(ctx context.Context, after string, limit int) ([]Flow, error) {
	return s.flows(ctx, `NULL`+newestFlows+`f.name > $1 ORDER BY f.name LIMIT $2`, after, int64(limit))
}

// FlowVersions returns a flow's versions below one, newest first.
func (s *Store) FlowVersions(ctx context.Context, name string, before, limit int) ([]Flow, error) {
	return s.flows(ctx, `NULL`+fromFlows+`f.name = $1 AND v.version < $2 ORDER BY v.version DESC LIMIT $3`, name, int64(before), int64(limit))
}

// EditFlow locks a flow, and saves what edit returns for it: nil deletes it, and
// a Source that differs becomes its next version. Edit gets nil if there is no such flow.
func (s *Store) EditFlow(ctx context.Context, name string, edit func(current *Flow) (*Flow, error)) (*Flow, error) {
	var found []Flow
	var version int64
	tx, now, err := s.db.begin(ctx, patiently, []statement{
		{sql: `INSERT INTO flows VALUES ($1, 0, 1, NULL) ON CONFLICT DO NOTHING`, args: []any{name}},
		{sql: `SELECT version FROM flows WHERE name = $1 FOR UPDATE`, args: []any{name}, scan: scanInto(&version)},
		{sql: selectFlow + `v.source` + newestFlows + `f.name = $1`, args: []any{name}, scan: scanFlows(&found)},
	})
	if err != nil {
		return nil, err
	}
	defer tx.release()
	current, _ := onlyFlow(found, nil)
	next, err := edit(current)
	if err != nil {
		return nil, err
	}
	if next == nil {
		return nil, tx.commit(ctx, []statement{{sql: `UPDATE flows SET deleted = 1, trigger_id = NULL WHERE name = $1`, args: []any{name}}})
	}

	var changes []statement
	if current != nil && bytes.Equal(current.Source, next.Source) {
		next.Version, next.StoredAt = current.Version, current.StoredAt
	} else {
		next.Version, next.StoredAt = int(version)+1, s.instant(now)
		changes = append(changes, statement{
			sql:  `INSERT INTO flow_versions VALUES ($1, $2, $3, $4, $5)`,
			args: []any{name, int64(next.Version), int64(next.StoredAt), append([]byte{}, next.Description...), next.Source},
		})
	}
	return next, tx.commit(ctx, append(changes, statement{
		sql: `UPDATE flows SET version = $2, deleted = 0, trigger_id = $3 WHERE name = $1`, args: []any{name, int64(next.Version), idOrNull(next.Trigger)},
	}))
}
