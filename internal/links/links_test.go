package links

import "testing"

// The expected token was computed apart from this package. If this test fails,
// URLs that were handed out have stopped working.
func TestTheFormatNeverChanges(t *testing.T) {
	const token = "041061050r3gg0g1eej8dbmwv4begcw0ah7x6105"
	minter := NewMinter("https://tarry.example/base", []byte("0123456789abcdef0123456789abcdef"))
	if got := minter.Callback(0x0102030405060708, 513); got != "https://tarry.example/base/c/"+token {
		t.Fatal(got)
	}
	if id, place, ok := minter.Check(token); id != 0x0102030405060708 || place != 513 || !ok {
		t.Fatal(id, place, ok)
	}
}

func FuzzCheck(f *testing.F) {
	minter := NewMinter("", []byte("key"))
	minted := minter.Token(1, 2)
	for _, seed := range []string{minted, minted + "\n", minted[:20] + "\r" + minted[20:], ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if _, _, ok := minter.Check(token); ok != (token == minted) {
			t.Fatalf("Check(%q) is %t", token, ok)
		}
	})
}
