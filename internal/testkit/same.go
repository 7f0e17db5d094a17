package testkit

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Same ends the test, with the difference, unless got equals want.
func Same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%.2000s", diff)
	}
}
