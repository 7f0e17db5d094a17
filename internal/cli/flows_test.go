package cli

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarry/tarry"
)

func TestCheckPointsAtEachFault(t *testing.T) {
	t.Setenv("TARRY_URL", "not a URL")
	good := writeFlows(t, "good.yaml", approvalFlow)
	bad := writeFlows(t, "bad.yaml", "\uFEFFsteps:\r\n  - id: a\r\n    wait: {callbacks: [日本], timeout: soon}\r\n  - {id: b, sett: 1}\r\n")
	check := start(t, "flows", "check", bad, good).exits(1)
	contains(t, check.stdout.String(), "the flow good is valid")
	contains(t, check.stderr.String(), bad+":3:38: ", bad+":4:13: ",
		"    3 |     wait: {callbacks: [日本], timeout: soon}\n      | "+strings.Repeat(" ", 39)+"^\n")

	verdicts := printed[[]verdict](start(t, "flows", "check", "--json", good, bad, "missing.yaml").exits(1))
	equal(t, "name", verdicts[0].Name, "good")
	equal(t, "line", verdicts[1].Errors[0].Line, 3)
	contains(t, verdicts[2].Errors[0].Message, "missing.yaml")

	minified := writeFlows(t, "long.json", `{"description": "`+strings.Repeat("x", 500)+`", "stepz": []}`)
	fail(t, `| …xxx`, "flows", "check", minified)
	fail(t, `add a line such as "name:`, "flows", "check", writeFlows(t, "my flow.yaml", approvalFlow))
	contains(t, succeed(t, "flows", "schema").stdout.String(), `"$schema"`)
}

func TestApplyStoresAllOrNothing(t *testing.T) {
	newBench(t)
	good := writeFlows(t, "good.yaml", approvalFlow, "bad.yaml", "steps: 1", "copy.yaml", "name: good"+approvalFlow)
	fail(t, "bad.yaml:1:", "flows", "apply", good, filepath.Join(filepath.Dir(good), "bad.yaml"))
	fail(t, `both the flow "good"`, "flows", "apply", good, filepath.Join(filepath.Dir(good), "copy.yaml"))
	contains(t, succeed(t, "flows", "list").stderr.String(), "No flows found.")
}

func TestAFlowsLife(t *testing.T) {
	b := newBench(t)
	hooked := "trigger: webhook\r\ndescription: \"\\e[2J\" # \u202e" + approvalFlow
	contains(t, succeed(t, "flows", "apply", writeFlows(t, "gate.yaml", approvalFlow)).stdout.String(), "gate is at version 1.")
	file := writeFlows(t, "gate.yaml", hooked)
	for _, args := range [][]string{{"apply", file}, {"apply", file, "--json"}, {"show", "gate"}, {"show", "gate", "--json"}, {"list"}} {
		lacks(t, succeed(t, append([]string{"flows"}, args...)...).stdout.String(), "/t/", "\x1b")
	}
	onTerminal := surroundings{terminal: true}.start(t, "flows", "show", "gate").exits(0).stdout.String()
	contains(t, onTerminal, "/t/", `\x1b[2J`, `# \u202e`, "  - id: approve\n")
	equal(t, "file", succeed(t, "flows", "show", "gate", "--source").stdout.String(), hooked)
	equal(t, "first file", succeed(t, "flows", "show", "gate", "--source", "--version", "1").stdout.String(), approvalFlow)
	equal(t, "versions", len(printed[tarry.FlowPage](succeed(t, "flows", "versions", "gate", "--all", "--json")).Items), 2)

	old := printed[tarry.Flow](succeed(t, "flows", "show", "gate", "--json", "--show-urls")).TriggerURL
	b.Answer(strings.TrimSpace(succeed(t, "flows", "rotate", "gate").stdout.String()), "{}").Is(http.StatusAccepted)
	b.Answer(old, "{}").Is(http.StatusNotFound)

	contains(t, start(t, "flows", "delete", "unknown", "gate").exits(1).stdout.String(), "Deleted gate.")
	fail(t, "no such flow", "run", "gate")
}
