//go:build linux

package node

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarry/tarry/internal/testkit"
)

// memoryCap is checked against the server's peak resident size, which needs no privilege.
const memoryCap = 1 << 30

// underSiege runs a load on a new server, which must keep within memoryCap and
// acknowledge every ordinary create and callback meanwhile.
func underSiege(t *testing.T, load func(p *testkit.Process)) {
	p := testkit.StartProcess(t, testkit.ProcessOptions{})
	var took []time.Duration
	ordinary := func() {
		w, start := p.Create(`{}`), time.Now()
		p.Answer(w.CallbackURL, `{"ok": true}`).Is(http.StatusOK, "complete")
		took = append(took, time.Since(start).Round(time.Millisecond))
		<-time.After(10 * time.Millisecond)
	}
	stop := meanwhile(t, 1, ordinary)
	load(p)
	stop()
	ordinary()

	peak := peakMemory(t, p)
	slices.Sort(took)
	t.Logf("peak memory %.0f MiB; %d ordinary callbacks, median %s, slowest %s", mebibytes(peak), len(took), took[len(took)/2], took[len(took)-1])
	if peak > memoryCap {
		t.Errorf("the cap is %.0f MiB", mebibytes(memoryCap))
	}
}

func peakMemory(t *testing.T, p *testkit.Process) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	must(t, err)
	kibibytes, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	must(t, err)
	return kibibytes << 10
}

// exchange is one request on a connection of its own, which the test drives by hand.
type exchange struct {
	t *testing.T
	*net.TCPConn
}

// begin sends the head of a request, with the key.
func begin(t *testing.T, p *testkit.Process, method, url string, length int, headers ...string) exchange {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	e := exchange{t, conn.(*net.TCPConn)}
	// Small buffers keep hundreds of stalled transfers from filling the kernel's memory.
	_, _, _ = e.SetWriteBuffer(128<<10), e.SetReadBuffer(128<<10), e.SetDeadline(time.Now().Add(4*testkit.Patience))
	lines := append([]string{"Host: tarry.test", "Authorization: Bearer " + p.Key, fmt.Sprint("Content-Length: ", length)}, headers...)
	_, err = fmt.Fprintf(e, "%s %s HTTP/1.1\r\n%s\r\n\r\n", method, strings.TrimPrefix(url, p.URL), strings.Join(lines, "\r\n"))
	must(t, err)
	return e
}

// send does not wait, because a refusal comes before the body has been taken.
func (e exchange) send(body []byte) exchange {
	go func() { _, _ = e.Write(body) }()
	return e
}

// reply reads the whole answer, and keeps its start.
func (e exchange) reply() testkit.Reply {
	defer e.Close()
	response, err := http.ReadResponse(bufio.NewReader(e), nil)
	must(e.t, err)
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, 2000))
	must(e.t, err)
	_, err = io.Copy(io.Discard, response.Body)
	must(e.t, err)
	return testkit.Reply{T: e.t, Status: response.StatusCode, Header: response.Header, Body: string(start)}
}

// head reads no more than the answer's status and headers.
func (e exchange) head() testkit.Reply {
	response, err := http.ReadResponse(bufio.NewReader(e), nil) //nolint:bodyclose // closing would read it all
	must(e.t, err)
	return testkit.Reply{T: e.t, Status: response.StatusCode, Header: response.Header}
}

// tally counts answers by status.
type tally struct {
	mu     sync.Mutex
	counts map[int]int
}

// add takes the answer that was wanted, or one that says to come back.
func (c *tally) add(reply testkit.Reply, status int, phrases ...string) {
	reply.T.Helper()
	if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
		reply.Is(status, phrases...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[int]int{}
	}
	c.counts[reply.Status]++
}

// persist does as a 503 says, and returns the first other answer.
func persist(try func() testkit.Reply) (reply testkit.Reply) {
	for giveUp := time.Now().Add(6 * testkit.Patience); ; time.Sleep(100 * time.Millisecond) {
		if reply = try(); reply.Status != http.StatusServiceUnavailable || time.Now().After(giveUp) {
			return reply
		}
	}
}
