// Package problem makes the errors that callers see, and writes them as RFC 9457.
package problem

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
)

// New makes a problem whose detail is safe to show to the caller.
func New(status int, format string, args ...any) *tarry.Problem {
	return &tarry.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// Invalid makes the 422 for one field.
func Invalid(field, format string, args ...any) *tarry.Problem {
	return InvalidFields(tarry.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

// InvalidFields makes the 422 for several fields.
func InvalidFields(faults ...tarry.FieldError) *tarry.Problem {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = fault.Field + ": " + fault.Message
	}
	p := New(http.StatusUnprocessableEntity, "%s", strings.Join(lines, "; "))
	p.Errors = faults
	return p
}

// BadCursor makes the 422 for a cursor that no page gave.
func BadCursor(cursor string) *tarry.Problem {
	return Invalid("cursor", `is %s; it must be the "next" of an earlier page`, Quote(cursor))
}

// Ended makes the refusal of something that came after a wait's end.
func Ended(httpStatus int, waitStatus tarry.Status, format string, args ...any) *tarry.Problem {
	p := New(httpStatus, format, args...)
	p.WaitStatus = waitStatus
	return p
}

// Is reports whether err is a problem with this status.
func Is(err error, status int) bool {
	p, ok := errors.AsType[*tarry.Problem](err)
	return ok && p.Status == status
}

const maxQuotedRunes = 80

// Quote shows a caller's text in a message: short, and with controls escaped.
func Quote(text string) string {
	runes := 0
	for i := range text {
		if runes++; runes > maxQuotedRunes {
			return strconv.Quote(text[:i] + "…")
		}
	}
	return strconv.Quote(text)
}

// Write answers a request with the problem.
func Write(w http.ResponseWriter, p *tarry.Problem) {
	w.Header().Set("Content-Type", "application/problem+json")
	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(p) // it fails only when the caller has gone
}
