import type { INodeProperties } from 'n8n-workflow';

import { approval } from './approval';
import { expectedCalls } from './expectedCalls';
import { notify } from './notify';
import { options } from './options';
import { shownWhen } from './shared';
import { limit, timing } from './timing';

export const properties: INodeProperties[] = [
	{
		displayName: 'Operation',
		name: 'operation',
		type: 'options',
		noDataExpression: true,
		default: 'wait',
		// eslint-disable-next-line n8n-nodes-base/node-param-options-type-unsorted-items -- in the order of use
		options: [
			{
				name: 'Wait',
				value: 'wait',
				action: 'Wait for callbacks or a time',
				description: 'Pause the execution until callbacks arrive or a time has come',
			},
			{
				name: 'Create',
				value: 'create',
				action: 'Create a wait',
				description: "Output each party's URL and go on, so that other nodes can hand them out",
			},
			{
				name: 'Await',
				value: 'await',
				action: 'Await a created wait',
				description: 'Pause the execution until a wait made by Create has ended',
			},
			{
				name: 'Cancel',
				value: 'cancel',
				action: 'Cancel a wait',
				description: 'End a wait, so that its URLs take no more answers',
			},
			{
				name: 'Clear',
				value: 'clear',
				action: 'Clear the waits of this execution',
				description: 'Report who has answered, and erase the waits that this execution made',
			},
		],
	},
	...shownWhen({ operation: ['wait', 'create'] }, [
		...timing,
		...shownWhen({ waitFor: ['callbacks'] }, [...expectedCalls, ...limit, ...approval, ...notify]),
		options,
	]),
	{
		displayName: 'Wait ID',
		name: 'waitId',
		type: 'string',
		default: '',
		placeholder: 'e.g. wait_…',
		hint: 'Leave it empty for the wait of the Create node before this',
		displayOptions: { show: { operation: ['await', 'cancel'] } },
	},
	{
		displayName: 'Reason',
		name: 'reason',
		type: 'string',
		default: '',
		placeholder: 'e.g. The order was withdrawn',
		description: 'Kept with the wait, and shown in the error of an execution that is parked on it',
		displayOptions: { show: { operation: ['cancel'] } },
	},
	{
		displayName:
			'Erases the waits that this execution made, and reports who had answered. A timeout needs no Clear: its output already has the answers.',
		name: 'clearNotice',
		type: 'notice',
		default: '',
		displayOptions: { show: { operation: ['clear'] } },
	},
];
