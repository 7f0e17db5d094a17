package n8n_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// standIn is enough of an n8n to call the node as one that is built or set up otherwise would.
const standIn = `
const node = new (require('./dist/nodes/Tarry/Tarry.node').Tarry)();
const response = { status: (code) => (console.log('status', code), response), json() {} };
const n8n = {
	getNode: () => ({ id: 'a', name: 'Wait' }), getNodeParameter: () => 'wait', getContext: () => ({}), continueOnFail: () => false,
	getWorkflowDataProxy: () => ({ $runIndex: 0 }), getInstanceId: () => 'b', getExecutionId: () => '1',
	getResponseObject: () => response, logger: { warn() {} },
};`

// scriptPrints runs a script in the installed package, and checks its output.
func scriptPrints(t *testing.T, script string, phrases ...string) {
	t.Helper()
	n := sharedN8N(t)
	cmd := n.command("node", "--eval", script)
	cmd.Dir, cmd.Env = n.installedNode(), append(slices.Clip(cmd.Env), "NODE_PATH="+filepath.Join(n.install, "node_modules"))
	output, err := cmd.CombinedOutput()
	for _, want := range phrases {
		if err != nil || !strings.Contains(string(output), want) {
			t.Errorf("got %v:\n%s\nwant:\n%s", err, output, want)
		}
	}
}

func TestUnknownN8NIsRefused(t *testing.T) {
	t.Parallel()
	scriptPrints(t, standIn+`
		node.execute.call(n8n).catch((error) => console.log(error.message))
			.then(() => node.webhook.call(n8n)).then((result) => console.log(JSON.stringify(result)));`,
		"This version of n8n cannot resume the Tarry node\nstatus 503\n"+`{"noWebhookResponse":true}`)
}

func TestRenamedWaitEndpointIsRefused(t *testing.T) {
	t.Parallel()
	scriptPrints(t, standIn+`
		n8n.runExecutionData = { executionData: {} };
		n8n.getWorkflowDataProxy = () => ({ $runIndex: 0, $execution: { resumeUrl: 'http://127.0.0.1/paused/1?signature=s' } });
		node.execute.call(n8n).catch((error) => console.log(error.message, error.description));`,
		"has no /webhook-waiting/", "Unset N8N_ENDPOINT_WEBHOOK_WAIT")
}

func TestClaimsExpireAndAreBounded(t *testing.T) {
	t.Parallel()
	scriptPrints(t, `
		const { claim } = require('./dist/nodes/Tarry/claims');
		const atMinute = (minute) => ((performance.now = () => minute * 60_000), claim('a'));
		console.log('in time:', atMinute(0), atMinute(59), atMinute(61), atMinute(62));
		for (let i = 0; i < 100_000; i++) claim(String(i));
		console.log('when full:', claim('0'), claim('a'));`,
		"in time: true false true false", "when full: false true")
}
