package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	longLogBytes     = 32 << 20 // also journal_size_limit, so a restarted log is no longer than this
	restartStepBytes = 8 << 20
	neededRoomBytes  = 1 << 20
)

// restartLongLog holds up the writer until the readers have left a long log.
// SQLite's own checkpoints never wait, so under readers that overlap the log
// would grow without end. A long reader, such as a backup, is not waited out:
// the next try comes when the log has grown by another step.
func (s *sqlite) restartLongLog() {
	info, err := os.Stat(filepath.Join(s.dir, FileName+"-wal"))
	if err != nil || info.Size() <= longLogBytes {
		s.triedLogBytes = 0
		return
	}
	if info.Size() < s.triedLogBytes+restartStepBytes {
		return
	}
	s.triedLogBytes = info.Size()
	// A failure leaves the log long, and whole.
	_, _ = s.writer.Exec(`PRAGMA busy_timeout(250); PRAGMA wal_checkpoint(RESTART)`)
	_, _ = s.writer.Exec(`PRAGMA ` + busyTimeout)
}

// noteFailure remembers a write that the disk refused. A full disk or quota can show as either code.
func (s *sqlite) noteFailure(err error) {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		if code := failure.Code() & 0xff; code == codes.SQLITE_FULL || code == codes.SQLITE_IOERR {
			s.diskRefused.Store(true)
		}
	}
}

// checkRoom tries the disk itself, because a server that is not ready may be sent no writes.
func (s *sqlite) checkRoom() error {
	if !s.diskRefused.Load() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	probe := filepath.Join(s.dir, "room.tmp")
	defer os.Remove(probe)
	err := os.WriteFile(probe, make([]byte, neededRoomBytes), 0o600)
	s.diskRefused.Store(err != nil)
	return err
}

// Ready reports whether the database answers and, after its disk refused a write, has room again.
func (s *Store) Ready(ctx context.Context) error {
	const patience = 2 * time.Second
	answered := make(chan error, 1)
	go func() { // a query outlives its caller
		_, err := s.db.readClock(ctx)
		answered <- err
	}()
	var err error
	select {
	case err = <-answered:
	case <-time.After(patience):
		err = context.DeadlineExceeded
	}
	if db, ok := s.db.(*sqlite); ok && err == nil {
		err = db.checkRoom()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
