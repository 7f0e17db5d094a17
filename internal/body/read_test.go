package body

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/problem"
)

// echoServer answers with what Read returns, and checks at the end that all room came back.
func echoServer(t *testing.T, budget *Budget, limit int) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, release, err := budget.Read(w, r, limit)
		defer release()
		if p, ok := errors.AsType[*tarry.Problem](err); ok {
			problem.Write(w, p)
		} else if err != nil {
			t.Errorf("%v is not a problem", err)
		}
		_, _ = w.Write(raw)
	}))
	before := freeRoom(budget)
	t.Cleanup(func() {
		server.Close()
		if after := freeRoom(budget); after != before {
			t.Errorf("free room went from %v to %v", before, after)
		}
	})
	return server
}

func freeRoom(budget *Budget) (rooms [4][2]int64) {
	for i := range budget.pools {
		rooms[i] = [2]int64{free(budget.pools[i].room), free(budget.pools[i].work)}
	}
	return rooms
}

func free(room *semaphore.Weighted) (bytes int64) {
	if room == nil {
		return 0
	}
	for step := int64(1 << 30); step > 0; step /= 2 {
		if room.TryAcquire(step) {
			bytes += step
		}
	}
	room.Release(bytes)
	return bytes
}

func post(t *testing.T, server *httptest.Server, encoding string, body io.Reader) (int, []byte) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, body)
	request.Header.Set("Content-Encoding", encoding)
	response, err := server.Client().Do(request)
	if err != nil {
		t.Error(err)
		return 0, nil
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return response.StatusCode, answer
}

