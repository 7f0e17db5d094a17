package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tarry/tarry"
)

// A long line, as in minified JSON, is quoted only around its fault.
const runesBeforeFault, runesQuoted = 60, 110

var lineBreak = regexp.MustCompile(`\r\n?|\n`)

// fileFaults is all that is wrong with a flow file.
type fileFaults struct {
	path   string
	source []byte
	faults []tarry.FieldError
}

func (f *fileFaults) Error() string {
	return fmt.Sprintf("%s has %s", inputName(f.path), plural(len(f.faults), "fault"))
}

// print writes each fault as compilers do, so that editors can jump to it.
func (f *fileFaults) print(s *screen) {
	lines := lineBreak.Split(string(f.source), -1)
	for _, fault := range f.faults {
		s.linef("%s:%d:%d: %s: %s", inputName(f.path), fault.Line, fault.Column, fault.Field, fault.Message)
		if fault.Line < 1 || fault.Line > len(lines) || strings.TrimSpace(lines[fault.Line-1]) == "" {
			continue
		}
		quoted, indent := quoteAround([]rune(lines[fault.Line-1]), fault.Column)
		s.linef("%5d | %s", fault.Line, quoted)
		s.linef("%5s | %s^", "", strings.Repeat(" ", indent))
	}
}

// quoteAround returns a part of a line, and the room that it takes before the column.
func quoteAround(line []rune, column int) (quoted string, indent int) {
	at := min(max(column-1, 0), len(line))
	before := string(line[:at])
	if at > runesBeforeFault && len(line) > runesQuoted {
		before = "…" + string(line[at-runesBeforeFault:at])
	}
	return before + shorten(string(line[at:]), max(runesQuoted-len([]rune(before)), 2)), columns(printable(before))
}
