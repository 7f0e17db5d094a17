package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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
// value. Without a column, it is all rows, and the table may use the value as $?.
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
	return index{table: `(SELECT id + 0 AS id FROM ` + table + ` WHERE idempotency_key = $?) keyed`, value: key}
}

// where adds the index's value to a statement's arguments, and returns its
// table and the start of a condition.
func (i index) where(s *statement) string {
	clause := i.table + ` WHERE `
	if i.column != "" {
		clause += i.column + ` = $? AND `
	}
	if i.value != nil {
		s.args = append(s.args, i.value)
	}
	return strings.ReplaceAll(clause, "$?", "$"+strconv.Itoa(len(s.args)))
}

// page lists ids from a cursor down, after it has skipped some.
func (i index) page(before ids.ID, skip, size int, into *[]ids.ID) statement {
	s := statement{args: []any{int64(before), int64(size), int64(skip)}, scan: scanIDs(into)}
	s.sql = `SELECT id FROM ` + i.where(&s) + `id < $1 ORDER BY id DESC LIMIT $2 OFFSET $3`
	if i.column != "" {
		// When most rows have one value, PostgreSQL would walk the primary key for any value.
		s.postgresSQL = fmt.Sprintf(`SELECT id FROM %s WHERE (%s, id) < ($4, $1) AND %[2]s >= $4 ORDER BY %[2]s DESC, id DESC LIMIT $2 OFFSET $3`, i.table, i.column)
	}
	return s
}

// narrow keeps, of a page's ids, those that the index has too. It also finds the
// page's last id, or leaves end alone if there is no further page.
func (i index) narrow(page statement, matches *[]ids.ID, end *ids.ID) statement {
	// No planner turns this form of subquery into a join.
	rest := `) SELECT id, 0 FROM page WHERE (SELECT 1 FROM ` + i.where(&page) + `id = page.id) = 1
		UNION ALL SELECT min(id), 1 FROM page HAVING count(*) = $2`
	const start = `WITH page AS MATERIALIZED (`
	page.sql, page.postgresSQL = start+page.sql+rest, start+cmp.Or(page.postgresSQL, page.sql)+rest
	page.scan = func(row scanner) error {
		var id, isEnd int64
		err := row.Scan(&id, &isEnd)
		if isEnd == 1 {
			*end = ids.ID(id)
		} else {
			*matches = append(*matches, ids.ID(id))
		}
		return err
	}
	return page
}

func (i index) among(list []ids.ID, into *[]ids.ID) statement {
	s := statement{args: []any{list, int64(len(list))}, scan: scanIDs(into)}
	s.sql = `SELECT id FROM ` + i.where(&s) + `id IN($1) LIMIT $2`
	return s
}

// intersect follows the rarest index a page at a time, and probes the others. So
// it costs what the rarest condition costs, which a planner cannot know in advance.
func (s *Store) intersect(ctx context.Context, indexes []index, before ids.ID, limit int) (found []ids.ID, err error) {
	const largestPage = 8000
	if before == 0 {
		before = math.MaxInt64
	}
	if len(indexes) == 1 {
		err = s.db.read(ctx, indexes[0].page(before, 0, limit, &found))
		return found, err
	}
	for size := limit; len(found) < limit && before != 0; size = min(4*size, largestPage) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.sortRarestFirst(ctx, indexes, before, size); err != nil {
			return nil, err
		}
		var matches []ids.ID
		var end ids.ID
		err = s.db.read(ctx, indexes[1].narrow(indexes[0].page(before, 0, size, nil), &matches, &end))
		for _, index := range indexes[2:] {
			if candidates := matches; err == nil && candidates != nil {
				matches = nil
				err = s.db.read(ctx, index.among(candidates, &matches))
			}
		}
		if err != nil {
			return nil, err
		}
		slices.SortFunc(matches, func(a, b ids.ID) int { return cmp.Compare(b, a) })
		found, before = append(found, matches...), end
	}
	return found[:min(limit, len(found))], nil
}

// sortRarestFirst goes by how far back a page of each reaches.
func (s *Store) sortRarestFirst(ctx context.Context, indexes []index, before ids.ID, size int) error {
	type ranked struct {
		index
		last []ids.ID // empty if the page is not full
	}
	ranks, statements := make([]ranked, len(indexes)), make([]statement, len(indexes))
	for i, index := range indexes {
		ranks[i].index, statements[i] = index, index.page(before, size-1, 1, &ranks[i].last)
	}
	err := s.db.read(ctx, statements...)
	slices.SortFunc(ranks, func(a, b ranked) int { return slices.Compare(a.last, b.last) })
	for i := range ranks {
		indexes[i] = ranks[i].index
	}
	return err
}
