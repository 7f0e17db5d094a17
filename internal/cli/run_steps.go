package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

// pagesAtATime keeps a run with thousands of open steps from flooding the server.
const pagesAtATime = 20

// stepWatch finds what has changed among the steps of a run, and of the runs
// that it calls. It reads only the pages that can still change, in turn.
type stepWatch struct {
	client *tarry.Client
	pages  []*watchedPage
	loops  map[string]bool // by path
}

type watchedPage struct {
	runID, cursor string
	prefix        string // of the paths in a called run
	hasNext       bool
	runEnded      *bool
	seen          map[string]tarry.RunStep
	live          []tarry.RunStep
}

func newStepWatch(client *tarry.Client, runID string) *stepWatch {
	w := &stepWatch{client: client, loops: map[string]bool{}}
	w.add(runID, "", "", new(false))
	return w
}

func (w *stepWatch) add(runID, cursor, prefix string, runEnded *bool) {
	w.pages = append(w.pages, &watchedPage{runID: runID, cursor: cursor, prefix: prefix, runEnded: runEnded})
}

// changes returns the steps that have ended, or got a wait, since the last call.
// A page that cannot be read just now keeps its news for the next.
func (w *stepWatch) changes(ctx context.Context, run *tarry.Run) (changed []tarry.RunStep) {
	var read []*watchedPage
	for budget := pagesAtATime; budget > 0 && len(w.pages) > 0; budget-- {
		p := w.pages[0]
		steps, err := w.read(ctx, p, run)
		if tarry.IsStatus(err, http.StatusNotFound) { // a called run that has been purged
			w.pages = w.pages[1:]
			continue
		} else if err != nil {
			break
		}
		w.pages = w.pages[1:]
		changed = append(changed, w.compare(p, steps)...)
		if len(p.live) > 0 || !p.hasNext && !*p.runEnded {
			read = append(read, p)
		}
	}
	w.pages = append(w.pages, read...)
	return changed
}

func (w *stepWatch) read(ctx context.Context, p *watchedPage, run *tarry.Run) (_ *tarry.StepPage, err error) {
	if p.cursor != "" {
		return w.client.ListRunSteps(ctx, p.runID, tarry.StepFilter{Cursor: p.cursor})
	}
	if p.runID != run.ID {
		if run, err = w.client.GetRun(ctx, p.runID); err != nil {
			return nil, err
		}
	}
	*p.runEnded = run.Status.Ended()
	return &tarry.StepPage{Items: run.Steps, Next: run.NextSteps}, nil
}

func (w *stepWatch) compare(p *watchedPage, steps *tarry.StepPage) (changed []tarry.RunStep) {
	before := p.seen
	p.seen, p.live = make(map[string]tarry.RunStep, len(steps.Items)), nil
	for _, step := range steps.Items {
		step.Path = p.prefix + step.Path
		last, known := before[step.Path]
		if p.seen[step.Path] = step; step.Kind == string(flow.KindEach) || step.Kind == string(flow.KindRepeat) {
			w.loops[step.Path] = true
		}
		if step.Status.Ended() {
			if !known || !last.Status.Ended() {
				changed = append(changed, step)
			}
			continue
		}
		p.live = append(p.live, step)
		if step.WaitID != last.WaitID {
			changed = append(changed, step)
		}
		if step.RunID != last.RunID {
			w.add(step.RunID, "", step.Path+"/call/", new(false))
		}
	}
	if steps.Next != "" && !p.hasNext {
		p.hasNext = true
		w.add(p.runID, steps.Next, p.prefix, p.runEnded)
	}
	return changed
}

// live returns the steps that were open when they were last read.
func (w *stepWatch) live() (steps []tarry.RunStep) {
	for _, p := range w.pages {
		steps = append(steps, p.live...)
	}
	return steps
}

func (w *stepWatch) inLoop(path string) bool {
	for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if w.loops[path[:end]] {
			return true
		}
	}
	return false
}
