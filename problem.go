package tarry

// Problem is an error from the server, in the form of RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail" doc:"What is wrong, and what is allowed."`

	Errors     []FieldError `json:"errors,omitempty"`
	WaitStatus Status       `json:"waitStatus,omitempty" doc:"How the wait ended, when that is the cause."`
}

// FieldError is the part of a Problem that concerns one field.
type FieldError struct {
	Field   string `json:"field" doc:"Its path, such as callbacks[2].email."`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty" doc:"In a flow file, counted from 1."`
	Column  int    `json:"column,omitempty" doc:"In a flow file, counted from 1."`
}

func (p *Problem) Error() string { return p.Detail }
