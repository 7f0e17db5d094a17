package tarry

import (
	"context"
	"iter"
	"maps"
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

// Paging selects a page of a list. The zero value selects the first.
type Paging struct {
	Limit  int    // the size of a page, up to 1,000
	Cursor string // the Next of the page before
}

// listRequest asks for a page. Filters that are empty are left out.
func listRequest(path string, paging Paging, filters, labels map[string]string) request {
	query := url.Values{}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	for key, value := range labels {
		query.Add("label", key+"="+value)
	}
	if paging.Limit != 0 {
		query.Set("limit", strconv.Itoa(paging.Limit))
	}
	if paging.Cursor != "" {
		query.Set("cursor", paging.Cursor)
	}
	return request{method: http.MethodGet, path: path, query: query}
}

func (f WaitFilter) request() request {
	filters := map[string]string{"status": string(f.Status), "idempotencyKey": f.IdempotencyKey, "resume": string(f.Resume)}
	return listRequest(waitsPath, Paging{f.Limit, f.Cursor}, filters, f.Labels)
}

// ListWaits returns one page of waits, newest first and without payloads.
func (c *Client) ListWaits(ctx context.Context, filter WaitFilter) (*WaitPage, error) {
	return call[WaitPage](ctx, c, filter.request())
}

// AllWaits yields the waits of every page, fetching each page when it is
// reached. An error is yielded last, with a nil wait.
func (c *Client) AllWaits(ctx context.Context, filter WaitFilter) iter.Seq2[*Wait, error] {
	return allPages[Wait](ctx, c, filter.request())
}

func allPages[T any](ctx context.Context, c *Client, first request) iter.Seq2[*T, error] {
	type page struct {
		Items []T    `json:"items"`
		Next  string `json:"next"`
	}
	return func(yield func(*T, error) bool) {
		r := first
		for r.query = maps.Clone(first.query); ; {
			found, err := call[page](ctx, c, r)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range found.Items {
				if !yield(&found.Items[i], nil) {
					return
				}
			}
			if found.Next == "" {
				return
			}
			r.query.Set("cursor", found.Next)
		}
	}
}
