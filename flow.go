package tarry

// Flow is one version of a flow file. Lists leave out Source and TriggerURL.
type Flow struct {
	Name        string `json:"name"`
	Version     int    `json:"version" doc:"Counted from 1. It grows when the file changes."`
	Description string `json:"description,omitempty"`
	Trigger     string `json:"trigger,omitempty" enum:"webhook"`
	TriggerURL  string `json:"triggerUrl,omitempty" doc:"A POST to it starts a run. It is a secret."`
	UpdatedAt   Time   `json:"updatedAt"`
	Source      string `json:"source,omitempty" doc:"The text of the file."`
}

// FlowPage is one page of a list of flows.
type FlowPage struct {
	Items []Flow `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}
