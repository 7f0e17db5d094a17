package tarry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// ErrStateLost is the error of ClearWait or DeleteFlow when the thing is gone,
// as was asked, but the answer that held its last state never arrived.
var ErrStateLost = errors.New("it is gone, but the answer with its last state was lost")

// UnavailableError is a call that got no verdict from the server before its
// retries or its context ran out.
type UnavailableError struct {
	// Origin is the server's scheme, host and port.
	Origin string
	// MaybeApplied is false when the request is certain to have had no effect,
	// as when no connection could be made.
	MaybeApplied bool
	// Err is the last failure, or the context's error.
	Err error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("no answer from %s: %v", e.Origin, e.Err)
}

func (e *UnavailableError) Unwrap() error { return e.Err }

// ReplyError is a reply that is not Tarry's, such as a proxy's error page. Its
// body is left out, because such pages often repeat the URL or the headers.
type ReplyError struct {
	Origin      string
	Status      int
	ContentType string
	RedirectTo  string // only the origin
}

func newReplyError(from string, reply *http.Response) *ReplyError {
	contentType, _, _ := strings.Cut(reply.Header.Get("Content-Type"), ";")
	e := &ReplyError{Origin: from, Status: reply.StatusCode, ContentType: contentType}
	if location, err := reply.Location(); err == nil {
		e.RedirectTo = origin(location)
	}
	return e
}

func (e *ReplyError) Error() string {
	answered := fmt.Sprintf("%s answered %d %s", e.Origin, e.Status, http.StatusText(e.Status))
	if e.RedirectTo != "" {
		return answered + ", pointing to " + e.RedirectTo + "; redirects are not followed, so use the server's own URL"
	}
	if e.ContentType != "" {
		answered += " in " + e.ContentType
	}
	return answered + ", which is not a reply of Tarry's; check the URL and any proxy in between"
}

// IsStatus reports whether err is a [*Problem] with this HTTP status.
func IsStatus(err error, status int) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Status == status
}
