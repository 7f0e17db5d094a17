package store

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarry/tarry/internal/ids"
)

// fewRows are written sooner one by one than out of arrays.
const fewRows = 2

func (p *postgres) queue(batch *pgx.Batch, s *statement) {
	if s.write != nil && len(s.rows) <= fewRows {
		for _, row := range s.rows {
			batch.Queue(p.text(s, true), row...)
		}
		return
	}
	queued := batch.Queue(p.text(s, false), postgresArgs(s)...)
	if s.scan != nil {
		queued.Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := s.scan(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	}
}

type textKey struct {
	statement any
	oneRow    bool
}

func (p *postgres) text(s *statement, oneRow bool) string {
	key := textKey{s.key(), oneRow}
	text, ok := p.texts.Load(key)
	if !ok {
		text = postgresText(s, oneRow)
		p.texts.Store(key, text)
	}
	return text.(string)
}

func postgresText(s *statement, oneRow bool) string {
	w := s.write
	if w == nil {
		text := strings.NewReplacer("IN[", "= ANY(ARRAY(", "]", "))").Replace(cmp.Or(s.postgresSQL, s.sql))
		return inList().ReplaceAllString(text, "= ANY($1)")
	}
	if oneRow {
		return w.rowSQL("$%[2]d::%[3]s")
	}
	arrays := "unnest(" + w.list(0, len(w.columns), "$%[2]d::%[3]s[]", ", ") + ")"
	if w.verb != update {
		return w.insertSQL("SELECT * FROM " + arrays)
	}
	return fmt.Sprintf("UPDATE %s old SET %s FROM %s AS new(%s) WHERE %s", w.table,
		w.list(w.keys, len(w.columns), "%[1]s = new.%[1]s", ", "), arrays, strings.Join(w.columns, ", "), w.list(0, w.keys, "old.%[1]s = new.%[1]s", " AND "))
}

func postgresArgs(s *statement) []any {
	var args []any
	for _, arg := range s.args {
		if list, ok := arg.([]ids.ID); ok {
			numbers := make([]int64, len(list))
			for i, id := range list {
				numbers[i] = int64(id)
			}
			arg = numbers
		}
		args = append(args, arg)
	}
	if s.write == nil {
		return args
	}
	for column, sqlType := range s.write.sqlTypes {
		switch sqlType {
		case "bigint":
			args = append(args, array(s.rows, column, func(n int64, ok bool) pgtype.Int8 { return pgtype.Int8{Int64: n, Valid: ok} }))
		case "text":
			args = append(args, array(s.rows, column, func(text string, ok bool) pgtype.Text { return pgtype.Text{String: text, Valid: ok} }))
		default:
			args = append(args, array(s.rows, column, func(raw []byte, _ bool) []byte { return raw }))
		}
	}
	return args
}

func array[Value, Element any](rows [][]any, column int, convert func(Value, bool) Element) []Element {
	elements := make([]Element, len(rows))
	for i, row := range rows {
		value, ok := row[column].(Value)
		elements[i] = convert(value, ok)
	}
	return elements
}
