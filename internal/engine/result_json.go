package engine

import (
	"context"
	"io"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// WriteJSON writes head, which comes from Wire, with the calls and the data
// added. The payloads are copied as they were stored, never decoded.
func (r *Result) WriteJSON(ctx context.Context, w io.Writer, head *tarry.Wait) error {
	return r.streaming(ctx, func() error { return r.writeJSON(ctx, w, head) })
}

func (r *Result) writeJSON(ctx context.Context, w io.Writer, head *tarry.Wait) error {
	out := jsonio.Append(make([]byte, 0, 1024+min(r.Bytes, callPageBytes)), head)
	out = append(out[:len(out)-1], `,"calls":{`...)
	separator := ""
	err := r.eachCall(ctx, func(call *wait.StoredCall) (err error) {
		out, err = spill(w, call.AppendName(append(out, separator...), r.Spec), call.Opened())
		out, separator = call.AppendClose(out), ","
		return err
	})
	if err != nil {
		return err
	}
	data, err := r.part(ctx, r.row.Data, store.DataPart)
	if err != nil {
		return err
	}
	if out = append(out, '}'); data != nil {
		if out, err = spill(w, append(out, `,"data":`...), data); err != nil {
			return err
		}
	}
	_, err = w.Write(append(out, '}'))
	return err
}

// spill appends a payload while that fits a page, and else writes both, so that a large one is never copied.
func spill(w io.Writer, out, payload []byte) ([]byte, error) {
	if len(out)+len(payload) < callPageBytes {
		return append(out, payload...), nil
	}
	_, err := w.Write(out)
	if err == nil {
		_, err = w.Write(payload)
	}
	return out[:0], err
}
