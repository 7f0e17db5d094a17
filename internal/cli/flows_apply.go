package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

// verdict is what "check --json" says about one file.
type verdict struct {
	File   string             `json:"file"`
	Name   string             `json:"name,omitempty"`
	Errors []tarry.FieldError `json:"errors"`
}

// readFlows checks every argument, and passes the outcome of each to tell. It
// fails if any of them does.
func (a *app) readFlows(ctx context.Context, cmd *cli.Command, tell func(path string, file *flowFile, err error)) (files []*flowFile, outcome error) {
	if !cmd.Args().Present() {
		return nil, usageError(cmd, "expected a flow file")
	}
	named := map[string]*flowFile{}
	for _, path := range cmd.Args().Slice() {
		file, err := a.readFlow(ctx, path)
		switch {
		case errors.Is(err, errInterrupted):
			return nil, err
		case err == nil && named[file.Name] != nil:
			err = sameName(named[file.Name], file)
		case err == nil:
			named[file.Name], files = file, append(files, file)
		}
		if tell(path, file, err); err != nil {
			outcome = exitCode(exitError)
		}
	}
	return files, outcome
}

func (a *app) checkFlows(ctx context.Context, cmd *cli.Command) error {
	var verdicts []verdict
	_, outcome := a.readFlows(ctx, cmd, func(path string, file *flowFile, err error) {
		switch {
		case cmd.Bool("json"):
			verdicts = append(verdicts, verdictOn(path, file, err))
		case err != nil:
			a.complain(err)
		default:
			a.stdout.linef("%s: the flow %s is valid.", inputName(path), file.Name)
		}
	})
	if verdicts != nil {
		if err := a.stdout.json(verdicts); err != nil {
			return err
		}
	}
	return outcome
}

func verdictOn(path string, file *flowFile, err error) verdict {
	if faulty, ok := errors.AsType[*fileFaults](err); ok {
		return verdict{File: path, Errors: faulty.faults}
	}
	if err != nil {
		return verdict{File: path, Errors: []tarry.FieldError{{Field: "file", Message: err.Error()}}}
	}
	return verdict{File: path, Name: file.Name, Errors: []tarry.FieldError{}}
}

// applyFlows stores nothing unless every file is valid, as they may call each other.
func (a *app) applyFlows(ctx context.Context, cmd *cli.Command, conn *connection) error {
	files, err := a.readFlows(ctx, cmd, func(_ string, _ *flowFile, err error) {
		if err != nil {
			a.complain(err)
		}
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		stored, err := conn.PutFlow(ctx, file.Name, file.source)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("%s is at version %d.", stored.Name, stored.Version)
		if trigger := a.guardTrigger(cmd, stored); trigger != "" {
			line += " Its trigger is " + trigger
		}
		if err := a.report(cmd, stored, "%s", line); err != nil {
			return err
		}
	}
	return nil
}
