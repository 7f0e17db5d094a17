package wait

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tarry/tarry/internal/problem"
)

// plainParam is the query parameter that finds a name without "=".
const plainParam = "party"

type pair struct{ param, value string }

// pairs returns the query parameters that stand for a party on the shared URL.
func (s *Spec) pairs(place int) []pair {
	name := s.Parties[place]
	param, value, found := strings.Cut(name, "=")
	if !found {
		return []pair{{plainParam, name}}
	}
	if s.OnePair.Has(place) {
		return []pair{{param, value}}
	}
	var pairs []pair
	for part := range strings.SplitSeq(name, "&") {
		partParam, partValue, found := strings.Cut(part, "=")
		if !found { // as in team=R&D
			return []pair{{param, value}}
		}
		pairs = append(pairs, pair{partParam, partValue})
	}
	return pairs
}

// index files each party under its rarest pair, so a lookup checks few of them.
func (s *Spec) index() {
	uses := map[pair]int{}
	for place := range s.Parties {
		for _, p := range s.pairs(place) {
			uses[p]++
		}
	}
	s.byPair = make(map[pair][]int, len(s.Parties))
	for place := range s.Parties {
		rarest := slices.MinFunc(s.pairs(place), func(a, b pair) int { return uses[a] - uses[b] })
		s.byPair[rarest] = append(s.byPair[rarest], place)
	}
}

// Match finds the one party that a shared URL's query names.
func (s *Spec) Match(rawQuery string) (place int, err error) {
	s.indexOnce.Do(s.index)
	sent := map[pair]bool{}
	for part := range strings.SplitSeq(rawQuery, "&") {
		param, value, _ := strings.Cut(part, "=")
		sent[pair{param, value}] = true
		// Senders seldom escape "+", so it may be a space or itself.
		for _, unescape := range []func(string) (string, error){url.QueryUnescape, url.PathUnescape} {
			plainParam, paramErr := unescape(param)
			plainValue, valueErr := unescape(value)
			if paramErr == nil && valueErr == nil {
				sent[pair{plainParam, plainValue}] = true
			}
		}
	}

	matches := 0
	for p := range sent {
		for _, candidate := range s.byPair[p] {
			if !slices.ContainsFunc(s.pairs(candidate), func(needed pair) bool { return !sent[needed] }) {
				place, matches = candidate, matches+1
			}
		}
	}
	switch matches {
	case 1:
		return place, nil
	case 0:
		return 0, problem.New(http.StatusUnprocessableEntity, "The query names none of this wait's parties. Append one party's parameters to the shared URL, in the form &NAME=VALUE.")
	default:
		return 0, problem.New(http.StatusUnprocessableEntity, "The query names several of this wait's parties. Send one call for each.")
	}
}
