//go:build linux

package node

import (
	"encoding/binary"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

var (
	// A call that another thread interrupts takes two lines.
	callLine    = regexp.MustCompile(`^(\d+) +(\w+)\(\d+<([^>]*)>(.*)`)
	resumedLine = regexp.MustCompile(`^(\d+) +<\.\.\. \w+ resumed>(.*)`)
	mark        = regexp.MustCompile(`mark-\w+-\d+-\d+\.`)
)

const frameHeaderBytes = 24 // in SQLite's log; each is followed by its page

type systemCall struct {
	name, file string
	arguments  string
	covers     marks // for a sync, what had been committed when it began
}

func (c *systemCall) onLog() bool { return strings.HasSuffix(c.file, "-wal") }

func (c *systemCall) isSync() bool { return c.onLog() && strings.HasSuffix(c.name, "sync") }

func (c *systemCall) bytes() string {
	quoted, _ := strconv.QuotedPrefix(c.arguments[max(0, strings.IndexByte(c.arguments, '"')):])
	text, _ := strconv.Unquote(quoted)
	return text
}

type marks map[string]bool

// syncAudit follows the mark in each request: from its socket into a page of the
// log, past its transaction's last frame, through a sync, to the response.
type syncAudit struct {
	asked                      map[string]string // by socket
	written, committed, synced marks
	inLastFrame                bool

	afterSync, beforeSync, syncs int
}

func auditSyncs(trace string) *syncAudit {
	a := &syncAudit{asked: map[string]string{}, written: marks{}, committed: marks{}, synced: marks{}}
	byThread := map[string]*systemCall{}
	for line := range strings.Lines(trace) {
		var call *systemCall
		if parts := callLine.FindStringSubmatch(line); parts != nil {
			call = &systemCall{name: parts[2], file: parts[3], arguments: parts[4]}
			byThread[parts[1]] = call
			a.began(call)
		} else if parts := resumedLine.FindStringSubmatch(line); parts != nil && byThread[parts[1]] != nil {
			call = byThread[parts[1]]
			call.arguments += parts[2]
		}
		if call != nil && !strings.HasSuffix(line, "<unfinished ...>\n") {
			a.returned(call)
		}
	}
	return a
}

func (a *syncAudit) began(call *systemCall) {
	switch asked := a.asked[call.file]; {
	case call.isSync():
		call.covers = maps.Clone(a.committed)
	case call.name == "write" && asked != "" && strings.HasPrefix(call.bytes(), "HTTP/1.1 2"):
		if delete(a.asked, call.file); a.synced[asked] {
			a.afterSync++
		} else {
			a.beforeSync++
		}
	}
}

func (a *syncAudit) returned(call *systemCall) {
	switch {
	case call.isSync() && strings.HasSuffix(call.arguments, "= 0"):
		maps.Copy(a.synced, call.covers)
		a.syncs++
	case call.name == "read" && strings.HasPrefix(call.file, "socket:"):
		if found := mark.FindString(call.bytes()); found != "" {
			a.asked[call.file] = found
		}
	case call.name == "pwrite64" && call.onLog():
		a.logged(call.bytes())
	}
}

func (a *syncAudit) logged(bytes string) {
	if len(bytes) == frameHeaderBytes {
		a.inLastFrame = binary.BigEndian.Uint32([]byte(bytes[4:])) != 0 // only that frame has the database's size
		return
	}
	for _, found := range mark.FindAllString(bytes, -1) {
		a.written[found] = true
	}
	if a.inLastFrame {
		maps.Copy(a.committed, a.written)
	}
}
