package cli

import (
	"fmt"

	"github.com/tarry/tarry"
)

const (
	exitComplete = 0
	exitError    = 1 // the command's own errors, never an ending
	exitTimeout  = 2
	exitRejected = 3
	exitStopped  = 4 // cancelled or failed
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// exitFor is what a command that followed something to its end returns.
func exitFor(status tarry.Status) error {
	switch status {
	case tarry.StatusComplete:
		return nil
	case tarry.StatusTimeout:
		return exitCode(exitTimeout)
	case tarry.StatusRejected:
		return exitCode(exitRejected)
	default:
		return exitCode(exitStopped)
	}
}
