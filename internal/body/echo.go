package body

import "net/http"

// ReadToEcho is Read for a request whose answer may be as large as its body. The
// room for copies is given back as that answer begins, so that one slow reader
// of it cannot hold up every other large body.
func (b *Budget) ReadToEcho(w http.ResponseWriter, r *http.Request, limit int) (raw []byte, answer http.ResponseWriter, release func(), err error) {
	raw, held, err := b.readWhole(w, r, limit)
	if held.work == 0 {
		return raw, w, b.releaser(held), err
	}
	e := &echo{w, held}
	return raw, e, func() { e.held.release() }, nil
}

type echo struct {
	http.ResponseWriter
	held claim
}

func (e *echo) WriteHeader(status int) {
	claim{pool: e.held.pool, work: e.held.work}.release()
	e.held.work = 0
	e.ResponseWriter.WriteHeader(status)
}

// Unwrap serves http.ResponseController.
func (e *echo) Unwrap() http.ResponseWriter { return e.ResponseWriter }
