package body

import (
	"compress/gzip"
	"context"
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
	if r.ContentLength == 0 {
		return nil, func() {}, nil
	}
	limit = min(limit, MaxBytes)
	raw, held, err := b.read(w, r, limit)
	if err == nil {
		setReadDeadline(w, time.Time{})
		return raw, b.releaser(held), nil
	}
	held.release()
	// Otherwise net/http would wait for the rest of the body before it answers.
	w.Header().Set("Connection", "close")
	setReadDeadline(w, time.Now().Add(drainTime))
	if errors.Is(err, errOverLimit) {
		err = problem.New(http.StatusRequestEntityTooLarge, "The body is over the limit of %s, which is counted after decompression.", describeBytes(limit))
	}
	return nil, func() {}, err
}

// read returns its claim even with an error.
func (b *Budget) read(w http.ResponseWriter, r *http.Request, limit int) ([]byte, claim, error) {
	gzipped, err := isGzipped(r.Header)
	switch {
	case err != nil:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, claim{}, err
	case gzipped:
		return b.readGzip(w, r, limit)
	case r.ContentLength > int64(limit):
		return nil, claim{}, errOverLimit
	case r.ContentLength > 0:
		return b.readDeclared(w, r)
	}
	held, err := b.claim(r.Context(), tinyBytes)
	if err != nil {
		return nil, held, err
	}
	source := b.sender(w, r.Body)
	return b.readGrowing(r.Context(), &source, held, limit)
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

func (b *Budget) readDeclared(w http.ResponseWriter, r *http.Request) ([]byte, claim, error) {
	held, err := b.claim(r.Context(), int(r.ContentLength))
	if err != nil {
		return nil, held, err
	}
	raw, source := make([]byte, r.ContentLength), b.sender(w, r.Body)
	// io.ReadFull would move source to the heap.
	for filled := 0; ; {
		n, err := source.Read(raw[filled:])
		switch filled += n; {
		case filled == len(raw):
			return raw, held, nil
		case errors.Is(err, io.EOF):
			return nil, held, cutOff()
		case err != nil:
			return nil, held, err
		}
	}
}

func (b *Budget) readGzip(w http.ResponseWriter, r *http.Request, limit int) ([]byte, claim, error) {
	// Gzip makes random bytes a little longer, and can be endless while unpacking to nothing.
	packedLimit := int64(limit + limit/64 + 1024)
	if r.ContentLength > packedLimit {
		return nil, claim{}, errOverLimit
	}
	held, err := b.claim(r.Context(), smallBytes) // gzip's own window is too large for the tiny pool
	if err != nil {
		return nil, held, err
	}
	source := b.sender(w, http.MaxBytesReader(w, r.Body, packedLimit))
	unpacked, err := gzip.NewReader(&source)
	if errors.Is(err, io.EOF) {
		return nil, held, nil
	}
	if err != nil {
		return nil, held, blameGzip(err)
	}
	raw, held, err := b.readGrowing(r.Context(), unpacked, held, limit)
	return raw, held, blameGzip(err)
}

func blameGzip(err error) error {
	if _, ok := errors.AsType[*tarry.Problem](err); ok || err == nil || errors.Is(err, errOverLimit) {
		return err
	}
	return problem.New(http.StatusBadRequest, "The body is labelled gzip but cannot be unpacked: %v.", err)
}

// readGrowing reads a body of unknown length, and trades held for a larger claim whenever it must.
func (b *Budget) readGrowing(ctx context.Context, source io.Reader, held claim, limit int) ([]byte, claim, error) {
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
			if raw, held, err = b.grow(ctx, raw, held, limit); err != nil {
				return nil, held, err
			}
			raw = append(raw, probe[0])
		} else {
			raw = raw[:len(raw)+n]
		}
		if errors.Is(readErr, io.EOF) {
			return raw, held.shrunkTo(cap(raw)), nil
		}
		if readErr != nil {
			return nil, held, readErr
		}
	}
}

func (b *Budget) grow(ctx context.Context, raw []byte, held claim, limit int) ([]byte, claim, error) {
	if len(raw) == limit {
		return nil, held, errOverLimit
	}
	size := min(2*len(raw), limit)
	if size > held.bytes {
		// Take all that the next pool allows, so as never to wait on a pool while holding part of it.
		larger, err := b.claim(ctx, min(b.poolFor(size).largestBody, limit))
		if err != nil {
			return nil, held, err
		}
		held.release()
		held = larger
	}
	return append(make([]byte, 0, size), raw...), held, nil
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
