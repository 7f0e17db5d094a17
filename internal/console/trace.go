package console

import (
	"path"
	"strconv"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

// trace is what a run did, as far as one diagram asks. It reads only the
// instances that are drawn, so a run of a million steps costs what its file does.
type trace struct {
	run   *tarry.Run
	known map[string]*tarry.RunStep
	fetch func(path string) (*tarry.RunStep, error) // nil when all are known
	err   error

	// focus is the path of a step, or of a loop's item with its final "/". It
	// picks the item of every loop around it.
	focus string
	// hotspots pick the items of other loops, and the first is the default focus.
	hotspots []string
}

func newTrace(run *tarry.Run) *trace {
	t := &trace{run: run, known: make(map[string]*tarry.RunStep, len(run.Steps))}
	for i := range run.Steps {
		t.known[run.Steps[i].Path] = &run.Steps[i]
	}
	return t
}

func (t *trace) focusOn(path string) {
	if t.focus = path; path == "" && len(t.hotspots) > 0 {
		t.focus = t.hotspots[0]
	}
}

// selected returns the path of the step in focus. An item stands for its loop.
func (t *trace) selected() string { return selectedBy(t.focus) }

func selectedBy(focus string) string {
	if item, isItem := strings.CutSuffix(focus, "/"); isItem {
		return path.Dir(item)
	}
	return focus
}

// at returns the instance at a path, or nil.
func (t *trace) at(path string) *tarry.RunStep {
	step, asked := t.known[path]
	if !asked && t.fetch != nil && t.err == nil {
		step, t.err = t.fetch(path)
		t.known[path] = step
	}
	return step
}

func itemPrefix(loop string, index int) string { return loop + "/" + strconv.Itoa(index) + "/" }

// blockPrefix returns where the instances of a block are. A retry may have begun
// it anew under KEY~2, KEY~3 and so on, and the last of these counts.
func (t *trace) blockPrefix(owner string, block *flow.Block) string {
	prefix := owner + "/" + block.Key + "/"
	for again := 2; again <= t.run.Retries+1 && len(block.Steps) > 0; again++ {
		if anew := owner + "/" + block.Key + "~" + strconv.Itoa(again) + "/"; t.at(anew+block.Steps[0].ID) != nil {
			prefix = anew
		}
	}
	return prefix
}

// item returns which of a loop's items or rounds to draw, and how many it has.
func (t *trace) item(loop *tarry.RunStep, block *flow.Block) (index, size int) {
	switch {
	case loop.Total != nil:
		size = *loop.Total
	case loop.Done != nil:
		if size = *loop.Done; t.at(itemPrefix(loop.Path, size)+block.Steps[0].ID) != nil {
			size++
		}
		index = size - 1
	}
	for _, inside := range append([]string{t.focus}, t.hotspots...) {
		if rest, found := strings.CutPrefix(inside, loop.Path+"/"); found {
			number, _, _ := strings.Cut(rest, "/")
			if picked, err := strconv.Atoi(number); err == nil {
				index = picked
				break
			}
		}
	}
	return max(min(index, size-1), 0), size
}
