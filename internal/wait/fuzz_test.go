package wait

import (
	"testing"

	"github.com/tarry/tarry/internal/problem"
)

func checkRefusal(t *testing.T, err error) {
	t.Helper()
	if err != nil && !problem.Is(err, 400) && !problem.Is(err, 422) {
		t.Fatalf("not a 400 or 422: %v", err)
	}
}

func FuzzChanges(f *testing.F) {
	for _, seed := range []string{
		`{"timeout": "1h"}`, `{"until": "2031-01-01 09:00", "timezone": "Asia/Tokyo"}`, `{"reason": "late", "labels": {"a": "b"}}`,
		`{"resume": {"url": "https://a.example/b", "headers": {"a": "b"}, "body": {"id": "{{ $waitId }}"}, "retryFor": "1d"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		_, err := ParseUpdate(append([]byte(nil), request...), &Spec{Parties: []string{DefaultParty}}, start.Time())
		checkRefusal(t, err)
		_, err = ParseCancel(append([]byte(nil), request...))
		checkRefusal(t, err)
		labels, _, err := ParseCancelMatching(append([]byte(nil), request...))
		if checkRefusal(t, err); err == nil && len(labels) == 0 {
			t.Fatal("it would cancel every wait")
		}
	})
}

func FuzzMatch(f *testing.F) {
	f.Add("actor=ann+ops&step=legal", "step=legal&actor=ann%2Bops")
	f.Add("team=R&D", "team=R%26D&party=other&%")
	f.Fuzz(func(t *testing.T, name, query string) {
		spec := &Spec{Parties: []string{name, "other"}}
		place, err := spec.Match(query)
		if checkRefusal(t, err); err != nil {
			return
		}
		if again, err := spec.Match(query + "&" + query); again != place || err != nil {
			t.Fatalf("it found %d, and said twice %d, %v", place, again, err)
		}
	})
}
