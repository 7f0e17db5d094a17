package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarry/tarry/internal/flow/expr"
)

// A loop's items are kept in chunks of about chunkBytes, so that starting it
// writes few rows and an item is read without the rest of the list.
const (
	chunkBytes    = 4 << 10
	maxChunkItems = 64
)

func (x *execution) beginEach(i *instance) error {
	raw, _, err := x.settings(i)
	if err != nil {
		return err
	}
	each, err := readEach(raw)
	if err != nil {
		return err
	}
	i.Total, i.Limit = len(each.items), each.concurrency
	i.PerChunk = min(max(int(int64(i.Total)*chunkBytes/int64(len(raw))), 1), maxChunkItems)
	for first := 0; first < i.Total; first += i.PerChunk {
		x.keep(i.chunkPath(first/i.PerChunk), nil, each.items[first:min(first+i.PerChunk, i.Total)]...)
	}
	return x.proceedEach(i)
}

func (i *instance) item(index int) ref {
	return ref{At: i.chunkPath(index / i.PerChunk), Line: index % i.PerChunk}
}

// proceedEach begins one more item, or joins.
func (x *execution) proceedEach(i *instance) error {
	if i.Done == i.Total {
		return x.joinItems(i)
	}
	if i.Next == i.Total || i.Next-i.Done == i.Limit {
		return nil
	}
	x.touch(i.path)
	index := i.Next
	if i.Next++; i.Next < i.Total && i.Next-i.Done < i.Limit {
		x.push(task{Do: doProceed, Path: i.path})
	}
	x.enter(doStart, i.step.Blocks[0], i.loopPrefix(index), i.item(index))
	return nil
}

// itemEnded copies the item's result to a row of its own, where the join finds
// all of them in one read, and a retry finds which items have ended.
func (x *execution) itemEnded(i *instance, key string, output ref) error {
	result := x.payload(output)
	if i.Bytes+len(result)+1 >= MaxPayloadBytes {
		return fmt.Errorf("its items' results are together larger than %d MiB; end each item with a set step that keeps less", MaxPayloadBytes>>20)
	}
	x.keep(i.resultsPrefix()+key, nil, result)
	i.Done, i.Bytes, i.Unsimulated = i.Done+1, i.Bytes+len(result)+1, cmp.Or(i.Unsimulated, output.Unsimulated)
	x.push(task{Do: doProceed, Path: i.path})
	return nil
}

func (x *execution) joinItems(i *instance) error {
	outputs, results := x.outputsUnder(i.resultsPrefix()), make([][]byte, i.Total)
	stored := false
	for index := range results {
		if results[index] = line(outputs[strconv.Itoa(index)], 1); len(results[index]) == 0 {
			panic(abort{fmt.Errorf("the result at %s is missing", i.resultPath(index))})
		}
		stored = stored || !x.hasOutput[i.resultPath(index)]
	}
	err := x.completeWith(i, jsonList(results), i.Unsimulated)
	if err == nil {
		x.discard(i.resultsPrefix(), stored)
	}
	return err
}

// reopenItem looks for the unfinished items from the newest down, since they are
// mostly the newest, and stops when it has found them all.
func (x *execution) reopenItem(i *instance, index, left int) {
	unfinished := must(x.Output(i.resultPath(index))) == nil
	if unfinished {
		left--
	}
	if left > 0 && index > 0 {
		x.push(task{Do: doReopen, Path: i.path, Index: index - 1, Left: left})
	}
	if unfinished {
		x.enter(doVisit, i.step.Blocks[0], i.loopPrefix(index), i.item(index))
	}
}

func (x *execution) beginRepeat(i *instance) error {
	raw, _, err := x.settings(i)
	if err != nil {
		return err
	}
	if i.Total, err = readRepeat(raw); err != nil {
		return err
	}
	i.Limit, i.Last = i.Total, i.In
	return x.proceedRepeat(i)
}

// proceedRepeat tests the round that has ended, and begins the next.
func (x *execution) proceedRepeat(i *instance) error {
	round := i.step.Blocks[0]
	if i.Done > 0 {
		at := &scope{x: x, block: round, prefix: i.loopPrefix(i.Done - 1), input: i.Last}
		over, err := x.holds(at.renderer(), round.Condition)
		if err != nil {
			return err
		}
		if over {
			x.complete(i, i.Last)
			return nil
		}
	}
	if i.Exhausted = i.Next == i.Limit; i.Exhausted {
		return fmt.Errorf(`"until" was still false after %d rounds, which is its "max"`, i.Total)
	}
	x.touch(i.path)
	i.Next++
	x.enter(doStart, round, i.loopPrefix(i.Done), i.Last)
	return nil
}

// enterBranches goes into those that have not ended, in the order of the file.
func (x *execution) enterBranches(do verb, i *instance) {
	if i.canJoin() {
		x.push(task{Do: doProceed, Path: i.path})
		return
	}
	for _, branch := range slices.Backward(i.step.Blocks) {
		if _, ended := i.Results[branch.Key]; !ended {
			x.enter(do, branch, i.prefix(branch), i.In)
		}
	}
}

func (i *instance) canJoin() bool { return i.Winner != "" || len(i.Results) == len(i.step.Blocks) }

func (x *execution) branchEnded(i *instance, name string, output ref, canWin bool) {
	x.touch(i.path)
	if i.Results == nil {
		i.Results = map[string]ref{}
	}
	if i.Results[name] = output; canWin && i.step.JoinFirst {
		i.Winner = name
		x.interrupt(i)
	}
	if i.canJoin() {
		x.push(task{Do: doProceed, Path: i.path})
	}
}

func (x *execution) join(i *instance) error {
	payload, unsimulated := []byte("{"), ""
	for _, branch := range i.step.Blocks {
		if len(payload) <= MaxPayloadBytes && (i.Winner == "" || i.Winner == branch.Key) {
			result := i.Results[branch.Key]
			payload = append(expr.AppendKey(payload, branch.Key), x.payload(result)...)
			unsimulated = cmp.Or(unsimulated, result.Unsimulated)
		}
	}
	return x.completeWith(i, append(payload, '}'), unsimulated)
}
