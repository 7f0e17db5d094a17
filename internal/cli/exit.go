package cli

import (
	"cmp"
	"fmt"

	"github.com/tarry/tarry"
)

const (
	exitComplete = 0
	exitError    = 1 // the command's own errors, never an ending
	exitTimeout  = 2
	exitRejected = 3
	exitStopped  = 4 // any other ending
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

// exitForRun gives a run the code of the wait that stopped or failed it.
func exitForRun(run *tarry.Run) error {
	if run.Status == tarry.RunComplete {
		return nil
	}
	switch cmp.Or(run.StoppedBy, run.FailedBy, &tarry.StepExit{}).Exit {
	case tarry.StepTimeout:
		return exitCode(exitTimeout)
	case tarry.StepRejected:
		return exitCode(exitRejected)
	default:
		return exitCode(exitStopped)
	}
}
