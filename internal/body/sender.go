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

func (p pace) creditAfter(credit, waited time.Duration, bytes int) time.Duration {
	earned := time.Duration(bytes) * time.Second / time.Duration(p.bytesPerSecond)
	return min(max(credit-waited, 0)+earned, p.silence)
}

// sender reads a request's body at the budget's pace, and holds the room for it.
// Its errors are io.EOF, errOverLimit or problems.
type sender struct {
	budget             *Budget
	w                  http.ResponseWriter
	r                  *http.Request
	body               io.Reader
	held               claim
	credit, rushCredit time.Duration
}

func (b *Budget) sender(w http.ResponseWriter, r *http.Request) sender {
	return sender{budget: b, w: w, r: r, body: r.Body, credit: b.pace.silence, rushCredit: b.rush.silence}
}

// hold trades the room that it has for room for size bytes.
func (s *sender) hold(size int) error {
	larger, err := s.budget.claim(s.r.Context(), size)
	if err == nil {
		s.held.release()
		s.held = larger
	}
	return err
}

func (s *sender) Read(into []byte) (int, error) {
	start, pace := time.Now(), s.budget.pace
	setReadDeadline(s.w, start.Add(s.credit))
	s.held.pool.readers.enter(s.w, s.r, start.Add(s.rushCredit))
	// A chunked body's Read returns only when it is full or the chunk ends, so ask
	// for no more than the slowest sender we allow delivers well within its credit.
	n, err := s.body.Read(into[:min(len(into), pace.bytesPerRead())])
	if dropped := s.held.pool.readers.leave(s.r); dropped {
		return 0, errCrowdedOut
	}
	waited := time.Since(start)
	s.credit, s.rushCredit = pace.creditAfter(s.credit, waited, n), s.budget.rush.creditAfter(s.rushCredit, waited, n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, s.problem(err)
}

// fill is io.ReadFull, which would move the sender to the heap.
func (s *sender) fill(into []byte) error {
	for filled := 0; ; {
		n, err := s.Read(into[filled:])
		switch filled += n; {
		case filled == len(into):
			return nil
		case errors.Is(err, io.EOF):
			return cutOff()
		case err != nil:
			return err
		}
	}
}

var errCrowdedOut = problem.New(http.StatusServiceUnavailable, "The body came slowly while others were waiting to be received. Try again shortly.")

func (p pace) bytesPerRead() int { return 8 * p.bytesPerSecond }

func (s *sender) problem(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return problem.New(http.StatusRequestTimeout, "The body came too slowly. Send at least %s a second, with no pause of %s.",
			describeBytes(s.budget.pace.bytesPerSecond), when.Describe(s.budget.pace.silence))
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
