package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tarry/tarry/internal/ids"
)

// A hint tells other nodes which waits and runs have ended, sooner than their
// polling would. NOTIFY takes a cluster-wide lock at commit, so hints are sent
// apart from the writes, and nothing depends on their arrival.
const (
	hintChannel = "tarry_ended"
	// MaxHint is how many ids fit in one notification.
	MaxHint = 500
)

// Hint tells the other nodes of up to MaxHint endings.
func (s *Store) Hint(ctx context.Context, ended []ids.ID) error {
	words := []string{s.name}
	for _, id := range ended {
		words = append(words, id.Text(""))
	}
	return s.db.read(ctx, statement{
		sql:  `SELECT set_config('synchronous_commit', 'off', true), pg_notify($1, $2)`,
		args: []any{hintChannel, strings.Join(words, " ")},
	})
}

// Listen passes on the hints of other nodes until its connection fails. Behind a
// pooler, which breaks LISTEN, it returns nil at once.
func (s *Store) Listen(ctx context.Context, ended func(ids.ID)) error {
	db := s.db.(*postgres)
	if db.pooled {
		return nil
	}
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "LISTEN "+hintChannel); err != nil {
		return err
	}
	for {
		hint, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if sender, list, _ := strings.Cut(hint.Payload, " "); sender != s.name {
			for word := range strings.FieldsSeq(list) {
				if id, ok := ids.Parse("", word); ok {
					ended(id)
				}
			}
		}
	}
}

// EvictStalled ends the transactions of nodes that froze halfway through
// sending or receiving, which PostgreSQL's own idle timeout does not cover.
func (s *Store) EvictStalled(ctx context.Context) (evicted int, err error) {
	err = s.db.read(ctx, statement{
		sql: `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE application_name = '` + writerName + `' AND datname = current_database() AND usename = current_user
			AND wait_event_type = 'Client' AND xact_start < clock_timestamp() - interval '10 seconds'`,
		scan: func(scanner) error { evicted++; return nil },
	})
	return evicted, err
}
