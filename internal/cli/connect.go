package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/server"
)

const (
	defaultURL = "http://" + server.DefaultListen
	// quickRetry covers a server that is just starting, yet tells a person soon that there is none.
	quickRetry = 2 * time.Second
)

var errInterrupted = errors.New("interrupted")

// connection is a client, and what is needed to explain its failures.
type connection struct {
	*tarry.Client
	url, key  string
	keyAdvice string // what to do about a 401
}

// clientAction is the work of a command that talks to a server.
type clientAction func(ctx context.Context, cmd *cli.Command, conn *connection) error

// withClient gives a command the flags that find the server, and its action.
func withClient(action clientAction, cmd *cli.Command) *cli.Command {
	cmd.Flags = append(cmd.Flags,
		setting("url", defaultURL, "the server's `URL`"),
		dataDirFlag("the `FOLDER` with a local server's key, when "+apiKeyVariable+" is unset"),
	)
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		conn := &connection{url: cmd.String("url")}
		conn.key, conn.keyAdvice = findKey(conn.url, cmd.String("data-dir"))
		conn.Client = conn.retryingFor(quickRetry)
		return conn.explain(action(ctx, cmd, conn))
	}
	return cmd
}

func (c *connection) retryingFor(limit time.Duration) *tarry.Client {
	return tarry.NewClient(c.url, c.key, tarry.WithRetryFor(limit))
}

func keysFromEnvironment() []string { return withoutEmpty(splitCommas(os.Getenv(apiKeyVariable))) }

// findKey may find none. The request is still made, since "no server" is the likelier news.
func findKey(serverURL, dataDir string) (key, adviceIfRefused string) {
	if keys := keysFromEnvironment(); len(keys) > 0 {
		return keys[0], "The key in " + apiKeyVariable + " is not one of this server's."
	}
	const setKey = "Set " + apiKeyVariable + " to the server's key"
	if !isLoopback(serverURL) {
		return "", setKey + `, which "tarry key" prints on its machine.`
	}
	const orDataDir = setKey + ", or TARRY_DATA_DIR to its data folder."
	switch key, err := server.ReadKey(dataDir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Sprintf("There is no key in %s. %s", dataDir, orDataDir)
	case err != nil:
		return "", fmt.Sprintf("The key could not be read (%v). %s", err, orDataDir)
	default:
		return key, fmt.Sprintf("The key in %s is not this server's. %s", dataDir, orDataDir)
	}
}

// isLoopback resolves no names: the local key must not depend on what DNS says.
func isLoopback(serverURL string) bool {
	parsed, err := url.Parse(serverURL)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// explain adds what to do about an error, unless it says so already.
func (c *connection) explain(err error) error {
	_, advised := errors.AsType[*advisedError](err)
	unavailable, noVerdict := errors.AsType[*tarry.UnavailableError](err)
	switch {
	case advised:
		return err
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case tarry.IsStatus(err, http.StatusUnauthorized):
		return advise(errors.New("the server wants a valid API key"), "%s", c.keyAdvice)
	case noVerdict && !unavailable.MaybeApplied && !tarry.IsStatus(err, http.StatusTooManyRequests):
		return advise(err, `Start a server with "tarry serve", or set TARRY_URL to one that is running.`)
	default:
		return err
	}
}
