import {
	NodeOperationError,
	type ExpressionString,
	type IDataObject,
	type IExecuteFunctions,
	type INodeExecutionData,
} from 'n8n-workflow';

import type { Urls, Wait } from './wire';

const OUTPUTS = { complete: 'Resume', timeout: 'Timeout', rejected: 'Rejected' };
const namedOutputs = Object.values(OUTPUTS).map((displayName) => ({ type: 'main', displayName }));

/** Only a wait for callbacks can time out or be rejected. */
export const outputsExpression: ExpressionString = `={{ $parameter.operation === "await" || ($parameter.operation === "wait" && $parameter.waitFor === "callbacks") ? ${JSON.stringify(namedOutputs)} : [{ "type": "main" }] }}`;

/** An item that stems from the whole input. */
function fromAllInput(n8n: IExecuteFunctions, json: IDataObject): INodeExecutionData {
	return { json, pairedItem: n8n.getInputData().map((_, item) => ({ item })) };
}

export function endedOutput(n8n: IExecuteFunctions, wait: Wait): INodeExecutionData[][] {
	if (!(wait.status in OUTPUTS)) {
		const ending = wait.status === 'cancelled' ? 'was cancelled' : 'failed';
		throw new NodeOperationError(n8n.getNode(), `The wait ${wait.id} ${ending}`, {
			description: wait.error ?? wait.reason ?? wait.message,
		});
	}
	const input = n8n.getInputData();
	if (wait.mode !== 'webhook')
		return [input.map((item, index) => ({ ...item, pairedItem: { item: index } }))];

	const result = fromAllInput(n8n, { ...wait, input: input.map(({ json }) => json) });
	if (input.length === 1 && input[0]?.binary) result.binary = input[0].binary;
	return Object.keys(OUTPUTS).map((status) => (status === wait.status ? [result] : []));
}

/** One item per party, in the order in which they were named. A timer has one item. */
export function createdOutput(wait: Wait & Urls): INodeExecutionData[][] {
	const { id: waitId, callbackUrls = {}, sharedUrl, dueAt } = wait;
	const parties = [...new Set([...wait.pending, ...Object.keys(callbackUrls)])];
	const links =
		parties.length > 0 ? parties.map((party) => ({ party, callbackUrl: callbackUrls[party] })) : [{}];
	// Paired with the item that the parameters were read from, as all of them would be parties times items.
	return [
		links.map((link) => ({
			json: { waitId, ...link, ...(sharedUrl && { sharedUrl }), ...(dueAt && { dueAt }) },
			pairedItem: { item: 0 },
		})),
	];
}

/** The report has the fields of the Multi Webhook Wait node's Clear. */
export function clearedOutput(
	n8n: IExecuteFunctions,
	waits: Wait[],
	failures: Map<string, Error>,
): INodeExecutionData[][] {
	const calls = waits.flatMap((wait) => Object.entries(wait.calls ?? {}));
	const pendingCallbacks = waits.flatMap((wait) => wait.pending);
	const expected = calls.length + pendingCallbacks.length;
	const report = {
		status: waits.every((wait) => wait.status === 'complete') ? 'complete' : 'partial',
		message: `Cleared, with ${calls.length} of ${expected} callbacks received.`,
		expected,
		completed: calls.length,
		pending: pendingCallbacks.length,
		completedCallbacks: calls.map(([party]) => party),
		pendingCallbacks,
		// Of calls with one name, the latest wait's stays.
		calls: Object.fromEntries(calls),
	};
	const nothing = { status: 'not_found', message: 'This execution has no waits to clear.' };
	const [failure] = failures.values();
	const unfinished = failure && {
		status: 'partial',
		message: `${failures.size} of ${waits.length} waits may not be erased. ${explain(failure)}`,
		notCleared: [...failures.keys()],
	};
	return [[fromAllInput(n8n, { ...report, ...(waits.length === 0 && nothing), ...unfinished })]];
}

/** n8n moves an item whose only field is "error" to the Error output, if the node has one. */
export function errorOutput(n8n: IExecuteFunctions, error: Error): INodeExecutionData[][] {
	return [[fromAllInput(n8n, { error: explain(error) })]];
}

function explain(error: Error): string {
	const { description } = error as Partial<NodeOperationError>;
	return description ? `${error.message}: ${description}` : error.message;
}
