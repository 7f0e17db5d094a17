package tarry

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// WaitFilter selects the waits that fit all of its fields. The zero value selects all.
type WaitFilter struct {
	Status         Status
	Labels         map[string]string
	IdempotencyKey string
	Resume         ResumeStatus // ResumeFailed selects results that were given up

	Limit  int    // the size of a page, up to 1,000; the default is 50
	Cursor string // the Next of the page before
}

func (f WaitFilter) query() url.Values {
	query := url.Values{}
	for name, value := range map[string]string{
		"status": string(f.Status), "idempotencyKey": f.IdempotencyKey, "resume": string(f.Resume), "cursor": f.Cursor,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for key, value := range f.Labels {
		query.Add("label", key+"="+value)
	}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return query
}

// ListWaits returns one page of waits, newest first and without payloads.
func (c *Client) ListWaits(ctx context.Context, filter WaitFilter) (*WaitPage, error) {
	return call[WaitPage](ctx, c, request{method: http.MethodGet, path: waitsPath, query: filter.query()})
}

// AllWaits yields the waits of every page, fetching each page when it is
// reached. An error is yielded last, with a nil wait.
func (c *Client) AllWaits(ctx context.Context, filter WaitFilter) iter.Seq2[*Wait, error] {
	return func(yield func(*Wait, error) bool) {
		for rest := filter; ; {
			page, err := c.ListWaits(ctx, rest)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
			if rest.Cursor = page.Next; rest.Cursor == "" {
				return
			}
		}
	}
}
