// Package respond writes the server's JSON answers.
package respond

import (
	"net/http"
	"time"

	"github.com/tarry/tarry/internal/jsonio"
)

var jsonType = []string{"application/json"}

// JSON answers with a value.
func JSON(w http.ResponseWriter, status int, value any) {
	stream := Stream{ResponseWriter: w, Status: status}
	_, _ = stream.Write(jsonio.Marshal(value)) // it fails only when the caller has gone
}

const (
	// A write this small goes into the socket's buffer, and never blocks.
	smallBytes = 4 << 10
	// A slower reader would hold the answer's memory for too long.
	stepBytes   = 256 << 10
	stepTimeout = 30 * time.Second
)

// Stream is an answer that is written in pieces. Its status is sent with the
// first piece, so a failure before that can still be answered as a problem.
type Stream struct {
	http.ResponseWriter
	Status  int
	Started bool
}

func (s *Stream) Write(piece []byte) (written int, err error) {
	if !s.Started {
		s.Started = true
		if s.Header()["Content-Type"] == nil {
			s.Header()["Content-Type"] = jsonType
		}
		s.WriteHeader(s.Status)
	}
	for err == nil && written < len(piece) {
		if len(piece) > smallBytes {
			_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(stepTimeout))
		}
		var n int
		n, err = s.ResponseWriter.Write(piece[written:min(len(piece), written+stepBytes)])
		written += n
	}
	return written, err
}

// Finish passes on an error that can still be answered. After the first piece
// it breaks the connection, so that half an answer never looks whole.
func (s *Stream) Finish(err error) error {
	if err != nil && s.Started {
		panic(http.ErrAbortHandler)
	}
	return err
}
