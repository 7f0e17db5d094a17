package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
)

// Going down into a step is always a task on the agenda. Coming back up happens
// at once. So whatever a cancelled task would have done, a retry can tell from
// the rows alone.

func (x *execution) push(t task) {
	if h := x.header(); t.Do != doProceed || !slices.Contains(h.Agenda, t) {
		h.Agenda = append(h.Agenda, t)
	}
}

func (x *execution) do(t task) {
	switch t.Do {
	case doStart:
		x.start(t.Path, t.Input)
	case doVisit:
		x.visit(t.Path, t.Input)
	case doReopen:
		x.reopenItem(x.get(t.Path), t.Index, t.Left)
	case doProceed:
		switch i := x.get(t.Path); i.Kind {
		case KindEach:
			x.check(i, x.proceedEach(i))
		case KindRepeat:
			x.check(i, x.proceedRepeat(i))
		default:
			x.check(i, x.join(i))
		}
	}
}

func (x *execution) wake(w Wake) {
	if w.Call != nil && w.Call.Order != "" {
		x.obey(w.Call)
		return
	}
	switch i := x.find(w.Path); {
	case i == nil, w.ID == 0:
	case w.ID == i.Wait:
		x.waitEnded(i, w)
	case w.ID == i.Request:
		x.requestEnded(i, w)
	case w.ID == i.Run && w.Call != nil:
		x.callEnded(i, w)
	}
}

// enter goes into a block whose steps' paths begin with prefix.
func (x *execution) enter(do verb, block *Block, prefix string, input ref) {
	if len(block.Steps) == 0 {
		x.blockEnded(block, prefix, input)
		return
	}
	x.push(task{Do: do, Path: prefix + block.Steps[0].ID, Input: input})
}

// goOn goes to what follows a step.
func (x *execution) goOn(do verb, i *instance, output ref) {
	prefix, _ := splitPath(i.path)
	if next := i.step.next(); next != nil {
		x.push(task{Do: do, Path: prefix + next.ID, Input: output})
	} else {
		x.blockEnded(i.step.In, prefix, output)
	}
}

func (x *execution) start(path string, input ref) {
	h := x.header()
	if h.Instances >= MaxInstances {
		x.abandon(ending{Status: tarry.RunFailed, Cause: exit{
			Path: path, Exit: tarry.StepError,
			Message: fmt.Sprintf("the run has reached %d steps, which is the most; split the work among called flows", MaxInstances),
		}})
		return
	}
	h.Instances++
	step := x.stepAt(path)
	i := &instance{path: path, seq: h.Instances, step: step, state: state{Kind: step.Kind, Began: x.now(), In: input}}
	x.instances[path] = i
	x.open(i)
	x.begin(i)
}

// open makes an instance live.
func (x *execution) open(i *instance) {
	x.touch(i.path)
	i.status, i.Ended, i.Out, i.Error, i.Aborted = tarry.StepRunning, 0, ref{}, "", false
	if i.Kind == KindHTTP {
		x.header().Requests++
	}
}

// close is the inverse of open.
func (x *execution) close(i *instance, status tarry.StepStatus, output ref) {
	x.touch(i.path)
	i.status, i.Ended, i.Out = status, x.now(), output
	if i.Kind == KindHTTP {
		x.header().Requests--
	}
}

func (x *execution) begin(i *instance) {
	var err error
	switch i.Kind {
	case KindWait:
		err = x.beginWait(i)
	case KindHTTP:
		err = x.beginRequest(i)
	case KindSet:
		err = x.set(i)
	case KindSwitch:
		err = x.beginSwitch(i)
	case KindParallel:
		x.enterBranches(doStart, i)
	case KindEach:
		err = x.beginEach(i)
	case KindRepeat:
		err = x.beginRepeat(i)
	case KindCall:
		err = x.beginCall(i)
	case KindFail:
		err = x.fail(i)
	}
	x.check(i, err)
}

