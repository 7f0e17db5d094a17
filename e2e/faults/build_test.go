//go:build unix

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	module        = "github.com/tarry/tarry"
	skewVariable  = "FAULTS_CLOCK_SKEW_SECONDS"
	plantVariable = "FAULTS_PLANT"
)

// rewrite changes a piece of source in the compiler's view, and never on disk.
type rewrite struct {
	pkg, file string
	old, new  string
	helper    string // a file to add to the package, without its package clause
}

// Go reads the clock without libc, so libfaketime cannot move it.
var skewedClock = rewrite{
	pkg: "time", file: "time.go",
	old: "func Now() Time {\n\tsec, nsec, mono := runtimeNow()",
	new: "func Now() Time {\n\tsec, nsec, mono := runtimeNow(); sec += skewSeconds",
	helper: `import "syscall"

var skewSeconds = func() int64 {
	text, _ := syscall.Getenv("` + skewVariable + `")
	seconds, _ := atoi(text)
	return int64(seconds)
}()
`,
}

// A new time package recompiles nearly everything, so the second build waits to reuse the first.
var building sync.Mutex

// build compiles the server with a clock that can be skewed, and any other rewrites.
func build(t *testing.T, rewrites ...rewrite) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	sources := map[string]string{}
	for _, r := range append(rewrites, skewedClock) {
		dir := goTool(t, "list", "-f", "{{.Dir}}", r.pkg)
		path := filepath.Join(dir, r.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			must(t, err)
			sources[path] = string(source)
		}
		if n := strings.Count(sources[path], r.old); n != 1 {
			t.Fatalf("%s has %q %d times instead of once; bring this rewrite up to date", path, r.old, n)
		}
		sources[path] = strings.Replace(sources[path], r.old, r.new, 1)
		sources[filepath.Join(dir, "rewritten.go")] = "package " + filepath.Base(r.pkg) + "\n\n" + r.helper
	}

	dir, copies := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		must(t, os.WriteFile(copies[path], []byte(source), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "tarry")
	must(t, os.WriteFile(overlay, []byte(encode(object{"Replace": copies})), 0o600))
	goTool(t, "build", "-overlay", overlay, "-ldflags=-w", "-o", binary, module+"/cmd/tarry")
	return binary
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &complaints)
	}
	return strings.TrimSpace(string(output))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object = map[string]any

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
