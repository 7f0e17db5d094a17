package testkit

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tarry/tarry"
)

// Client follows no redirect and never retries, so a test sees just what the server said.
var Client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 128},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       2 * Patience,
}

// FreeAddress picks a loopback port below the range that the system hands out
// by itself, so that nothing takes it while its server restarts.
func FreeAddress(t testing.TB) string {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.N(20_000))
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

// Caller makes plain HTTP requests to a server.
type Caller struct {
	T        testing.TB
	URL, Key string
}

// Reply is an answer that has been read whole.
type Reply struct {
	T      testing.TB
	Status int
	Header http.Header
	Body   string
}

// Send makes a request without the key. Headers come as name, value, name, value.
func (c *Caller) Send(method, url, body string, headers ...string) Reply {
	c.T.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		c.T.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return c.Exchange(request)
}

// Exchange is safe in any goroutine: a failure to connect is an error of the test, and status 0.
func (c *Caller) Exchange(request *http.Request) Reply {
	c.T.Helper()
	response, err := Client.Do(request)
	if err != nil {
		c.T.Error(err)
		return Reply{T: c.T}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.T.Error(err)
	}
	return Reply{c.T, response.StatusCode, response.Header, string(body)}
}

// Call makes a request to the API, with the key.
func (c *Caller) Call(method, path, body string) Reply {
	c.T.Helper()
	return c.Send(method, c.URL+path, body, "Authorization", "Bearer "+c.Key, "Content-Type", "application/json")
}

// Answer posts JSON to a callback URL.
func (c *Caller) Answer(url, body string) Reply {
	c.T.Helper()
	return c.Send(http.MethodPost, url, body, "Content-Type", "application/json")
}

// Create makes a wait from a request that is formatted as by fmt.Sprintf.
func (c *Caller) Create(request string, args ...any) tarry.Wait {
	c.T.Helper()
	return c.Call(http.MethodPost, "/v1/waits", fmt.Sprintf(request, args...)).Is(http.StatusCreated).Wait()
}

// Get reads a wait.
func (c *Caller) Get(id string) tarry.Wait {
	c.T.Helper()
	return c.Call(http.MethodGet, "/v1/waits/"+id, "").Is(http.StatusOK).Wait()
}

// Await blocks until a wait ends.
func (c *Caller) Await(id string) tarry.Wait {
	c.T.Helper()
	return c.Call(http.MethodGet, "/v1/waits/"+id+"?block="+Patience.String(), "").Is(http.StatusOK).Wait()
}

// History reads a wait's history.
func (c *Caller) History(id string) []tarry.Event {
	c.T.Helper()
	return Decode[tarry.History](c.Call(http.MethodGet, "/v1/waits/"+id+"/history", "").Is(http.StatusOK)).Items
}

// Metric reads one line of the metrics, such as `tarry_callbacks_total{result="late"}`.
func (c *Caller) Metric(name string) float64 {
	c.T.Helper()
	for line := range strings.Lines(c.Call(http.MethodGet, "/metrics", "").Is(http.StatusOK).Body) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	c.T.Fatalf("there is no metric %s", name)
	return 0
}

// Is fails the test unless the reply has this status, and each phrase in its body.
func (r Reply) Is(status int, phrases ...string) Reply {
	r.T.Helper()
	if r.Status != status {
		r.T.Fatalf("status %d, want %d: %.600s", r.Status, status, r.Body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Body, phrase) {
			r.T.Fatalf("the reply lacks %q: %.1500s", phrase, r.Body)
		}
	}
	return r
}

// Wait decodes the reply.
func (r Reply) Wait() tarry.Wait {
	r.T.Helper()
	return Decode[tarry.Wait](r)
}

// Receipt decodes the reply, which must be a 200.
func (r Reply) Receipt() tarry.Receipt {
	r.T.Helper()
	return Decode[tarry.Receipt](r.Is(http.StatusOK))
}

// Decode reads a reply's JSON.
func Decode[T any](r Reply) (value T) {
	r.T.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.T.Fatalf("%v: %.600s", err, r.Body)
	}
	return value
}
