package store

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"reflect"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/wait"
)

// A value's place in its list is its stored code, so only append to these.
var (
	modes          = []tarry.Mode{tarry.ModeWebhook, tarry.ModeDuration, tarry.ModeTimestamp}
	statuses       = []tarry.Status{tarry.StatusWaiting, tarry.StatusComplete, tarry.StatusTimeout, tarry.StatusRejected, tarry.StatusCancelled, tarry.StatusFailed}
	resumeStatuses = []tarry.ResumeStatus{"", tarry.ResumeWaiting, tarry.ResumePending, tarry.ResumeDelivered, tarry.ResumeFailed}
)

func codeOf[T comparable](values []T, value T) int64 { return int64(slices.Index(values, value)) }

func valueOf[T any](values []T, code int64) (value T) {
	if code >= 0 && code < int64(len(values)) {
		value = values[code]
	}
	return value
}

// The columns of waits, in groups by when they change. Most callbacks change
// only the progress, which no index covers.
const (
	progressColumns = " version bytes said_yes:bytea said_no:bytea extra:bytea"
	resumeColumns   = " resume idle_since"
	timerColumns    = " status due_at ended_at wake_at"
	fixedColumns    = " mode expected quorum parked_at run_id"

	selectState = `SELECT w.id, w.mode, w.expected, w.quorum, w.parked_at, w.version, w.bytes,
		w.said_yes, w.said_no, w.extra, w.status, w.resume, w.due_at, w.ended_at`
)

var (
	insertWait         = newWrite(insert, "waits", 1, "id"+progressColumns+resumeColumns+timerColumns+fixedColumns)
	updateWait         = newWrite(update, "waits", 1, "id"+progressColumns+resumeColumns+timerColumns)
	updateResumeStatus = newWrite(update, "waits", 1, "id"+progressColumns+resumeColumns)
	updateProgress     = newWrite(update, "waits", 1, "id"+progressColumns)
)

// stateRow returns the values of insertWait. The updates take the first of them.
func stateRow(s *wait.State) []any {
	var extra []byte
	if !reflect.ValueOf(&s.Extra).Elem().IsZero() {
		extra = jsonio.Marshal(&s.Extra)
	}
	return []any{
		int64(s.ID), int64(s.Version), int64(s.Bytes), []byte(s.Yes), []byte(s.No), extra,
		codeOf(resumeStatuses, s.Resume), orNull(s.IdleSince()),
		codeOf(statuses, s.Status), orNull(s.DueAt), orNull(s.EndedAt), orNull(s.WakeAt()),
		codeOf(modes, s.Mode), int64(s.Expected), int64(s.Quorum), int64(s.ParkedAt), idOrNull(s.Run),
	}
}

// narrowestUpdate spares SQLite, which rewrites the index of every column that is set.
func narrowestUpdate(before, after *wait.State) *write {
	switch {
	case before.Status != after.Status, before.DueAt != after.DueAt, before.WakeAt() != after.WakeAt():
		return updateWait
	case before.Resume != after.Resume:
		return updateResumeStatus
	default:
		return updateProgress
	}
}

// stateScanner reads the columns of selectState, and any that follow them.
type stateScanner struct {
	id, mode, expected, quorum, parkedAt, version, bytes, status, resume int64

	yes, no, extra []byte
	dueAt, endedAt sql.NullInt64
	into           []any
}

func newStateScanner(more ...any) *stateScanner {
	c := new(stateScanner)
	c.into = append([]any{&c.id, &c.mode, &c.expected, &c.quorum, &c.parkedAt, &c.version, &c.bytes,
		&c.yes, &c.no, &c.extra, &c.status, &c.resume, &c.dueAt, &c.endedAt}, more...)
	return c
}

// state returns the row that was last scanned, as far as it makes sense, and
// a *DamagedError if it does not.
func (c *stateScanner) state() (wait.State, error) {
	s := wait.State{
		ID: ids.ID(c.id), Mode: valueOf(modes, c.mode), Status: valueOf(statuses, c.status), Resume: valueOf(resumeStatuses, c.resume),
		Expected: int(c.expected), Quorum: int(c.quorum), Yes: c.yes, No: c.no, Version: int(c.version), Bytes: int(c.bytes),
		ParkedAt: wait.Instant(c.parkedAt), DueAt: orNever(c.dueAt), EndedAt: orNever(c.endedAt),
	}
	err := s.Check()
	if c.extra != nil {
		extra := new(wait.Extra)
		if jsonio.Unmarshal(c.extra, extra) != nil {
			err = errors.New("its state is not readable")
		}
		s.Extra = *extra
	}
	if err != nil {
		return s, &DamagedError{ID: s.ID, Cause: err}
	}
	return s, nil
}

// labelHash gives every label an index entry of one small size.
func labelHash(key, value string) []byte {
	sum := sha256.Sum256([]byte(key + "=" + value))
	return sum[:16]
}

// flowLabel files a run's wait under its flow. No caller's label has an empty key.
func flowLabel(name string) []byte { return labelHash("", name) }
