package tarry

import "encoding/json"

// RunRequest starts a run.
type RunRequest struct {
	Input          json.RawMessage   `json:"input,omitempty" doc:"Any JSON. Steps read it as trigger.payload."`
	IdempotencyKey string            `json:"idempotencyKey,omitempty" doc:"A key that this flow has seen starts nothing. Default: the file's."`
	Labels         map[string]string `json:"labels,omitempty" doc:"Added to the file's labels, and replacing those of the same name."`

	Simulate map[string]Simulation `json:"simulate,omitempty" doc:"Dry runs only: what happens at a step, by its id. CALL.STEP is a step in a called flow."`
	Step     string                `json:"step,omitempty" doc:"Dry runs only: stop after the step with this id."`
}

// Simulation is what a dry run takes the outside world to do at one step.
type Simulation struct {
	Exit StepStatus      `json:"exit,omitempty" enum:"complete,timeout,rejected,cancelled,error"`
	Body json.RawMessage `json:"body,omitempty" doc:"The reply to an http step, each party's answer to a wait, or the output of a call."`
}

// Triggered is the answer of a flow's trigger URL.
type Triggered struct {
	ID string `json:"id" doc:"The run that this request, or an earlier copy of it, started."`
}

// RunStatus says how far a run has come.
type RunStatus string

// The statuses of a run.
const (
	RunRunning   RunStatus = "running"
	RunWaiting   RunStatus = "waiting" // only waits and called runs are open
	RunComplete  RunStatus = "complete"
	RunStopped   RunStatus = "stopped" // a handler ended it
	RunFailed    RunStatus = "failed"  // it can be retried
	RunCancelled RunStatus = "cancelled"
)

// Ended reports whether the run has come to rest.
func (s RunStatus) Ended() bool { return s != RunRunning && s != RunWaiting }

// StepStatus says how far a step has come, or which exit it took.
type StepStatus string

// The statuses of a step.
const (
	StepRunning   StepStatus = "running"
	StepWaiting   StepStatus = "waiting"
	StepComplete  StepStatus = "complete"
	StepStopped   StepStatus = "stopped" // a handler inside it ended the run
	StepTimeout   StepStatus = "timeout"
	StepRejected  StepStatus = "rejected"
	StepCancelled StepStatus = "cancelled"
	StepError     StepStatus = "error"
)

// Ended reports whether the step has come to rest.
func (s StepStatus) Ended() bool { return s != StepRunning && s != StepWaiting }

// Run is a run as the server reports it. Lists leave out Output and Steps.
type Run struct {
	ID      string    `json:"id"`
	Flow    string    `json:"flow"`
	Version int       `json:"version"`
	Status  RunStatus `json:"status" enum:"running,waiting,complete,stopped,failed,cancelled"`
	Message string    `json:"message" doc:"The status as a sentence for people."`
	Error   string    `json:"error,omitempty" doc:"Why it failed: the step and the cause."`
	Reason  string    `json:"reason,omitempty" doc:"Why it was cancelled."`

	StoppedBy *StepExit `json:"stoppedBy,omitempty" doc:"The step whose handler ended it."`
	FailedBy  *StepExit `json:"failedBy,omitempty" doc:"The step whose exit nothing handled."`

	Labels         map[string]string `json:"labels"`
	IdempotencyKey string            `json:"idempotencyKey,omitempty"`
	CalledBy       string            `json:"calledBy,omitempty" doc:"The run whose call step started this one."`
	Retries        int               `json:"retries,omitempty"`
	StartedAt      Time              `json:"startedAt"`
	EndedAt        *Time             `json:"endedAt,omitempty"`
	DryRun         bool              `json:"dryRun,omitempty"`

	Output    json.RawMessage `json:"output,omitempty" doc:"The last payload of a run that is complete or stopped."`
	Steps     []RunStep       `json:"steps,omitzero" doc:"In the order in which they began."`
	NextSteps string          `json:"nextSteps,omitempty" doc:"The cursor of further steps. Absent when these are all."`
}

// StepExit names a step and the exit that it took.
type StepExit struct {
	Step string     `json:"step"`
	Exit StepStatus `json:"exit" enum:"timeout,rejected,cancelled,error"`
}

// RunStep is one instance of a step. A step in a loop has one for each item or round.
type RunStep struct {
	ID     string     `json:"id"`
	Path   string     `json:"path" doc:"Unique in the run, as in invoices/3/approve."`
	Kind   string     `json:"kind" enum:"wait,http,set,switch,parallel,each,repeat,call,fail"`
	Status StepStatus `json:"status" enum:"running,waiting,complete,stopped,timeout,rejected,cancelled,error"`
	Error  string     `json:"error,omitempty" doc:"Why it took an exit, or why its request is being tried again."`
	WaitID string     `json:"waitId,omitempty"`
	RunID  string     `json:"runId,omitempty" doc:"The run that a call step started."`
	Done   *int       `json:"done,omitempty" doc:"The finished items, rounds or branches."`
	Total  *int       `json:"total,omitempty" doc:"All the items of an each."`

	StartedAt Time  `json:"startedAt"`
	EndedAt   *Time `json:"endedAt,omitempty"`
	DueAt     *Time `json:"dueAt,omitempty" doc:"Dry runs only: when its wait would be due."`

	// URLs is set only in the answer to a start.
	URLs

	Settings  json.RawMessage `json:"settings,omitempty" doc:"Dry runs only: its settings, with the templates resolved."`
	Input     json.RawMessage `json:"input,omitempty" doc:"The payload that it began with."`
	Output    json.RawMessage `json:"output,omitempty" doc:"The payload that it ended with."`
	Truncated bool            `json:"truncated,omitempty" doc:"Its input or output was left out for its size."`
}

// RunPage is one page of a list of runs, newest first.
type RunPage struct {
	Items []Run  `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}

// StepPage is one page of a run's steps.
type StepPage struct {
	Items []RunStep `json:"items"`
	Next  string    `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}
