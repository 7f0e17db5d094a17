import {
	NodeOperationError,
	type IExecuteFunctions,
	type INodeExecutionData,
	type IPairedItemData,
} from 'n8n-workflow';

import { executionWaits } from './memory';
import { toText } from './values';

const WAIT_ID = /^wait_\w+$/;
const EXAMPLE = "such as {{ $('Create').first().json.waitId }}";

/**
 * The waits that 'Wait ID' names across the input, or else the one that a Create before this
 * node made. Each comes with the items that name it.
 */
export function namedWaits(n8n: IExecuteFunctions): Map<string, IPairedItemData[]> {
	const created = n8n.getNodeParameter('waitId', 0, '', { rawExpressions: true })
		? undefined
		: createdWait(n8n);
	const waits = new Map<string, IPairedItemData[]>();
	for (const item of n8n.getInputData().keys()) {
		const id = created ?? toText(n8n.getNodeParameter('waitId', item, ''));
		if (id === '') continue;
		const items = waits.get(id) ?? [];
		items.push({ item });
		waits.set(id, items);
	}
	// The value is not repeated, because a likely mistake is a callback URL.
	if (waits.size === 0 || ![...waits.keys()].every((id) => WAIT_ID.test(id))) {
		throw new NodeOperationError(n8n.getNode(), "'Wait ID' is not the ID of a wait", {
			description: `An ID starts with "wait_". Use Create's output, ${EXAMPLE}, or leave the field empty.`,
		});
	}
	return waits;
}

function createdWait(n8n: IExecuteFunctions): string {
	const { name, type } = n8n.getNode();
	const created = n8n
		.getParentNodes(name, { includeNodeParameters: true })
		.filter((node) => node.type === type && node.parameters?.operation === 'create')
		.flatMap((node) => latestWaitOf(n8n, node.name) ?? []);
	const { done } = executionWaits(n8n);
	const [only, ...others] = created.length > 1 ? created.filter((id) => !done[id]) : created;
	if (only && others.length === 0) return only;

	const count = created.length === 0 ? 'No Create node has' : 'Several Create nodes have';
	throw new NodeOperationError(n8n.getNode(), `${count} run before this node`, {
		description: `Name the wait in 'Wait ID', ${EXAMPLE}.`,
	});
}

type EarlierNode = { isExecuted: boolean; first(output: number): INodeExecutionData | undefined };

/** Reads the node's output and not the context, which a step run alone in the editor does not have. */
function latestWaitOf(n8n: IExecuteFunctions, nodeName: string): string | undefined {
	const node = (n8n.getWorkflowDataProxy(0).$ as (name: string) => EarlierNode)(nodeName);
	const id = node.isExecuted ? node.first(0)?.json.waitId : undefined;
	return typeof id === 'string' && WAIT_ID.test(id) ? id : undefined;
}
