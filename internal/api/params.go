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
	blockParam = param{name: "block", doc: "Answer as soon as it ends, or after this long. At most 5m."}
	pageParams = []param{
		{name: "label", doc: "KEY=VALUE. Repeat it to require several.", repeats: true},
		{name: "idempotencyKey", doc: "The one that was made with this key."},
		{name: "limit", doc: "From 1 to 1000. Default: 50."},
		{name: "cursor", doc: "The next of the page before."},
	}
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

// page is what pageParams ask for.
type page struct {
	labels map[string]string
	key    string
	limit  int
	before ids.ID
}

func (c *call) page(idPrefix string) (p page, err error) {
	p = page{labels: map[string]string{}, key: c.query.Get("idempotencyKey"), limit: defaultPageSize}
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
	if text := c.query.Get("limit"); text != "" {
		if p.limit, err = strconv.Atoi(text); err != nil || p.limit < 1 || p.limit > maxPageSize {
			return p, problem.Invalid("limit", "is %s; it must be from 1 to %d", problem.Quote(text), maxPageSize)
		}
	}
	if text := c.query.Get("cursor"); text != "" {
		var ok bool
		if p.before, ok = ids.Parse(idPrefix, text); !ok {
			return p, problem.Invalid("cursor", `is %s; it must be the "next" of an earlier page`, problem.Quote(text))
		}
	}
	return p, nil
}
