package wait

import "math/bits"

// Places is a set of parties, one bit for each place in a wait's list. It is
// never changed in place, so copies of a State share it safely.
type Places []byte

// Has reports whether the place is in the set.
func (p Places) Has(place int) bool {
	return place/8 < len(p) && p[place/8]&(1<<(place%8)) != 0
}

// Len counts the places in the set.
func (p Places) Len() (n int) {
	for _, b := range p {
		n += bits.OnesCount8(b)
	}
	return n
}

// With returns the set with the place added.
func (p Places) With(place int) Places {
	next := make(Places, max(len(p), place/8+1))
	copy(next, p)
	next[place/8] |= 1 << (place % 8)
	return next
}

// Without returns the set with the place removed.
func (p Places) Without(place int) Places {
	if !p.Has(place) {
		return p
	}
	next := p.With(place)
	next[place/8] &^= 1 << (place % 8)
	return next
}
