package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// Indents may add freeIndentBytes to JSON, and maxIndentGrowth times its size.
const freeIndentBytes, maxIndentGrowth = 1 << 20, 8

// screen is standard output or standard error. What is written through linef,
// table and json cannot act on a terminal, whoever wrote the text in it.
type screen struct {
	out      io.Writer
	terminal bool
	dumb     bool  // it would print control codes, not obey them
	err      error // the first failed write
}

func newScreen(out io.Writer) *screen {
	file, ok := out.(*os.File)
	return &screen{out: out, terminal: ok && term.IsTerminal(int(file.Fd())), dumb: isDumb()}
}

// isDumb covers Windows' older console, which obeys codes only if it is told to.
func isDumb() bool {
	return os.Getenv("TERM") == "dumb" || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == ""
}

func (s *screen) Write(p []byte) (int, error) {
	n, err := s.out.Write(p)
	if s.err == nil {
		s.err = err
	}
	return n, err
}

// linef writes exactly one line.
func (s *screen) linef(format string, args ...any) {
	fmt.Fprintln(s, printable(fmt.Sprintf(format, args...)))
}

func (s *screen) blankLine() { fmt.Fprintln(s) }

// json writes a value with its digits and strings as they came.
func (s *screen) json(value any) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := string(indented(buffer.Bytes()))
	if s.terminal {
		// The rest can only be inside strings, where an escape means the same.
		text = escapeControls(text, func(r rune) string {
			if r == '\n' {
				return "\n"
			}
			return fmt.Sprintf(`\u%04x`, r)
		})
	}
	_, err := io.WriteString(s, text)
	return err
}

// indented leaves JSON on one line if its indents would dwarf it. A party could
// otherwise send 16 MiB, nested 1,000 deep, and have 16 GiB held in memory.
func indented(compact []byte) []byte {
	const indent = "  "
	room := maxIndentGrowth*len(compact) + freeIndentBytes
	tokens := jsontext.NewDecoder(bytes.NewBuffer(compact), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err := tokens.ReadToken(); err == nil; _, err = tokens.ReadToken() {
		if room -= len(indent) * tokens.StackDepth(); room < 0 {
			return compact
		}
	}
	var text bytes.Buffer
	_ = json.Indent(&text, compact, "", indent) // it has just been encoded
	return text.Bytes()
}

// printable spells out the characters that move the cursor or reorder text.
func printable(text string) string {
	return escapeControls(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func escapeControls(text string, escape func(rune) string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			escaped.WriteString(escape(r))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