// begin sends a request's last headers and the start of its body, and leaves the socket open.
func begin(t *testing.T, server *httptest.Server, rest string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(conn, "POST / HTTP/1.1\r\nHost: tarry.test\r\n"+rest); err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantAnswer(t *testing.T, conn net.Conn, status int, detail string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != status || !bytes.Contains(answer, []byte(detail)) {
		t.Errorf("got %d %s, want %d with %q", response.StatusCode, answer, status, detail)
	}
}

func noise(size int) []byte {
	raw := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	return raw
}

func gzipped(raw []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(raw)
	_ = writer.Close()
	return packed.Bytes()
}

// chunked hides a body's length from the client.
func chunked(raw []byte) io.Reader { return io.MultiReader(bytes.NewReader(raw)) }

func TestReadReturnsBodiesUpToTheLimit(t *testing.T) {
	for limit, sizes := range map[int][]int{
		100:      {0, 1, 100},
		26_843:   {tinyBytes, tinyBytes + 1, 26_843},
		MaxBytes: {smallBytes, smallBytes + 1, mediumBytes + 1, MaxBytes},
	} {
		server := echoServer(t, NewBudget(), limit)
		for _, size := range sizes {
			raw := noise(size)
			packed := gzipped(raw)
			for encoding, body := range map[string]io.Reader{
				"": bytes.NewReader(raw), "identity": chunked(raw), "GZIP": bytes.NewReader(packed), "x-gzip": chunked(packed),
			} {
				if status, got := post(t, server, encoding, body); status != http.StatusOK || !bytes.Equal(got, raw) {
					t.Errorf("%d bytes as %q: got %d with %d bytes", size, encoding, status, len(got))
				}
			}
		}
	}
}

func TestReadRefuses(t *testing.T) {
	const limit = 8 << 10
	server := echoServer(t, NewBudget(), limit)
	packed := gzipped([]byte("hello"))
	corrupt := bytes.Clone(packed)
	corrupt[len(corrupt)-5]++
	for name, c := range map[string]struct {
		encoding string
		body     io.Reader
		status   int
		detail   string
	}{
		"a byte too many":       {"", bytes.NewReader(noise(limit + 1)), 413, "8 KiB"},
		"a chunk too many":      {"", chunked(noise(limit + 1)), 413, "8 KiB"},
		"gzip that unpacks big": {"gzip", bytes.NewReader(gzipped(make([]byte, 1<<20))), 413, "8 KiB"},
		"gzip of many nothings": {"gzip", chunked(bytes.Repeat(gzipped(nil), 1000)), 413, "8 KiB"},
		"not gzip":              {"gzip", strings.NewReader(`{"plain": true}`), 400, "gzip"},
		"half a gzip":           {"gzip", bytes.NewReader(packed[:len(packed)-3]), 400, "gzip"},
		"a wrong checksum":      {"gzip", bytes.NewReader(corrupt), 400, "checksum"},
		"brotli":                {"br", bytes.NewReader(packed), 415, "br"},
		"gzip twice":            {"gzip, gzip", bytes.NewReader(gzipped(packed)), 415, "gzip, gzip"},
	} {
		if status, got := post(t, server, c.encoding, c.body); status != c.status || !bytes.Contains(got, []byte(c.detail)) {
			t.Errorf("%s: got %d %s, want %d with %q", name, status, got, c.status, c.detail)
		}
	}
}

func TestDeclaredExcessIsRefusedBeforeItIsSent(t *testing.T) {
	wantAnswer(t, begin(t, echoServer(t, NewBudget(), 2*MaxBytes), "Content-Length: 16777217\r\n\r\n"), 413, "16 MiB")
	wantAnswer(t, begin(t, echoServer(t, NewBudget(), 100), "Content-Length: 101\r\n\r\n"), 413, "100 bytes")
}

var unfinished = []string{
	"Content-Length: 10\r\n\r\nhalf",
	"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
	"Content-Encoding: gzip\r\nContent-Length: 100\r\n\r\n" + string(gzipped([]byte("hello"))),
}

func TestCutOffBodies(t *testing.T) {
	server := echoServer(t, NewBudget(), MaxBytes)
	for _, request := range unfinished {
		conn := begin(t, server, request)
		_ = conn.CloseWrite()
		wantAnswer(t, conn, 400, "cut off")
	}
}

func TestStalledSendersTimeOut(t *testing.T) {
	budget := NewBudget()
	budget.pace.silence = 20 * time.Millisecond
	server := echoServer(t, budget, MaxBytes)
	for _, request := range unfinished {
		wantAnswer(t, begin(t, server, request), 408, "too slowly")
	}
}

// fillLargePool leaves uploads stalled in all the room for large bodies.
func fillLargePool(t *testing.T, budget *Budget, server *httptest.Server) (stalled []net.Conn) {
	for range 6 {
		stalled = append(stalled, begin(t, server, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", MaxBytes, noise(tinyBytes))))
	}
	for deadline := time.Now().Add(time.Minute); free(budget.pools[3].room) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the uploads took no room")
		}
	}
	return stalled
}

func TestStalledUploadsDoNotHoldUpCallbacks(t *testing.T) {
	budget := NewBudget()
	budget.patience, budget.rush.silence = 200*time.Millisecond, time.Hour
	server := echoServer(t, budget, MaxBytes)
	fillLargePool(t, budget, server)
	wantAnswer(t, begin(t, server, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", MaxBytes, noise(tinyBytes))), 503, "too many bodies")
	for _, size := range []int{200, smallBytes, mediumBytes} {
		if status, _ := post(t, server, "", chunked(noise(size))); status != http.StatusOK {
			t.Errorf("%d bytes: got %d", size, status)
		}
	}
}

func TestADeclaredLengthAloneTakesNoRoom(t *testing.T) {
	budget := NewBudget()
	server, before := echoServer(t, budget, MaxBytes), free(budget.pools[3].room)
	for range 20 {
		// The server says 100 Continue at its first read.
		wantAnswer(t, begin(t, server, fmt.Sprintf("Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", MaxBytes)), 100, "")
	}
	if after := free(budget.pools[3].room); after != before {
		t.Errorf("the room for large bodies went from %d to %d", before, after)
	}
}

func TestAStalledUploadGivesWay(t *testing.T) {
	budget := NewBudget()
	budget.patience, budget.pace.silence, budget.rush.silence = time.Minute, time.Hour, 10*time.Millisecond
	server := echoServer(t, budget, MaxBytes)
	stalled := fillLargePool(t, budget, server)
	if status, got := post(t, server, "", bytes.NewReader(noise(2*mediumBytes))); status != http.StatusOK {
		t.Errorf("got %d %s", status, got)
	}
	wantAnswer(t, stalled[0], 503, "came slowly")
}

func TestCopiesAreBudgeted(t *testing.T) {
	budget := NewBudget()
	budget.patience = time.Millisecond
	read := func(raw []byte) (release func(), err error) {
		_, release, err = budget.Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(raw)), MaxBytes)
		return release, err
	}
	controls, letters := bytes.Repeat([]byte{1}, 4<<20), bytes.Repeat([]byte{'a'}, 4<<20)
	for i, c := range []struct {
		raw  []byte
		fits bool
	}{{controls, true}, {controls, false}, {letters, true}} {
		release, err := read(c.raw)
		defer release()
		if (err == nil) != c.fits {
			t.Errorf("body %d: got %v", i, err)
		}
	}
}

func TestGrowingBodiesDoNotDeadlock(t *testing.T) {
	const limit = 2 * mediumBytes
	budget := NewBudget()
	budget.patience = time.Minute
	budget.rush.silence = time.Minute
	for i := range budget.pools {
		budget.pools[i].room = semaphore.NewWeighted(int64(2 * min(budget.pools[i].largestBody, limit)))
	}
	server := echoServer(t, budget, limit)
	raw := noise(mediumBytes + 1000)
	bodies := map[string][]byte{"": raw, "gzip": gzipped(raw)}
	var senders sync.WaitGroup
	for range 12 {
		for encoding, body := range bodies {
			senders.Go(func() {
				if status, got := post(t, server, encoding, chunked(body)); status != http.StatusOK || !bytes.Equal(got, raw) {
					t.Errorf("got %d with %d bytes", status, len(got))
				}
			})
		}
	}
	senders.Wait()
}

func TestAnAnswerThatHasBegunHoldsNoRoomForCopies(t *testing.T) {
	budget := NewBudget()
	before := freeRoom(budget)
	_, answer, release, err := budget.ReadToEcho(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(noise(2<<20))), MaxBytes)
	if err != nil {
		t.Fatal(err)
	}
	answer.WriteHeader(http.StatusCreated)
	if during := freeRoom(budget); during[3] != [2]int64{before[3][0] - 2<<20, before[3][1]} {
		t.Errorf("free room went from %v to %v", before, during)
	}
	if release(); freeRoom(budget) != before {
		t.Error("not all room came back")
	}
}

func FuzzRead(f *testing.F) {
	const limit = 8 << 10
	f.Add("gzip", gzipped([]byte("hello")), true)
	f.Add("x-gzip, identity", gzipped(make([]byte, limit+1)), false)
	f.Add("", noise(tinyBytes+1), true)
	f.Fuzz(func(t *testing.T, encoding string, sent []byte, declared bool) {
		budget, r := NewBudget(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(sent))
		if r.Header.Set("Content-Encoding", encoding); !declared {
			r.ContentLength = -1
		}
		before := freeRoom(budget)
		raw, release, err := budget.Read(httptest.NewRecorder(), r, limit)
		release()
		isClear := err == nil || problem.Is(err, 400) || problem.Is(err, 413) || problem.Is(err, 415)
		if !isClear || len(raw) > limit || freeRoom(budget) != before || err == nil && encoding == "" && !bytes.Equal(raw, sent) {
			t.Fatalf("got %d bytes, %v, and left the room %v", len(raw), err, freeRoom(budget))
		}
	})
}
