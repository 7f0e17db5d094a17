import {
	NodeHelpers,
	NodeOperationError,
	WAIT_INDEFINITELY,
	type IDataObject,
	type IExecuteFunctions,
	type INodeExecutionData,
	type IRunExecutionData,
	type IWebhookFunctions,
	type IWebhookResponseData,
} from 'n8n-workflow';

import { claim } from './claims';
import { Client } from './client';
import { executionWaits, type NodeContext, type Run } from './memory';

/*
 * n8n resumes an execution by disabling the parked node, so that what the webhook returns
 * passes through it. A disabled node cannot fail, so a cancelled wait would leave by Resume,
 * and before n8n 2.39 it has only its first output. So the webhook keeps the ended wait and
 * enables the node again, and the node's second pass outputs it.
 */

/** The one thing used here that is not in n8n's typed interface for nodes. */
function executionState(context: IExecuteFunctions | IWebhookFunctions): IRunExecutionData | undefined {
	return (context as { runExecutionData?: IRunExecutionData }).runExecutionData;
}

const UNSUPPORTED = 'This version of n8n cannot resume the Tarry node';
// Only on this path does Tarry know n8n's replies, such as the 200 of one that is still starting.
const WAITING_PATH = '/webhook-waiting/';

/** Tarry's resume target for this node. */
export function resumeTarget(n8n: IExecuteFunctions, client: Client): IDataObject {
	if (!executionState(n8n)?.executionData) {
		throw new NodeOperationError(n8n.getNode(), UNSUPPORTED, {
			description: "Update n8n and n8n-nodes-tarry, or use Tarry's stock-nodes workflow.",
		});
	}
	const own = new URL((n8n.getWorkflowDataProxy(0).$execution as { resumeUrl: string }).resumeUrl);
	const base = client.n8nBase();
	const endpointAndExecution = own.pathname.split('/').slice(-2).join('/');
	const execution = base ? `${base}/${endpointAndExecution}` : own.origin + own.pathname;
	if (!new URL(execution).pathname.includes(WAITING_PATH)) {
		throw new NodeOperationError(n8n.getNode(), `n8n's resume URL has no ${WAITING_PATH}`, {
			description: "Unset N8N_ENDPOINT_WEBHOOK_WAIT in n8n's environment, and restart n8n.",
		});
	}
	return { url: `${execution}/${n8n.getNode().id}${own.search}`, body: { id: '{{ $waitId }}' } };
}

/** If the wait ends first, n8n refuses the delivery until it has parked, and Tarry retries. */
export async function park(
	n8n: IExecuteFunctions,
	run: Run,
	waitId: string,
): Promise<INodeExecutionData[][]> {
	run.parkedOn = waitId;
	executionWaits(n8n).parkedOn[waitId] = true;
	await n8n.putExecutionToWait(WAIT_INDEFINITELY);
	// A copy, because n8n empties this list when the node has an Error output.
	return [[...n8n.getInputData()]];
}

/**
 * A delivery only says which wait to look at. The result is read with the API key, so it is
 * whole at any size, and whoever learns the resume URL cannot make one up.
 * This must not throw: n8n would resume the execution with an empty item.
 */
export async function takeDelivery(n8n: IWebhookFunctions): Promise<IWebhookResponseData> {
	const decline = (status: number, message: string): IWebhookResponseData => {
		n8n.getResponseObject().status(status).json({ message });
		return { noWebhookResponse: true };
	};
	try {
		const state = executionState(n8n);
		const parked = state?.executionData?.nodeExecutionStack[0];
		if (!state || !parked?.node.disabled || !parked.data.main) throw new Error(UNSUPPORTED);

		const { run } = NodeHelpers.getContext(state, 'node', n8n.getNode()) as NodeContext;
		if (!run?.parkedOn || run.parkedOn !== n8n.getBodyData()?.id) {
			return decline(410, 'The execution is not parked on this wait.');
		}
		// Tarry retries the delivery, and a retry here would only let the state grow stale.
		const wait = await (await Client.connect(n8n)).readOnce(run.parkedOn);
		if (wait.status === 'waiting') return decline(409, 'The wait has not ended.');
		// The state is a copy from before this call. If another delivery has resumed the execution
		// and it has parked again, n8n would still save the copy, and so rewind it.
		if (!claim(`${run.name}/${wait.id}`)) return decline(409, 'Another delivery has taken this result.');

		run.ended = wait;
		parked.node.disabled = false;
		return { workflowData: [parked.data.main[0] ?? []] };
	} catch (error) {
		n8n.logger.warn(
			`Tarry node: execution ${n8n.getExecutionId()} stays parked: ${(error as Error).message}`,
		);
		return decline(503, "The result could not be taken. n8n's log has the cause.");
	}
}
