package store

import (
	"cmp"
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
	Flow         string // whose run owns the wait
	Labels       map[string]string
	Key          string
	ResumeFailed bool
	Unreached    bool // it goes on, though a party's notification was given up
}

// Statuses returns every status that a Filter can name.
func Statuses() []tarry.Status { return slices.Clone(statuses) }

// index is one way to list ids in order: the rows of a table whose column has a
// value. Without a column, it is all rows, and the table may use the value as $3.
type index struct {
	table, column string
	value         any
}

// FindWaits returns the newest matching waits whose ids are below a cursor, or
// the newest of all for a cursor of zero.
func (s *Store) FindWaits(ctx context.Context, filter Filter, before ids.ID, limit int) ([]ids.ID, error) {
	var indexes []index
	if filter.Key != "" {
		indexes = append(indexes, keyed("wait_details", filter.Key))
	}
	if filter.Status != "" {
		indexes = append(indexes, index{"waits", "status", codeOf(statuses, filter.Status)})
	}
	if filter.ResumeFailed { // a literal, to match the partial index
		indexes = append(indexes, whole(fmt.Sprintf(`(SELECT id FROM waits WHERE resume = %d) failed`, codeOf(resumeStatuses, tarry.ResumeFailed))))
	}
	if filter.Flow != "" {
		indexes = append(indexes, index{"wait_labels", "label", flowLabel(filter.Flow)})
	}
	if filter.Unreached {
		indexes = append(indexes, unreachedIndex)
	}
	for key, value := range filter.Labels {
		indexes = append(indexes, index{"wait_labels", "label", labelHash(key, value)})
	}
	if indexes == nil {
		indexes = []index{whole("waits")}
	}
	return s.intersect(ctx, indexes, before, limit)
}

func whole(table string) index { return index{table: table} }

// keyed hides the id from the planner, which would scan by id to spare a sort.
func keyed(table, key string) index {
	return index{table: `(SELECT id + 0 AS id FROM ` + table + ` WHERE idempotency_key = $3) keyed`, value: key}
}

func (i index) statement(condition string, into *[]ids.ID, args ...any) statement {
	if i.value != nil {
		args = append(args, i.value)
	}
	if i.column != "" {
		condition = i.column + ` = $3 AND ` + condition
	}
	return statement{sql: `SELECT id FROM ` + i.table + ` WHERE ` + condition, args: args, scan: scanIDs(into)}
}

func (i index) page(before ids.ID, size int, into *[]ids.ID) statement {
	s := i.statement(`id < $1 ORDER BY id DESC LIMIT $2`, into, int64(before), int64(size))
	if i.column != "" {
		// When most rows have one value, PostgreSQL would walk the primary key for any value.
		s.postgresSQL = fmt.Sprintf(`SELECT id FROM %s WHERE (%s, id) < ($3, $1) AND %[2]s >= $3 ORDER BY %[2]s DESC, id DESC LIMIT $2`, i.table, i.column)
	}
	return s
}

func (i index) among(list []ids.ID, into *[]ids.ID) statement {
	return i.statement(`id IN($1) LIMIT $2`, into, list, int64(len(list)))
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
			statements[i] = index.page(before, pageSize, &pages[i])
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
				if err := s.db.read(ctx, index.among(matches, &kept)); err != nil {
					return nil, err
				}
				matches = slices.SortedFunc(slices.Values(kept), func(a, b ids.ID) int { return cmp.Compare(b, a) })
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
