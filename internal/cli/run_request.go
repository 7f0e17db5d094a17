package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/jsonio"
)

func (a *app) readRunRequest(ctx context.Context, cmd *cli.Command) (request tarry.RunRequest, err error) {
	switch dry := cmd.Bool("dry-run"); {
	case !dry && (cmd.IsSet("simulate") || cmd.IsSet("step")):
		return request, usageError(cmd, "--simulate and --step need --dry-run; nothing was started")
	case dry && cmd.Bool("detach"):
		return request, usageError(cmd, "give --dry-run or --detach, not both")
	case cmd.Args().First() == "-" && strings.TrimPrefix(cmd.String("input"), "@") == "-":
		return request, errors.New("the flow and --input cannot both come from standard input")
	}
	request.IdempotencyKey, request.Step = cmd.String("key"), cmd.String("step")
	if request.Labels, err = labels(cmd); err != nil {
		return request, err
	}
	if cmd.IsSet("input") {
		if request.Input, err = a.readInput(ctx, cmd.String("input")); err != nil {
			return request, fmt.Errorf("--input: %w", err)
		}
	}
	request.Simulate, err = a.readSimulations(ctx, cmd.StringSlice("simulate"))
	return request, err
}

// readInput reads JSON that is given as it is, as FILE or @FILE, or as "-".
func (a *app) readInput(ctx context.Context, value string) (json.RawMessage, error) {
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		return a.readJSON(ctx, path)
	}
	_, err := os.Stat(value)
	if isFile := err == nil || errors.Is(err, fs.ErrPermission); isFile || !looksLikeJSON(value) && !json.Valid([]byte(value)) {
		return a.readJSON(ctx, value)
	}
	input, err := jsonio.Compact([]byte(value))
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return input, nil
}

func looksLikeJSON(value string) bool { return strings.IndexAny(strings.TrimSpace(value), `{["`) == 0 }

// readSimulations lets one step have both an exit and an answer.
func (a *app) readSimulations(ctx context.Context, flags []string) (all map[string]tarry.Simulation, err error) {
	if len(flags) > 0 {
		all = map[string]tarry.Simulation{}
	}
	for _, flag := range flags {
		step, value, _ := strings.Cut(flag, "=")
		simulation, isAnswer := all[step], strings.HasPrefix(value, "@") || looksLikeJSON(value)
		switch {
		case step == "" || value == "" || !isAnswer && strings.ContainsAny(value, `./\`):
			return nil, fmt.Errorf("--simulate %q must be STEP=EXIT, STEP=@FILE or STEP=JSON", flag)
		case isAnswer && simulation.Body != nil, !isAnswer && simulation.Exit != "":
			return nil, fmt.Errorf("--simulate gives %q twice; a step takes one exit and one answer", step)
		case isAnswer:
			if simulation.Body, err = a.readInput(ctx, value); err != nil {
				return nil, fmt.Errorf("--simulate %s: %w", step, err)
			}
		default:
			simulation.Exit = tarry.StepStatus(value)
		}
		all[step] = simulation
	}
	return all, nil
}
