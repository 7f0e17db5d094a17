package testkit

import (
	"fmt"
	"net/http"

	"github.com/tarry/tarry"
)

// PutFlow stores a file that is formatted as by fmt.Sprintf.
func (c *Caller) PutFlow(name, file string, args ...any) tarry.Flow {
	c.T.Helper()
	return Decode[tarry.Flow](c.Call(http.MethodPut, "/v1/flows/"+name, fmt.Sprintf(file, args...)).Is(http.StatusOK))
}

// StartRun starts a run with this JSON as its input.
func (c *Caller) StartRun(name, input string) tarry.Run {
	c.T.Helper()
	return c.Call(http.MethodPost, "/v1/flows/"+name+"/runs", `{"input": `+input+`}`).Is(http.StatusCreated).Run()
}

// GetRun reads a run.
func (c *Caller) GetRun(id string) tarry.Run {
	c.T.Helper()
	return c.Call(http.MethodGet, "/v1/runs/"+id, "").Is(http.StatusOK).Run()
}

// AwaitRun blocks until a run ends.
func (c *Caller) AwaitRun(id string) tarry.Run {
	c.T.Helper()
	return c.Call(http.MethodGet, "/v1/runs/"+id+"?block="+Patience.String(), "").Is(http.StatusOK).Run()
}

// AwaitStep waits until the step at a path is waiting, and returns it with its URLs if it is a wait.
func (c *Caller) AwaitStep(runID, path string) (found tarry.RunStep) {
	c.T.Helper()
	Eventually(c.T, "the step "+path+" waits", func() bool {
		for _, found = range c.GetRun(runID).Steps {
			if found.Path == path && found.Status == tarry.StepWaiting {
				return true
			}
		}
		return false
	})
	if found.WaitID != "" {
		found.URLs = Decode[tarry.URLs](c.Call(http.MethodGet, "/v1/waits/"+found.WaitID+"/urls", "").Is(http.StatusOK))
	}
	return found
}

// Run decodes the reply.
func (r Reply) Run() tarry.Run {
	r.T.Helper()
	return Decode[tarry.Run](r)
}
