// Package guard keeps deliveries away from addresses that are not public, so
// that a wait cannot be aimed at the server's own network.
package guard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarry/tarry/internal/problem"
)

const (
	lookupTimeout = 2 * time.Second
	lookupsKept   = 1024
	lookupLife    = 30 * time.Second
)

// Refusal says which host may not be reached, and how to allow it.
type Refusal struct {
	Host    string
	Address netip.Addr
}

func (r *Refusal) Error() string {
	subject := r.Host + " is"
	if r.Host != r.Address.String() {
		subject = fmt.Sprintf("%s resolves to %s, which is", r.Host, r.Address)
	}
	return fmt.Sprintf("%s not a public address; to deliver there, start the server with --allow-host %s", subject, r.Host)
}

// Resolver finds the addresses of a name.
type Resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Guard knows which addresses deliveries may reach.
type Guard struct {
	public   *ssrf.Guardian
	names    []string
	prefixes []netip.Prefix
	loopback bool

	resolve Resolver
	lookups *lru.Cache[string, lookup]
}

type lookup struct {
	addresses []netip.Addr
	at        time.Time
}

// New takes the host names, addresses and CIDRs that are allowed although they are not public.
func New(allowed []string, loopback bool, resolve Resolver) (*Guard, error) {
	g := &Guard{public: ssrf.New(), loopback: loopback, resolve: resolve}
	g.lookups, _ = lru.New[string, lookup](lookupsKept)
	for _, entry := range allowed {
		entry = normalHost(strings.Trim(strings.TrimSpace(entry), "[]"))
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			g.prefixes = append(g.prefixes, prefix)
		} else if address, err := netip.ParseAddr(entry); err == nil {
			address = plain(address)
			g.prefixes = append(g.prefixes, netip.PrefixFrom(address, address.BitLen()))
		} else if strings.Trim(entry, "abcdefghijklmnopqrstuvwxyz0123456789_.-") != "" {
			return nil, fmt.Errorf("--allow-host: %q is not a host name, an address or a CIDR such as 10.0.0.0/8; leave out any scheme, port or path", entry)
		} else if entry != "" {
			g.names = append(g.names, entry)
		}
	}
	return g, nil
}

func normalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func plain(address netip.Addr) netip.Addr { return address.WithZone("").Unmap() }

// Allow decides whether a host may be reached at an address. It returns nil or a *Refusal.
func (g *Guard) Allow(host string, address netip.Addr) error {
	host, address = normalHost(host), plain(address)
	switch {
	case g.loopback && address.IsLoopback(),
		slices.Contains(g.names, host),
		slices.ContainsFunc(g.prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) }),
		g.public.SafeAddr(address) == nil:
		return nil
	}
	return &Refusal{host, address}
}

// Dial checks the very address that it connects to, so a name that changes its
// answer gains nothing.
func (g *Guard) Dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 15 * time.Second, Control: func(_, dialled string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(dialled)
		if err != nil {
			return err
		}
		return g.Allow(host, address.Addr())
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// Check tells a caller at once of a URL that Dial would refuse. A name that
// does not resolve yet passes.
func (g *Guard) Check(ctx context.Context, field, rawURL string) error {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return problem.Invalid(field, "is not a valid URL")
	}
	host := parsed.Hostname()
	var refusal error
	for _, address := range g.addresses(ctx, host) {
		if refusal = g.Allow(host, address); refusal == nil {
			break
		}
	}
	if refusal != nil {
		return problem.Invalid(field, "%v", refusal)
	}
	return nil
}

func (g *Guard) addresses(ctx context.Context, host string) []netip.Addr {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}
	}
	if slices.Contains(g.names, normalHost(host)) {
		return nil
	}
	if cached, ok := g.lookups.Get(host); ok && time.Since(cached.at) < lookupLife {
		return cached.addresses
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := g.resolve(ctx, "ip", host)
	if !errors.Is(err, context.Canceled) {
		g.lookups.Add(host, lookup{addresses, time.Now()})
	}
	return addresses
}

// IsLoopback reports whether a host, as it is written, means this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return normalHost(host) == "localhost" || (err == nil && plain(address).IsLoopback())
}
