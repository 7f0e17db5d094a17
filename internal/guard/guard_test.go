package guard

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// These tests connect to nothing: Allow is pure, and Check gets its own resolver.

func TestAllow(t *testing.T) {
	g, err := New([]string{" N8N.internal. ", "10.1.0.0/16", "[fd00::7]", ""}, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	for address, allowed := range map[string]bool{
		"93.184.215.14": true, "2606:4700::1111": true, "::ffff:93.184.215.14": true, "10.1.2.3": true, "::ffff:10.1.2.3": true, "fd00::7": true,
		"10.2.0.1": false, "172.16.0.1": false, "192.168.1.1": false, "100.64.0.1": false, "169.254.169.254": false, "127.0.0.1": false, "0.0.0.0": false,
		"::": false, "::1": false, "::ffff:127.0.0.1": false, "fe80::1%eth0": false, "fd00::8": false, "64:ff9b::a00:1": false, "224.0.0.1": false,
	} {
		if err := g.Allow("other.example", netip.MustParseAddr(address)); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
		if err := g.Allow("n8n.Internal", netip.MustParseAddr(address)); err != nil {
			t.Errorf("an allowed name at %s: %v", address, err)
		}
	}

	laptop, _ := New(nil, true, nil)
	for address, allowed := range map[string]bool{"127.0.0.9": true, "::1": true, "10.0.0.1": false, "169.254.169.254": false} {
		if err := laptop.Allow(address, netip.MustParseAddr(address)); (err == nil) != allowed {
			t.Errorf("with loopback, %s: %v", address, err)
		}
	}
}

func TestCheckResolvesEachNameOnce(t *testing.T) {
	private, public := netip.MustParseAddr("10.0.0.5"), netip.MustParseAddr("93.184.215.14")
	lookups := 0
	g, _ := New(nil, false, func(_ context.Context, _, host string) ([]netip.Addr, error) {
		lookups++
		if found := map[string][]netip.Addr{"private.example": {private}, "both.example": {private, public}}[host]; found != nil {
			return found, nil
		}
		return nil, errors.New("no such host")
	})
	for range 2 {
		err := g.Check(t.Context(), "resume.url", "https://private.example:8443/secret")
		if err == nil || !strings.Contains(err.Error(), "--allow-host private.example") || strings.Contains(err.Error(), "secret") {
			t.Fatal(err)
		}
		if err := errors.Join(g.Check(t.Context(), "url", "http://both.example"), g.Check(t.Context(), "url", "http://later.example")); err != nil {
			t.Fatal(err)
		}
	}
	if lookups != 3 {
		t.Fatalf("%d lookups", lookups)
	}
}
