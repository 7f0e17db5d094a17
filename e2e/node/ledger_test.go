package node

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/testkit"
)

// ledger makes waits of two parties, answers for the first, and keeps what was acknowledged.
type ledger struct {
	padding int

	mu       sync.Mutex
	promises []promise
}

type promise struct {
	id, data string
	answer   string // empty unless it was acknowledged
	openPath string // of the party that has not answered
}

// add returns its last reply, which is a 200 if all was acknowledged.
func (l *ledger) add(p *testkit.Process) testkit.Reply {
	unique := func() string { return `"` + rand.Text() + strings.Repeat(".", l.padding) + `"` }
	data, answer := unique(), unique()
	reply := p.Call(http.MethodPost, "/v1/waits", fmt.Sprintf(`{"callbacks": ["first", "second"], "data": %s}`, data))
	if reply.Status != http.StatusCreated {
		return reply
	}
	w := reply.Wait()
	if reply = p.Answer(w.CallbackURLs["first"], answer); reply.Status != http.StatusOK {
		answer = ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promises = append(l.promises, promise{w.ID, data, answer, strings.TrimPrefix(w.CallbackURLs["second"], p.URL)})
	return reply
}

func (l *ledger) soFar() []promise {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.promises)
}

// checkKept also uses each wait's open URL.
func checkKept(t *testing.T, p *testkit.Process, promises []promise) {
	t.Helper()
	const workers = 8
	together(workers, func(worker int) {
		for i := worker; i < len(promises); i += workers {
			promised := promises[i]
			receipt, stored := p.Answer(p.URL+promised.openPath, `{}`).Receipt(), p.Get(promised.id)
			answerKept := string(stored.Calls["first"].Body) == promised.answer && receipt.Status == tarry.ReceiptComplete
			if string(stored.Data) != promised.data || promised.answer != "" && !answerKept {
				t.Errorf("%s lost what was acknowledged; it is %s with %d answers", promised.id, stored.Status, stored.Received)
				return
			}
		}
	})
}
