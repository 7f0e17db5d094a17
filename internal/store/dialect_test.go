package store

import "testing"

func TestAWriteRefusesAValueOfTheWrongType(t *testing.T) {
	w := newWrite(insert, "things", 1, "id name:text body:bytea")
	for _, test := range []struct {
		row  []any
		want any
	}{
		{[]any{int64(1), "a", []byte("b")}, nil},
		{[]any{int64(1), nil, nil}, nil},
		{[]any{1, "a", nil}, "things.id takes bigint, not int"},
		{[]any{int64(1), []byte("a"), nil}, "things.name takes text, not []uint8"},
		{[]any{int64(1), "a", "b"}, "things.body takes bytea, not string"},
	} {
		func() {
			defer func() {
				if got := recover(); got != test.want {
					t.Errorf("row %v: got %v, want %v", test.row, got, test.want)
				}
			}()
			new(writes).add(w, test.row...)
		}()
	}
}
