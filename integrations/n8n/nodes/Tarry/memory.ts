import { randomUUID } from 'node:crypto';
import type { IExecuteFunctions } from 'n8n-workflow';

import type { Wait } from './wire';

// n8n saves these contexts with the execution, and copies them into a retry of it.

/** One run of a node. It spans the node's retries, its parking and its resumption. */
export type Run = {
	name: string;
	idempotencyKey: string;
	parkedOn?: string;
	ended?: Wait;
};

export type NodeContext = { run?: Run };

export function currentRun(n8n: IExecuteFunctions): Run {
	const context = n8n.getContext('node') as NodeContext;
	const { $runIndex } = n8n.getWorkflowDataProxy(0);
	const name = [
		'n8n',
		n8n.getInstanceId().slice(0, 12),
		n8n.getExecutionId(),
		n8n.getNode().id,
		$runIndex,
	].join('/');
	if (context.run?.name !== name) {
		// A restored or cloned n8n repeats execution ids, and must not find the first one's answers.
		context.run = { name, idempotencyKey: `${name}/${randomUUID().slice(0, 8)}` };
	}
	return context.run;
}

/** Sets of ids, oldest first: the waits that this execution made, parked on, and awaited or cancelled. */
type ExecutionWaits = Record<'made' | 'parkedOn' | 'done', Record<string, true>>;

export function executionWaits(n8n: IExecuteFunctions): ExecutionWaits {
	const context = n8n.getContext('flow') as { tarryWaits?: ExecutionWaits };
	return (context.tarryWaits ??= { made: {}, parkedOn: {}, done: {} });
}
