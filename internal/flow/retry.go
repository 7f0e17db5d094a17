package flow

import (
	"slices"

	"github.com/tarry/tarry"
)

// retry walks the run again from its first step. It passes the steps that the
// run had passed, and revives the others: the one that failed, those around it,
// and those that were cancelled with it. A step that was cancelled inside one
// that the run had passed, such as the loser of a race, is never reached.
func (x *execution) retry() {
	h := x.header()
	h.Status, h.EndedAt, h.Ending = tarry.RunRunning, 0, nil
	h.Retries++
	x.enter(doVisit, x.Version.Flow.Body, "", ref{At: triggerName})
}

func (x *execution) visit(path string, input ref) {
	i := x.find(path)
	if i == nil {
		x.start(path, input)
		return
	}
	if output, passed := i.passedOn(); passed {
		x.goOn(doVisit, i, output)
		return
	}
	switch handler := i.step.handler(i.status); i.Handler {
	case handlerRunning: // the exit stands, and what failed is in its handler
		x.enter(doVisit, handler, i.prefix(handler), i.Out)
	case handlerDone: // its end or skip is what failed a step further out
		i.beginAnew(handler)
		i.Handler = ""
		x.revive(i)
	default:
		x.revive(i)
	}
}

func (x *execution) revive(i *instance) {
	aborted := i.Aborted
	x.open(i)
	switch {
	case i.Kind == KindWait:
		x.reviveWait(i)
	case i.Kind == KindHTTP:
		x.reviveRequest(i, aborted)
	case i.Kind == KindCall:
		x.reviveCall(i, aborted)
	case i.Kind == KindParallel:
		x.enterBranches(doVisit, i)
	case i.Kind == KindSwitch && i.Case != "":
		chosen := i.step.Blocks[slices.IndexFunc(i.step.Blocks, func(block *Block) bool { return block.Key == i.Case })]
		x.enter(doVisit, chosen, i.prefix(chosen), i.In)
	case i.Limit == 0: // not a loop, or one whose settings failed
		x.begin(i)
	case i.Kind == KindEach:
		x.push(task{Do: doProceed, Path: i.path})
		if i.Done < i.Next {
			x.push(task{Do: doReopen, Path: i.path, Index: i.Next - 1, Left: i.Next - i.Done})
		}
	case i.Done < i.Next:
		x.enter(doVisit, i.step.Blocks[0], i.loopPrefix(i.Done), i.Last)
	default:
		if i.Exhausted { // or else the retry could only fail in the same way
			i.Limit, i.Exhausted = i.Limit+i.Total, false
		}
		x.push(task{Do: doProceed, Path: i.path})
	}
}