// check takes a step's error exit, if there is an error.
func (x *execution) check(i *instance, err error) {
	if err != nil {
		x.settle(i, outcome{Status: tarry.StepError, Message: err.Error()})
	}
}

// outcome is how a step's own work ended.
type outcome struct {
	Status  tarry.StepStatus `json:"status"`
	Message string           `json:"message,omitzero"`
	Output  *ref             `json:"output,omitzero"` // nil passes its input through
}

func (x *execution) settle(i *instance, o outcome) {
	switch {
	case o.Status != tarry.StepComplete:
		x.takeExit(i, exit{Path: i.path, Exit: o.Status, Message: clip(o.Message)}, o.Output)
	case o.Output != nil:
		x.complete(i, *o.Output)
	default:
		x.complete(i, i.passThrough())
	}
}

func (x *execution) complete(i *instance, output ref) {
	x.close(i, tarry.StepComplete, output)
	if x.trial.stopsAfter(i) {
		x.abandon(ending{Status: tarry.RunComplete, Output: output})
		return
	}
	x.goOn(doStart, i, output)
}

// completeWith completes a step with a payload of its own making.
func (x *execution) completeWith(i *instance, payload []byte, unsimulated string) error {
	payload, err := checkPayload(payload)
	if err == nil {
		output := x.keep(i.path, nil, payload)
		output.Unsimulated = unsimulated
		x.complete(i, output)
	}
	return err
}

// blockEnded follows the last step of a block.
func (x *execution) blockEnded(block *Block, prefix string, output ref) {
	if block.Role == RoleBody {
		x.end(ending{Status: tarry.RunComplete, Output: output})
		return
	}
	ownerPath, key := splitPrefix(prefix)
	owner := x.get(ownerPath)
	x.touch(ownerPath)
	switch block.Role {
	case RoleAsk:
		owner.Asking = false
		x.settleWait(owner)
	case RoleCase:
		x.complete(owner, output)
	case RoleBranch:
		x.branchEnded(owner, key, output, true)
	case RoleItem:
		x.check(owner, x.itemEnded(owner, key, output))
	case RoleRound:
		owner.Done, owner.Last = owner.Next, output
		x.push(task{Do: doProceed, Path: ownerPath})
	default:
		x.handlerEnded(owner, block, output)
	}
}

// settings renders what stands under a step's kind. The slots are its markers'.
func (x *execution) settings(i *instance) ([]byte, *expr.Slots, error) {
	renderer := x.renderer(i)
	raw, err := x.render(renderer, i.step.Settings)
	if err == nil {
		x.trial.noteSettings(i, &renderer.Slots, raw)
	}
	return raw, &renderer.Slots, err
}

func (x *execution) renderer(i *instance) *expr.Renderer {
	prefix, _ := splitPath(i.path)
	return (&scope{x: x, block: i.step.In, prefix: prefix, input: i.In, ownWait: i.Wait}).renderer()
}

func (x *execution) holds(renderer *expr.Renderer, condition *expr.Value) (bool, error) {
	raw, err := x.render(renderer, condition)
	if err != nil {
		return false, err
	}
	return readCondition(condition.Field, raw)
}

func (x *execution) set(i *instance) error {
	payload, err := x.render(x.renderer(i), i.step.Settings)
	if err != nil {
		return err
	}
	return x.completeWith(i, payload, "")
}

func (x *execution) fail(i *instance) error {
	message, _, err := x.settings(i)
	if err != nil {
		return err
	}
	return errors.New(expr.Text(message))
}

func (x *execution) beginSwitch(i *instance) (err error) {
	renderer := x.renderer(i)
	for _, block := range i.step.Blocks {
		chosen := block.Condition == nil
		if !chosen {
			if chosen, err = x.holds(renderer, block.Condition); err != nil {
				return err
			}
		}
		if chosen {
			i.Case = block.Key
			x.enter(doStart, block, i.prefix(block), i.In)
			return nil
		}
	}
	x.complete(i, i.In)
	return nil
}
