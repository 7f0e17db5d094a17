package engine

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/tarry/tarry/internal/ids"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

// specCache spares a callback the reading of its wait's 10,000 names. Large
// specs have a shelf of their own, so that a stream of small ones cannot push
// them out.
type specCache struct {
	mu           sync.Mutex
	small, large shelf
	loading      singleflight.Group
}

const (
	smallShelfBytes = 4 << 20
	largeShelfBytes = 64 << 20
	largeSpecBytes  = 64 << 10
)

type shelf struct {
	*simplelru.LRU[ids.ID, cachedSpec]
	bytes, maxBytes int
}

type cachedSpec struct {
	spec  *wait.Spec
	bytes int
}

func newSpecCache() *specCache {
	c := &specCache{small: shelf{maxBytes: smallShelfBytes}, large: shelf{maxBytes: largeShelfBytes}}
	for _, s := range []*shelf{&c.small, &c.large} {
		s.LRU, _ = simplelru.NewLRU(math.MaxInt, func(_ ids.ID, gone cachedSpec) { s.bytes -= gone.bytes })
	}
	return c
}

func (c *specCache) get(id ids.ID) *wait.Spec {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, ok := c.small.Get(id)
	if !ok {
		cached, _ = c.large.Get(id)
	}
	return cached.spec
}

func (c *specCache) add(id ids.ID, spec *wait.Spec, encodedBytes int) {
	const bytesPerEntry, bytesPerParty = 384, 96
	entry := cachedSpec{spec, bytesPerEntry + 2*encodedBytes + bytesPerParty*len(spec.Parties)}
	s := &c.small
	if entry.bytes > largeSpecBytes {
		s = &c.large
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.Remove(id)
	s.Add(id, entry)
	for s.bytes += entry.bytes; s.bytes > s.maxBytes; {
		s.RemoveOldest()
	}
}

func (c *specCache) remove(id ids.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.small.Remove(id)
	c.large.Remove(id)
}

// load returns the spec of a store.Row, and calls fetch if the row left it out.
func (c *specCache) load(id ids.ID, raw []byte, state *wait.State, fetch func() ([]byte, error)) (*wait.Spec, error) {
	if spec := c.get(id); spec != nil {
		return spec, nil
	}
	decode := func(raw []byte) (*wait.Spec, error) {
		spec, err := wait.DecodeSpec(raw, state)
		if err != nil {
			return nil, &store.DamagedError{ID: id, Cause: err}
		}
		c.add(id, spec, len(raw))
		return spec, nil
	}
	if !leftOut(raw) {
		return decode(raw)
	}
	spec, err, _ := c.loading.Do(id.Text(""), func() (any, error) {
		raw, err := fetch()
		if err != nil {
			return (*wait.Spec)(nil), err
		}
		return decode(raw)
	})
	return spec.(*wait.Spec), err
}

// leftOut reports whether a part of a store.Row was too large to come with it.
func leftOut(part []byte) bool { return part != nil && len(part) == 0 }
