package body

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/when"
)

// pace is the least that a sender must do. It starts with the silence as
// credit, spends it while we wait, and earns it back, no higher, by sending.
type pace struct {
	silence        time.Duration
	bytesPerSecond int
}

// sender reads a request's body at that pace. Its errors are io.EOF, errOverLimit or problems.
type sender struct {
	w      http.ResponseWriter
	body   io.Reader
	pace   pace
	credit time.Duration
}

func (b *Budget) sender(w http.ResponseWriter, body io.Reader) sender {
	return sender{w: w, body: body, pace: b.pace, credit: b.pace.silence}
}

func (s *sender) Read(into []byte) (int, error) {
	start := time.Now()
	setReadDeadline(s.w, start.Add(s.credit))
	// A chunked body's Read returns only when it is full or the chunk ends, so ask
	// for no more than the slowest sender we allow delivers well within its credit.
	n, err := s.body.Read(into[:min(len(into), s.pace.bytesPerRead())])
	earned := time.Duration(n) * time.Second / time.Duration(s.pace.bytesPerSecond)
	s.credit = min(s.credit-time.Since(start)+earned, s.pace.silence)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, s.problem(err)
}

func (p pace) bytesPerRead() int { return 8 * p.bytesPerSecond }

func (s *sender) problem(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return problem.New(http.StatusRequestTimeout, "The body came too slowly. Send at least %s a second, with no pause of %s.",
			describeBytes(s.pace.bytesPerSecond), when.Describe(s.pace.silence))
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errOverLimit
	}
	return cutOff()
}

func cutOff() error {
	return problem.New(http.StatusBadRequest, "The body was cut off before its end, or its chunks are malformed.")
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	// It fails only for a writer with no connection, or a closed one, which the read reports.
	_ = http.NewResponseController(w).SetReadDeadline(deadline)
}
