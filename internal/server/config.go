package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/adrg/xdg"

	"github.com/tarry/tarry/internal/guard"
	"github.com/tarry/tarry/internal/when"
)

// The defaults of Config.
const (
	DefaultListen    = "127.0.0.1:8277"
	DefaultRetention = "30d"
	DefaultDrain     = "20s" // within the 30 s that service managers commonly allow
)

const (
	keyFile      = "api-key"
	minKeyLength = 16
)

// Config is the settings of a server. The zero value is a working one.
type Config struct {
	Listen     string
	DataDir    string
	Postgres   string
	PublicURL  string
	Retention  string
	Drain      string
	SMTP       string
	MailFrom   string
	AllowHosts []string
	APIKeys    []string // when empty, one is made and kept in DataDir

	// Secrets are for flows, by name. Default: the variables TARRY_SECRET_NAME.
	Secrets map[string]string

	Version string
	Log     *slog.Logger
	Clock   func() time.Time // replaces the database's clock, in tests
}

// DefaultDataDir is in the user's data folder.
func DefaultDataDir() string { return filepath.Join(xdg.DataHome, "tarry") }

func (c *Config) fillDefaults() {
	if c.Secrets == nil {
		c.Secrets = map[string]string{}
		for _, variable := range os.Environ() {
			if entry, isSecret := strings.CutPrefix(variable, "TARRY_SECRET_"); isSecret {
				name, value, _ := strings.Cut(entry, "=")
				c.Secrets[name] = value
			}
		}
	}
	c.Drain = cmp.Or(c.Drain, DefaultDrain)
	c.Listen, c.Retention = cmp.Or(c.Listen, DefaultListen), cmp.Or(c.Retention, DefaultRetention)
	c.DataDir, c.Version, c.Log = cmp.Or(c.DataDir, DefaultDataDir()), cmp.Or(c.Version, "dev"), cmp.Or(c.Log, slog.Default())
}

// publicBase returns --public-url without a trailing slash, and nil if the
// listening address will do.
func (c *Config) publicBase() (*url.URL, error) {
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen is %q; it must be HOST:PORT, such as %s", c.Listen, DefaultListen)
	}
	if c.PublicURL == "" {
		if !guard.IsLoopback(host) {
			return nil, fmt.Errorf("--listen %s is not loopback, so --public-url is required: the address at which callers reach this server, such as https://tarry.example.com", c.Listen)
		}
		return nil, nil
	}
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(c.PublicURL), "/"))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Hostname() == "" || base.User != nil || strings.ContainsAny(c.PublicURL, "?#") {
		return nil, errors.New("--public-url must be https://HOST or http://HOST, with an optional port and path, and with no login, query or fragment")
	}
	return base, nil
}

func durationFlag(flag, text string) (time.Duration, error) {
	duration, err := when.ParseDuration(text)
	if err != nil {
		err = fmt.Errorf("%s: %w", flag, err)
	}
	return duration, err
}

// givenKeys returns nil when none is set.
func (c *Config) givenKeys() (keys []string, err error) {
	for key := range strings.SplitSeq(strings.Join(c.APIKeys, ","), ",") {
		switch key = strings.TrimSpace(key); {
		case key == "":
		case len(key) < minKeyLength:
			return nil, fmt.Errorf("TARRY_API_KEY has a key of %d characters; each needs %d or more, such as the output of: openssl rand -hex 24", len(key), minKeyLength)
		default:
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// ReadKey returns the API key that a server made in its data folder.
func ReadKey(dataDir string) (string, error) {
	path := filepath.Join(dataDir, keyFile)
	content, err := os.ReadFile(path)
	key := strings.TrimSpace(string(content))
	if err == nil && len(key) < minKeyLength {
		err = fmt.Errorf("%s holds no key of %d characters or more; delete it, and the server makes a new one", path, minKeyLength)
	}
	return key, err
}

// readOrMakeKey moves the file into place whole, so a crash cannot leave half a key.
func readOrMakeKey(dataDir string) (string, error) {
	if key, err := ReadKey(dataDir); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(dataDir, keyFile+"-*.tmp")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	key := "tarry_" + strings.ToLower(rand.Text())
	_, err = draft.WriteString(key + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	return key, os.Rename(draft.Name(), filepath.Join(dataDir, keyFile))
}
