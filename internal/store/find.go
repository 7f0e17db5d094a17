package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
)

// Filter chooses waits. All of its parts must hold.
type Filter struct {
	Status       tarry.Status
	Labels       map[string]string
	Key          string
	ResumeFailed bool
}

// Statuses returns every status that a Filter can name.
func Statuses() []tarry.Status { return slices.Clone(statuses) }

// index is one way to list ids in order: a FROM and a WHERE, with at most the argument $1.
type index struct {
	from string
	args []any
}

// FindWaits returns the newest matching waits whose ids are below a cursor, or
// the newest of all for a cursor of zero.
func (s *Store) FindWaits(ctx context.Context, filter Filter, before ids.ID, limit int) ([]ids.ID, error) {
	var indexes []index
	if filter.Key != "" {
		indexes = append(indexes, index{keyed("wait_details"), []any{filter.Key}})
	}
	if filter.Status != "" {
		indexes = append(indexes, index{`waits WHERE status = $1`, []any{codeOf(statuses, filter.Status)}})
	}
	if filter.ResumeFailed { // a literal, to match the partial index
		indexes = append(indexes, index{from: fmt.Sprint(`waits WHERE resume = `, codeOf(resumeStatuses, tarry.ResumeFailed))})
	}
	for key, value := range filter.Labels {
		indexes = append(indexes, index{`wait_labels WHERE label = $1`, []any{labelHash(key, value)}})
	}
	if indexes == nil {
		indexes = []index{{from: `waits WHERE true`}}
	}
	return s.intersect(ctx, indexes, before, limit)
}

// keyed hides the id from the planner, which would scan by id to spare a sort.
func keyed(table string) string {
	return `(SELECT id + 0 AS id FROM ` + table + ` WHERE idempotency_key = $1) keyed WHERE true`
}

func (i index) statement(condition string, into *[]ids.ID, args ...any) statement {
	first := len(i.args) + 1
	return statement{sql: `SELECT id FROM ` + i.from + fmt.Sprintf(condition, first, first+1), args: append(slices.Clip(i.args), args...), scan: scanIDs(into)}
}

// intersect reads a page of each index, follows the one that reaches furthest
// back, and probes the others. So it costs what the rarest condition costs,
// which a planner cannot know in advance.
func (s *Store) intersect(ctx context.Context, indexes []index, before ids.ID, limit int) (found []ids.ID, err error) {
	const largestPage = 2000
	if before == 0 {
		before = math.MaxInt64
	}
	for pageSize := limit; len(found) < limit; pageSize = min(4*pageSize, largestPage) {
		pages, statements := make([][]ids.ID, len(indexes)), make([]statement, len(indexes))
		for i, index := range indexes {
			statements[i] = index.statement(` AND id < $%d ORDER BY id DESC LIMIT $%d`, &pages[i], int64(before), int64(pageSize))
		}
		if err := s.db.read(ctx, statements...); err != nil {
			return nil, err
		}
		reach := func(i int) ids.ID {
			if len(pages[i]) < pageSize {
				return 0
			}
			return pages[i][pageSize-1]
		}
		leader := 0
		for i := range pages {
			if reach(i) < reach(leader) {
				leader = i
			}
		}

		matches := pages[leader]
		for i, index := range indexes {
			if i != leader && len(matches) > 0 {
				var kept []ids.ID
				if err := s.db.read(ctx, index.statement(` AND id IN($%[1]d) ORDER BY id DESC`, &kept, matches)); err != nil {
					return nil, err
				}
				matches = kept
			}
		}
		found = append(found, matches...)
		if before = reach(leader); before == 0 {
			break
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return found[:min(limit, len(found))], nil
}
