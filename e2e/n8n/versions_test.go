package n8n_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// unknownN8N calls the node as an n8n would that keeps its execution state elsewhere.
const unknownN8N = `
const node = new (require('./dist/nodes/Tarry/Tarry.node').Tarry)();
const response = { status: (code) => (console.log('status', code), response), json() {} };
const n8n = {
	getNode: () => ({ id: 'a', name: 'Wait' }), getNodeParameter: () => 'wait', getContext: () => ({}), continueOnFail: () => false,
	getWorkflowDataProxy: () => ({ $runIndex: 0 }), getInstanceId: () => 'b', getExecutionId: () => '1',
	getResponseObject: () => response, logger: { warn() {} },
};
node.execute.call(n8n).catch((error) => console.log(error.message))
	.then(() => node.webhook.call(n8n)).then((result) => console.log(JSON.stringify(result)));`

func TestUnknownN8NIsRefused(t *testing.T) {
	t.Parallel()
	n := sharedN8N(t)
	cmd := n.command("node", "--eval", unknownN8N)
	cmd.Dir, cmd.Env = n.installedNode(), append(slices.Clip(cmd.Env), "NODE_PATH="+filepath.Join(n.install, "node_modules"))
	output, err := cmd.CombinedOutput()
	const want = "This version of n8n cannot resume the Tarry node\nstatus 503\n" + `{"noWebhookResponse":true}`
	if err != nil || !strings.Contains(string(output), want) {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, output, want)
	}
}
