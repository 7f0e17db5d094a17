package cli

import "fmt"

const (
	eraseLine = "\r\x1b[K"
	// With wrapping off, a line that is too long is cut, and can still be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// progress reports on something that takes long. A log gets a line only when
// there is news. A terminal also has a live line beneath, redrawn in place.
type progress struct {
	screen *screen
	live   bool // a live line is showing
	away   bool // the server is known to be away
}

// note writes a line that stays.
func (p *progress) note(format string, args ...any) {
	p.clear()
	p.screen.linef(format, args...)
}

// status replaces the live line.
func (p *progress) status(text string) {
	if p.screen.terminal && !p.screen.dumb {
		fmt.Fprint(p.screen, eraseLine+wrapOff+printable(text)+wrapOn)
		p.live = true
	}
}

func (p *progress) clear() {
	if p.live {
		fmt.Fprint(p.screen, eraseLine)
		p.live = false
	}
}

// outage notes when the server goes away and, for nil, when it is back.
func (p *progress) outage(err error) {
	switch {
	case err != nil && !p.away:
		p.note("Lost the server (%v). Still trying.", err)
	case err == nil && p.away:
		p.note("The server is back.")
	}
	p.away = err != nil
}
