package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/tarry/tarry"
)

// A pass is an expiry and a MAC under both the store's key and an API key. So
// any node can check it, nothing is stored, and it ends when its key is removed.
type passKind struct {
	purpose  string // keeps a link from serving as a cookie, and the reverse
	lifetime time.Duration
}

var (
	linkPass   = passKind{"link", 5 * time.Minute}
	cookiePass = passKind{"cookie", 12 * time.Hour}
)

func mac(key []byte, text string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

func (c *Console) signPass(kind passKind, apiKey string, expiry int64) string {
	claim := strconv.FormatInt(expiry, 10)
	key := mac(c.Store.LinkKey, "console "+kind.purpose+" for the API key "+apiKey)
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac(key, claim))
}

func (c *Console) newPass(kind passKind, apiKey string) (pass string, expiresAt time.Time) {
	expiresAt = c.Engine.Now().Time().Add(kind.lifetime).Truncate(time.Second)
	return c.signPass(kind, apiKey, expiresAt.Unix()), expiresAt
}

// checkPass returns the API key that a valid pass was made with.
func (c *Console) checkPass(kind passKind, pass string) (apiKey string, ok bool) {
	claim, _, _ := strings.Cut(pass, ".")
	expiry, err := strconv.ParseInt(claim, 10, 64)
	if err != nil || c.Engine.Now().Time().Unix() >= expiry {
		return "", false
	}
	for _, key := range c.Keys {
		if hmac.Equal([]byte(pass), []byte(c.signPass(kind, key, expiry))) {
			return key, true
		}
	}
	return "", false
}

func (c *Console) knowsKey(given string) (known bool) {
	for _, key := range c.Keys {
		known = hmac.Equal(mac(nil, given), mac(nil, key)) || known
	}
	return known
}

// cookieName differs by store, because servers on two ports of a host share their cookies.
func (c *Console) cookieName() string {
	return "tarry_" + hex.EncodeToString(mac(c.Store.LinkKey, "the name of the console's cookie")[:4])
}

// Link returns a short-lived address under base that signs in as the holder of an API key.
func (c *Console) Link(base, apiKey string) tarry.ConsoleLink {
	pass, expiresAt := c.newPass(linkPass, apiKey)
	url := strings.TrimRight(base, "/") + "/sign-in?link=" + pass
	if strings.HasPrefix(base, "https:") {
		url += "&https=1" // a proxy need not tell us
	}
	return tarry.ConsoleLink{URL: url, ExpiresAt: tarry.Time{Time: expiresAt}}
}
