package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarry/tarry"
)

const namesInALine = 5

// waitFollower shows a wait's progress, and then its result.
type waitFollower struct {
	progress
	stdout *screen
	last   *tarry.Wait
}

func (a *app) newWaitFollower() *waitFollower {
	return &waitFollower{progress: progress{screen: a.stderr}, stdout: a.stdout}
}

// introduce says what is being waited for.
func (f *waitFollower) introduce(wait *tarry.Wait) {
	f.last = wait
	f.note("%s %s.", wait.ID, expectation(wait))
}

func expectation(wait *tarry.Wait) string {
	switch {
	case wait.Status.Ended():
		return "has already ended"
	case wait.Mode != tarry.ModeWebhook:
		return "is waiting until " + deadline(wait)
	case wait.DueAt == nil:
		return fmt.Sprintf("is waiting for %s, with no deadline", awaited(wait))
	default:
		return fmt.Sprintf("is waiting for %s until %s", awaited(wait), deadline(wait))
	}
}

func awaited(wait *tarry.Wait) string {
	switch {
	case slices.Equal(wait.Pending, []string{"default"}) && wait.Expected == 1:
		return "an answer"
	case wait.Quorum < wait.Expected:
		return fmt.Sprintf("%d of %d parties", wait.Quorum, wait.Expected)
	default:
		return pendingNames(wait, namesInALine)
	}
}

func pendingNames(wait *tarry.Wait, few int) string {
	return someOf(wait.Pending, wait.Expected-wait.Received, few)
}

func deadline(wait *tarry.Wait) string {
	if wait.DueAt == nil {
		return "never"
	}
	return localTime(*wait.DueAt)
}

// await blocks until the wait that was introduced ends, or ctx does.
func (f *waitFollower) await(ctx context.Context, conn *connection) (*tarry.Wait, error) {
	defer f.clear()
	wait, err := conn.AwaitWait(ctx, f.last.ID, tarry.OnProgress(f.update))
	return wait, explainGone(err, f.last.ID)
}

func (f *waitFollower) update(wait *tarry.Wait, outage error) {
	if f.outage(outage); outage != nil {
		f.status("Reconnecting…")
		return
	}
	if wait.Received > f.last.Received {
		f.note("%s", news(f.last, wait))
	}
	if deadline(wait) != deadline(f.last) {
		f.note("The deadline is now %s.", deadline(wait))
	}
	f.last = wait
	f.status(strings.Join(append([]string{"Waiting"}, standing(wait)...), " · "))
}

// news names those who answered between two readings, if both name all who are pending.
func news(before, now *tarry.Wait) string {
	if len(now.Pending) < now.Expected-now.Received || len(before.Pending) < before.Expected-before.Received {
		return tally(now) + "."
	}
	answered := slices.DeleteFunc(slices.Clone(before.Pending), func(name string) bool { return slices.Contains(now.Pending, name) })
	return fmt.Sprintf("Heard from %s: %s.", someOf(answered, len(answered), namesInALine), tally(now))
}

func tally(wait *tarry.Wait) string {
	text := fmt.Sprintf("%d of %d answered", wait.Received, wait.Expected)
	if wait.Approved != nil {
		text += fmt.Sprintf(", %d yes", *wait.Approved)
	}
	if wait.Quorum < wait.Expected {
		text += fmt.Sprintf(", %d needed", wait.Quorum)
	}
	return text
}

// standing is what a live line says about a wait.
func standing(wait *tarry.Wait) (parts []string) {
	if wait.DueAt != nil {
		parts = append(parts, span(max(time.Until(wait.DueAt.Time), 0))+" left")
	}
	if wait.Expected > 1 {
		parts = append(parts, tally(wait), "pending: "+pendingNames(wait, namesInALine))
	}
	return parts
}

// finish prints an ended wait, and returns its exit code.
func (f *waitFollower) finish(wait *tarry.Wait) error {
	if err := f.stdout.json(wait); err != nil {
		return err
	}
	// Last, so that on a terminal a long result does not push it out of sight.
	f.note("%s", wait.Message)
	return exitFor(wait.Status)
}
