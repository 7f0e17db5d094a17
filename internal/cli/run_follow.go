package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const (
	// loopLinesAtATime bounds what one reading says about the steps in loops.
	loopLinesAtATime = 20
	// waitsWatched is how many waits have their answers reported one by one.
	waitsWatched    = 5
	stepsInLiveLine = 3
)

// runFollower shows the progress of a run's steps, and then its result.
type runFollower struct {
	progress
	stdout   *screen
	client   *tarry.Client
	fewURLs  int
	steps    *stepWatch
	unshown  []tarry.RunStep        // news whose wait could not be read yet
	watching map[string]*tarry.Wait // by the step's path
}

func (a *app) newRunFollower(cmd *cli.Command, conn *connection) *runFollower {
	return &runFollower{
		progress: progress{screen: a.stderr}, stdout: a.stdout, client: conn.retryingFor(0),
		fewURLs: urlsShown(cmd, a.stderr), watching: map[string]*tarry.Wait{},
	}
}

// await blocks until the run ends, or ctx does.
func (f *runFollower) await(ctx context.Context, run *tarry.Run) (*tarry.Run, error) {
	defer f.clear()
	f.note("%s is a run of %s, version %d.", run.ID, run.Flow, run.Version)
	f.steps = newStepWatch(f.client, run.ID)
	ended, err := f.client.AwaitRun(ctx, run.ID, tarry.OnRunProgress(func(now *tarry.Run, outage error) {
		if f.outage(outage); outage != nil {
			f.status("Reconnecting…")
			return
		}
		f.reportAnswers(ctx)
		f.reportSteps(ctx, now)
		f.status(f.liveLine())
	}))
	if err != nil {
		return nil, explainGone(err, run.ID)
	}
	f.outage(nil)
	f.reportSteps(ctx, ended)
	return ended, nil
}

// reportSteps leaves out the steps that complete in a loop, which has its count.
func (f *runFollower) reportSteps(ctx context.Context, run *tarry.Run) {
	changed := slices.Concat(f.unshown, f.steps.changes(ctx, run))
	f.unshown = nil
	room, omitted := max(loopLinesAtATime, f.fewURLs), 0
	for _, step := range inOrderOfEvents(changed) {
		if f.steps.inLoop(step.Path) && f.watching[step.Path] == nil {
			if step.Status == tarry.StepComplete {
				continue
			}
			if room--; room < 0 {
				omitted++
				continue
			}
		}
		if step.Status.Ended() {
			delete(f.watching, step.Path)
			f.note("%s", strings.TrimSpace(step.Path+": "+stepStatus(&step)+". "+step.Error))
		} else if f.introduce(ctx, &step) != nil {
			f.unshown = append(f.unshown, step)
		}
	}
	if omitted > 0 {
		f.note("and %d more in loops: tarry runs show %s --all", omitted, run.ID)
	}
}

// inOrderOfEvents puts a step's ending after the endings of the steps inside it.
func inOrderOfEvents(steps []tarry.RunStep) (ordered []tarry.RunStep) {
	var around []tarry.RunStep
	leave := func(path string) {
		for last := len(around) - 1; last >= 0 && !strings.HasPrefix(path, around[last].Path+"/"); last-- {
			ordered, around = append(ordered, around[last]), around[:last]
		}
	}
	for _, step := range steps {
		// A handler runs after its step has taken the exit.
		if leave(strings.Replace(step.Path, "/on.", " ", 1)); step.Status.Ended() {
			around = append(around, step)
		} else {
			ordered = append(ordered, step)
		}
	}
	leave("")
	return ordered
}

// introduce says what a step waits for, and how to answer it.
func (f *runFollower) introduce(ctx context.Context, step *tarry.RunStep) error {
	wait, err := f.client.GetWait(ctx, step.WaitID, tarry.WithoutPayloads())
	if err != nil || wait.Status.Ended() {
		return err
	}
	showsURLs := wait.Mode == tarry.ModeWebhook && f.fewURLs > 0
	if showsURLs {
		urls, err := f.client.WaitURLs(ctx, wait.ID)
		if err != nil {
			return err
		}
		wait.URLs = *urls
	}
	f.note("%s %s.", step.Path, expectation(wait))
	if showsURLs {
		f.screen.howToAnswer(wait, wait.Title != "", f.fewURLs)
	} else if wait.Mode == tarry.ModeWebhook && wait.Notify == nil {
		f.note("  Its URLs are secret. Get them with: tarry waits urls %s", wait.ID)
	}
	if len(f.watching) < waitsWatched {
		f.watching[step.Path] = wait
	}
	return nil
}

func (f *runFollower) reportAnswers(ctx context.Context) {
	for path, before := range f.watching {
		wait, err := f.client.GetWait(ctx, before.ID, tarry.WithoutPayloads())
		if err != nil || wait.Status.Ended() { // the step's own ending says the rest
			continue
		}
		if f.watching[path] = wait; wait.Received > before.Received {
			f.note("%s: %s", path, news(before, wait))
		}
	}
}

func (f *runFollower) liveLine() string {
	live := f.steps.live()
	slices.SortStableFunc(live, func(a, b tarry.RunStep) int { return a.StartedAt.Compare(b.StartedAt.Time) })
	var parts []string
	for _, step := range live[:min(len(live), stepsInLiveLine)] {
		part := []string{step.Path + ": " + stepStatus(&step)}
		if wait := f.watching[step.Path]; wait != nil {
			part = append(part, standing(wait)...)
		}
		parts = append(parts, strings.Join(part, " · "))
	}
	if rest := len(live) - len(parts); rest > 0 {
		parts = append(parts, fmt.Sprintf("%d more", rest))
	}
	return strings.Join(parts, " | ")
}

// finish prints an ended run, and returns its exit code.
func (f *runFollower) finish(run *tarry.Run) error {
	if err := f.stdout.json(run); err != nil {
		return err
	}
	f.note("%s", outcomeOf(run))
	if run.Status == tarry.RunFailed && run.FailedBy != nil && run.FailedBy.Exit != tarry.StepRejected {
		f.note("Take it up again with: tarry runs retry %s", run.ID)
	}
	return exitForRun(run)
}

func outcomeOf(run *tarry.Run) string {
	if run.Error != "" {
		return "Failed. " + run.Error
	}
	return run.Message
}

// stepStatus is a step's status, with how far a loop has come.
func stepStatus(step *tarry.RunStep) string {
	switch {
	case step.Done == nil:
		return string(step.Status)
	case step.Total == nil:
		return fmt.Sprintf("%s, %d done", step.Status, *step.Done)
	default:
		return fmt.Sprintf("%s, %d of %d done", step.Status, *step.Done, *step.Total)
	}
}
