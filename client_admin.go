package tarry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// snapshotTimeout allows for the server copying its whole store before it replies.
const snapshotTimeout = time.Hour

// SigningSecret returns the secret that signs deliveries whose Target has none.
func (c *Client) SigningSecret(ctx context.Context) (string, error) {
	result, err := call[SigningSecret](ctx, c, request{method: http.MethodGet, path: "/v1/signing-secret"})
	if err != nil {
		return "", err
	}
	return result.Secret, nil
}

// Backup writes a consistent copy of the server's SQLite store to w, and
// returns its size. A server on PostgreSQL answers 409. Nothing is retried once
// the copy has begun, so after an error discard what was written.
func (c *Client) Backup(ctx context.Context, w io.Writer) (size int64, err error) {
	const sqliteMagic = "SQLite format 3\x00"
	r := request{method: http.MethodGet, path: "/v1/backup", slowBy: snapshotTimeout}
	save := func(reply *http.Response) error {
		// A proxy's sign-in page must not be kept as a backup.
		start, err := io.ReadAll(io.LimitReader(reply.Body, int64(len(sqliteMagic))))
		if err != nil {
			return networkFailure(err)
		}
		if string(start) != sqliteMagic {
			return newReplyError(c.origin, reply)
		}
		if size, err = io.Copy(w, io.MultiReader(strings.NewReader(sqliteMagic), reply.Body)); err != nil {
			return fmt.Errorf("the backup broke off after %d bytes: %w", size, err)
		}
		return nil
	}
	err = c.retry(ctx, r, func() error { return c.attempt(ctx, r, save) })
	return size, err
}
