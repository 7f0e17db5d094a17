package ids

import (
	"testing"
	"time"
)

func TestIDsOnlyGrowAndNodesNeverCollide(t *testing.T) {
	now, seen := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), map[ID]bool{}
	for node := range int64(3) {
		source, last := NewSource(node), ID(0)
		for i := range 5000 { // more than one millisecond holds, on a clock that steps back
			id := source.Next(now.Add(-time.Duration(i/4000) * time.Hour))
			if parsed, ok := Parse("wait_", id.Text("wait_")); seen[id] || id <= last || id.Text("") <= last.Text("") || !ok || parsed != id {
				t.Fatalf("node %d made %d after %d", node, id, last)
			}
			seen[id], last = true, id
		}
	}
}

func TestAnIDHasOneSpelling(t *testing.T) {
	text := ID(1 << 40).Text("wait_")
	for _, other := range []string{"", "wait_", text[5:], "run_" + text[5:], text + "\n", text[:len(text)-1] + "1", "wait_zzzzzzzzzzzzy"} {
		if id, ok := Parse("wait_", other); ok {
			t.Errorf("%q is read as %d", other, id)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(ID(1 << 40).Text("wait_"))
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := Parse("wait_", text); ok && (id < 0 || id.Text("wait_") != text) {
			t.Fatalf("%q is read as %d", text, id)
		}
	})
}
