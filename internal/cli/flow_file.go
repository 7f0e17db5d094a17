package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarry/tarry"
	"github.com/tarry/tarry/internal/flow"
)

var flowExtensions = []string{".yaml", ".yml", ".json"}

// flowFile is a file that has passed its check.
type flowFile struct {
	flow.Version
	path   string
	source []byte
}

// readFlow reads and checks a file. Its faults are a *fileFaults.
func (a *app) readFlow(ctx context.Context, path string) (*flowFile, error) {
	source, err := a.readText(ctx, path)
	if err != nil {
		return nil, err
	}
	parsed, err := flow.Parse(source)
	if problem, ok := errors.AsType[*tarry.Problem](err); ok {
		return nil, &fileFaults{path: path, source: source, faults: problem.Errors}
	} else if err != nil {
		return nil, err
	}
	name := cmp.Or(parsed.Name, fileStem(path))
	if parsed.Name == "" && (path == "-" || flow.CheckName("name", name) != nil) {
		const advice = `is missing, and the file's name cannot stand in for it; add a line such as "name: pay-invoice"`
		return nil, &fileFaults{path: path, faults: []tarry.FieldError{{Field: "name", Message: advice, Line: 1, Column: 1}}}
	}
	return &flowFile{Version: flow.Version{Name: name, Flow: parsed}, path: path, source: source}, nil
}

func fileStem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// namesStoredFlow tells a flow's name from a file. A file that exists wins.
func namesStoredFlow(argument string) bool {
	info, err := os.Stat(argument)
	return argument != "-" && flow.CheckName("", argument) == nil && (err != nil || info.IsDir())
}

// neighbours finds called flows among the files beside the one being tried.
type neighbours struct {
	*app
	ctx   context.Context
	top   *flowFile
	found map[string]*flow.Version
}

// Flow implements flow.Flows.
func (n *neighbours) Flow(name string) (version *flow.Version, err error) {
	if name == n.top.Name {
		return &n.top.Version, nil
	}
	version, searched := n.found[name]
	if !searched {
		if version, err = n.search(name); err == nil {
			n.found[name] = version
		}
	}
	return version, err
}

func (n *neighbours) search(name string) (*flow.Version, error) {
	dir := filepath.Dir(n.top.path)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var match *flowFile
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !mayBeFlow(path) {
			continue
		}
		// A file with faults may be no flow at all, but an input or a reply.
		switch file, err := n.readFlow(n.ctx, path); {
		case err != nil && fileStem(path) == name && filepath.Ext(path) != ".json":
			return nil, err
		case err != nil || file.Name != name:
		case match != nil:
			return nil, sameName(match, file)
		default:
			match = file
		}
	}
	if match == nil {
		n.stderr.linef("No file beside %s is a valid flow named %q. Add it, or give the call step a --simulate.", inputName(n.top.path), name)
		return nil, n.ctx.Err()
	}
	return &match.Version, nil
}

func mayBeFlow(path string) bool {
	if !slices.Contains(flowExtensions, strings.ToLower(filepath.Ext(path))) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= flow.MaxFileBytes
}

func sameName(first, second *flowFile) error {
	return fmt.Errorf("%s and %s are both the flow %q; rename one", inputName(first.path), inputName(second.path), first.Name)
}
