import {
	NodeOperationError,
	type IDataObject,
	type IExecuteFunctions,
	type INodeExecutionData,
} from 'n8n-workflow';

import { Client } from './client';
import { namedWaits } from './lookup';
import { currentRun, executionWaits } from './memory';
import { clearedOutput, createdOutput, endedOutput } from './outputs';
import { park, resumeTarget } from './parking';
import { waitRequest } from './request';
import { toText } from './values';
import type { Urls, Wait } from './wire';

type Output = Promise<INodeExecutionData[][]>;

export const operations = { wait, create, await: awaitCreated, cancel, clear };

export type Operation = keyof typeof operations;

async function makeWait(n8n: IExecuteFunctions, client: Client, resume?: IDataObject): Promise<Wait & Urls> {
	const { idempotencyKey } = currentRun(n8n);
	const created = await client.create({ ...waitRequest(n8n), resume, idempotencyKey });
	executionWaits(n8n).made[created.id] = true;
	return created;
}

async function wait(n8n: IExecuteFunctions): Output {
	const run = currentRun(n8n);
	if (run.ended) return endedOutput(n8n, run.ended);

	const client = await Client.connect(n8n);
	const created = await makeWait(n8n, client, resumeTarget(n8n, client));
	return await park(n8n, run, created.id);
}

async function create(n8n: IExecuteFunctions): Output {
	return createdOutput(await makeWait(n8n, await Client.connect(n8n)));
}

async function awaitCreated(n8n: IExecuteFunctions): Output {
	const run = currentRun(n8n);
	if (!run.ended) {
		const [id, ...others] = namedWaits(n8n).keys();
		if (!id || others.length > 0) {
			throw new NodeOperationError(n8n.getNode(), 'The input names several waits', {
				description: 'One run of Await is one wait. To await each in turn, put it inside Loop Over Items.',
			});
		}
		const client = await Client.connect(n8n);
		const found = await client.read(id);
		if (found.status === 'waiting') {
			await client.deliverTo(id, resumeTarget(n8n, client));
			return await park(n8n, run, id);
		}
		run.ended = found;
	}
	executionWaits(n8n).done[run.ended.id] = true;
	return endedOutput(n8n, run.ended);
}

async function cancel(n8n: IExecuteFunctions): Output {
	const client = await Client.connect(n8n);
	const reason = toText(n8n.getNodeParameter('reason', 0, ''));
	const items = [];
	for (const [id, pairedItem] of namedWaits(n8n)) {
		items.push({ json: await client.cancel(id, reason), pairedItem });
		executionWaits(n8n).done[id] = true;
	}
	return [items];
}

/** Reads every wait before it erases any, and does not fail after that, so the report is never lost. */
async function clear(n8n: IExecuteFunctions): Output {
	const client = await Client.connect(n8n);
	const { made, parkedOn } = executionWaits(n8n);
	const found: Wait[] = [];
	for (const id of Object.keys(made)) {
		const wait = await client.find(id);
		if (wait) found.push(wait);
	}
	const owed = found.find(
		({ id, resume }) => !parkedOn[id] && (resume?.status === 'waiting' || resume?.status === 'pending'),
	);
	if (owed) {
		throw new NodeOperationError(
			n8n.getNode(),
			`The result of ${owed.id} is still owed to another execution`,
			{
				description: 'Nothing was erased, since that execution would stay parked. Cancel the wait instead.',
			},
		);
	}
	// An open wait could take an answer between the read and the erasure.
	const ended: Wait[] = [];
	for (const wait of found)
		ended.push(wait.status === 'waiting' ? await client.end(wait.id, 'cleared') : wait);

	const failures = new Map<string, Error>();
	for (const { id } of ended) {
		try {
			// Forced, because Tarry may not yet have noted the delivery that resumed this execution.
			await client.erase(id, id in parkedOn);
			delete made[id];
		} catch (error) {
			failures.set(id, error as Error);
		}
	}
	return clearedOutput(n8n, ended, failures);
}
