package api

import (
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/problem"
	"github.com/tarry/tarry/internal/wait"
	"github.com/tarry/tarry/internal/when"
)

const (
	longestBlock    = 5 * time.Minute
	defaultPageSize = 50
	maxPageSize     = 1000
)

var (
	blockParam   = param{name: "block", doc: "Answer as soon as it ends, or after this long. At most 5m."}
	dryRunParam  = param{name: "dryRun", doc: "true checks everything, and stores and sends nothing."}
	filterParams = []param{
		{name: "label", doc: "KEY=VALUE. Repeat it to require several.", repeats: true},
		{name: "idempotencyKey", doc: "Only what was made with this key."},
	}
	pageParams = []param{{name: "limit", doc: "From 1 to 1000."}, {name: "cursor", doc: "The next of the page before."}}
)

func (c *call) flag(name string, usual bool) (bool, error) {
	if !c.query.Has(name) {
		return usual, nil
	}
	value, err := strconv.ParseBool(c.query.Get(name))
	if err != nil {
		return false, problem.Invalid(name, "is %s; it must be true or false", problem.Quote(c.query.Get(name)))
	}
	return value, nil
}

func (c *call) block() (time.Duration, error) {
	text := c.query.Get("block")
	if text == "" || text == "0" || text == "0s" {
		return 0, nil
	}
	block, err := when.ParseDuration(text)
	if err != nil {
		return 0, problem.Invalid("block", "%v", err)
	}
	if block > longestBlock {
		return 0, problem.Invalid("block", "is %s; the most is 5m, so repeat the request to wait longer", problem.Quote(text))
	}
	return block, nil
}

func (c *call) limit(usual int) (int, error) {
	text := c.query.Get("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxPageSize {
		return 0, problem.Invalid("limit", "is %s; it must be from 1 to %d", problem.Quote(text), maxPageSize)
	}
	return limit, nil
}

func withLimit(usual int, handle func(*call, int) error) func(*call) error {
	return func(c *call) error {
		limit, err := c.limit(usual)
		if err != nil {
			return err
		}
		return handle(c, limit)
	}
}

func withID(prefix string, notFound func(string) error, handle func(*call, ids.ID) error) func(*call) error {
	return func(c *call) error {
		id, ok := ids.Parse(prefix, c.PathValue("id"))
		if !ok {
			return notFound(c.PathValue("id"))
		}
		return handle(c, id)
	}
}

// page is what filterParams and pageParams ask for.
type page struct {
	labels map[string]string
	key    string
	limit  int
	before ids.ID
}

func (c *call) page(idPrefix string) (p page, err error) {
	p = page{labels: map[string]string{}, key: c.query.Get("idempotencyKey")}
	for _, label := range c.query["label"] {
		key, value, found := strings.Cut(label, "=")
		if earlier, repeated := p.labels[key]; !found || (repeated && earlier != value) {
			return p, problem.Invalid("label", "is %s; it must be KEY=VALUE, with one value for each key", problem.Quote(label))
		}
		p.labels[key] = value
	}
	if err := wait.CheckLabels(p.labels); err != nil {
		return p, err
	}
	if p.key != "" {
		if err := wait.CheckName("idempotencyKey", p.key); err != nil {
			return p, err
		}
	}
	if p.limit, err = c.limit(defaultPageSize); err != nil {
		return p, err
	}
	if text := c.query.Get("cursor"); text != "" {
		var ok bool
		if p.before, ok = ids.Parse(idPrefix, text); !ok {
			return p, problem.BadCursor(text)
		}
	}
	return p, nil
}
