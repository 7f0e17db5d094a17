package flow

import (
	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow/expr"
)

// Limits of a file.
const (
	MaxFileBytes = 1 << 20
	MaxSteps     = 1000
	MaxNesting   = 10 // lists of steps, one inside another
	MaxBranches  = 100
	MaxTemplates = 5000
	MaxNameBytes = 64 // of a flow, a step or a branch
)

// Limits of a run.
const (
	MaxItems        = 100_000
	MaxConcurrency  = 10_000
	MaxRounds       = 100_000
	MaxInstances    = 1_000_000
	MaxCallDepth    = 10
	MaxPayloadBytes = expr.MaxBytes
)

// Flow is a checked file. Nothing in it may be changed, as goroutines share it.
type Flow struct {
	Name        string // empty if the file has none
	Description string
	Webhook     bool // it has "trigger: webhook"

	IdempotencyKey *expr.Value // nil if the file has none
	Labels         []expr.Member
	Body           *Block

	steps map[string]*Step
}

// Step returns the step with this id, or nil.
func (f *Flow) Step(id string) *Step { return f.steps[id] }

// Version is a flow as it is stored.
type Version struct {
	Name   string
	Number int
	Flow   *Flow
}

// Kind is what a step does.
type Kind string

// The kinds of step.
const (
	KindWait     Kind = "wait"
	KindHTTP     Kind = "http"
	KindSet      Kind = "set"
	KindSwitch   Kind = "switch"
	KindParallel Kind = "parallel"
	KindEach     Kind = "each"
	KindRepeat   Kind = "repeat"
	KindCall     Kind = "call"
	KindFail     Kind = "fail"
)

var kinds = []Kind{KindWait, KindHTTP, KindSet, KindSwitch, KindParallel, KindEach, KindRepeat, KindCall, KindFail}

// Step is one step of a file.
type Step struct {
	ID           string
	Kind         Kind
	Line, Column int

	// Settings is what stands under its kind, without steps and conditions. It
	// is nil for switch and parallel.
	Settings  *expr.Value
	JoinFirst bool
	Blocks    []*Block // its ask, cases, branches, item or round
	Handlers  []*Block

	In    *Block
	Index int // in In.Steps
}

// Role is what a Block is to the step that owns it.
type Role string

// The roles of a Block.
const (
	RoleBody    Role = "body" // of the flow itself
	RoleAsk     Role = "ask"
	RoleCase    Role = "case"
	RoleBranch  Role = "branch"
	RoleItem    Role = "item"
	RoleRound   Role = "round"
	RoleHandler Role = "handler"
)

// After is what follows a handler's steps.
type After string

// The values of After.
const (
	AfterEnd      After = "end"
	AfterContinue After = "continue"
	AfterSkip     After = "skip"
)

// Block is a list of steps that run in order.
type Block struct {
	Role Role
	// Key is its part of a path: "ask", a case's number, a branch's name or
	// "on.EXIT". It is empty in a loop, where the item's or round's number stands.
	Key   string
	Steps []*Step
	Owner *Step // nil for the body

	Condition *expr.Value      // a case's if, or a round's until
	Exit      tarry.StepStatus // that a handler takes
	After     After
}

func (s *Step) handler(exit tarry.StepStatus) *Block {
	for _, block := range s.Handlers {
		if block.Exit == exit {
			return block
		}
	}
	return nil
}

func (s *Step) next() *Step {
	if s.Index+1 == len(s.In.Steps) {
		return nil
	}
	return s.In.Steps[s.Index+1]
}

// outer returns the block around this one, or nil.
func (b *Block) outer() *Block {
	if b.Owner == nil {
		return nil
	}
	return b.Owner.In
}

// nearest returns the innermost block, from this one outward, that passes the test.
func (b *Block) nearest(test func(*Block) bool) *Block {
	for b != nil && !test(b) {
		b = b.outer()
	}
	return b
}

func (b *Block) within(other *Block) bool {
	return b.nearest(func(around *Block) bool { return around == other }) != nil
}

func (b *Block) isAsk() bool       { return b.Role == RoleAsk }
func (b *Block) isItem() bool      { return b.Role == RoleItem }
func (b *Block) isLoop() bool      { return b.Role == RoleItem || b.Role == RoleRound }
func (b *Block) isSkippable() bool { return b.isLoop() || b.Role == RoleBranch }
