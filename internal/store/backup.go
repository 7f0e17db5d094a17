package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// ErrNoBackup is Backup's error on PostgreSQL, which has its own tools.
var ErrNoBackup = errors.New("only a SQLite store is backed up by Tarry")

const backupPattern = "backup-*.tmp"

// Backup makes a consistent copy of a live SQLite store, and lends it to use.
func (s *Store) Backup(ctx context.Context, use func(copied *os.File) error) error {
	db, ok := s.db.(*sqlite)
	if !ok {
		return ErrNoBackup
	}
	copied, err := os.CreateTemp(db.dir, backupPattern)
	if err != nil {
		return err
	}
	defer os.Remove(copied.Name())
	defer copied.Close()
	if _, err := db.readers.ExecContext(ctx, `VACUUM INTO $1`, copied.Name()); err != nil {
		return classifySQLite(err)
	}
	return use(copied)
}

// removeStaleBackups frees what a crash during Backup left behind.
func removeStaleBackups(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if stale, _ := filepath.Match(backupPattern, entry.Name()); stale {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
