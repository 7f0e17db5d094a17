package body

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/problem"
)

// drainTime is how long net/http may go on reading a refused body before it hangs up.
const drainTime = time.Second

var errOverLimit = errors.New("the body is over its limit")

// Read returns the whole body, after gunzip, if it has at most limit bytes. Its
// errors are problems. The caller calls release once, when it no longer holds
// the bytes; release is never nil, and does nothing after an error.
func (b *Budget) Read(w http.ResponseWriter, r *http.Request, limit int) (raw []byte, release func(), err error) {
	raw, held, err := b.readWhole(w, r, limit)
	return raw, b.releaser(held), err
}

// readWhole holds no room after an error.
func (b *Budget) readWhole(w http.ResponseWriter, r *http.Request, limit int) ([]byte, claim, error) {
	if r.ContentLength == 0 {
		return nil, claim{}, nil
	}
	limit = min(limit, MaxBytes)
	raw, held, err := b.read(w, r, limit)
	if err == nil {
		setReadDeadline(w, time.Time{})
		held, err = b.claimWork(r.Context(), held, raw)
	}
	if err == nil {
		return raw, held, nil
	}
	held.release()
	// Otherwise net/http would wait for the rest of the body before it answers.
	w.Header().Set("Connection", "close")
	setReadDeadline(w, time.Now().Add(drainTime))
	if errors.Is(err, errOverLimit) {
		err = problem.New(http.StatusRequestEntityTooLarge, "The body is over the limit of %s, which is counted after decompression.", describeBytes(limit))
	}
	return nil, claim{}, err
}

// read returns its claim even with an error.
func (b *Budget) read(w http.ResponseWriter, r *http.Request, limit int) ([]byte, claim, error) {
	gzipped, err := isGzipped(r.Header)
	switch {
	case err != nil:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, claim{}, err
	case !gzipped && r.ContentLength > int64(limit):
		return nil, claim{}, errOverLimit
	case !gzipped && r.ContentLength > 0:
		source := b.sender(w, r)
		raw, err := source.readDeclared(int(r.ContentLength))
		return raw, source.held, err
	}
	source := b.sender(w, r)
	read := source.readChunked
	if gzipped {
		read = source.readGzip
	}
	raw, err := read(limit)
	return raw, source.held, err
}

func isGzipped(header http.Header) (gzipped bool, err error) {
	declared := strings.Join(header["Content-Encoding"], ", ")
	for coding := range strings.SplitSeq(declared, ",") {
		switch coding = strings.ToLower(strings.TrimSpace(coding)); {
		case coding == "" || coding == "identity":
		case (coding == "gzip" || coding == "x-gzip") && !gzipped:
			gzipped = true
		default:
			return false, problem.New(http.StatusUnsupportedMediaType, "The Content-Encoding %s is not supported. Use gzip, or none.", problem.Quote(declared))
		}
	}
	return gzipped, nil
}

// readDeclared takes room for a long body only once it has begun to come.
func (s *sender) readDeclared(size int) ([]byte, error) {
	if err := s.hold(tinyBytes); err != nil {
		return nil, err
	}
	start := make([]byte, min(size, tinyBytes))
	if err := s.fill(start); err != nil || len(start) == size {
		return start, err
	}
	if err := s.hold(size); err != nil {
		return nil, err
	}
	raw := make([]byte, size)
	return raw, s.fill(raw[copy(raw, start):])
}

func (s *sender) readChunked(limit int) ([]byte, error) {
	if err := s.hold(tinyBytes); err != nil {
		return nil, err
	}
	return s.readGrowing(s, limit)
}

func (s *sender) readGzip(limit int) ([]byte, error) {
	// Gzip makes random bytes a little longer, and can be endless while unpacking to nothing.
	packedLimit := int64(limit + limit/64 + 1024)
	if s.r.ContentLength > packedLimit {
		return nil, errOverLimit
	}
	if err := s.hold(smallBytes); err != nil { // gzip's own window is too large for the tiny pool
		return nil, err
	}
	s.body = http.MaxBytesReader(s.w, s.r.Body, packedLimit)
	unpacked, err := gzip.NewReader(s)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, blameGzip(err)
	}
	raw, err := s.readGrowing(unpacked, limit)
	return raw, blameGzip(err)
}

func blameGzip(err error) error {
	if _, ok := errors.AsType[*tarry.Problem](err); ok || err == nil || errors.Is(err, errOverLimit) {
		return err
	}
	return problem.New(http.StatusBadRequest, "The body is labelled gzip but cannot be unpacked: %v.", err)
}

// readGrowing reads a body of unknown length, and takes more room whenever it must.
func (s *sender) readGrowing(source io.Reader, limit int) ([]byte, error) {
	raw := make([]byte, 0, min(tinyBytes, limit))
	var probe [1]byte
	for {
		// A full buffer grows only once there proves to be more.
		into, full := raw[len(raw):cap(raw)], len(raw) == cap(raw)
		if full {
			into = probe[:]
		}
		n, readErr := source.Read(into)
		if full && n > 0 {
			var err error
			if raw, err = s.grow(raw, limit); err != nil {
				return nil, err
			}
			raw = append(raw, probe[0])
		} else {
			raw = raw[:len(raw)+n]
		}
		if errors.Is(readErr, io.EOF) {
			s.held = s.held.shrunkTo(cap(raw))
			return raw, nil
		}
		if readErr != nil {
			return nil, readErr
		}
	}
}

func (s *sender) grow(raw []byte, limit int) ([]byte, error) {
	if len(raw) == limit {
		return nil, errOverLimit
	}
	size := min(2*len(raw), limit)
	if size > s.held.bytes {
		// Take all that the next pool allows, so as never to wait on a pool while holding part of it.
		if err := s.hold(min(s.budget.poolFor(size).largestBody, limit)); err != nil {
			return nil, err
		}
	}
	return append(make([]byte, 0, size), raw...), nil
}

func describeBytes(n int) string {
	switch {
	case n >= 1<<20 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n >= 1<<10 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
