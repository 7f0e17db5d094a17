import type { INodeProperties } from 'n8n-workflow';

import { shownWhen, units } from './shared';

const ZONE_HINT = "In the workflow's time zone, unless it has an offset";

export const timing: INodeProperties[] = [
	{
		displayName: 'Wait For',
		name: 'waitFor',
		type: 'options',
		noDataExpression: true,
		default: 'callbacks',
		options: [
			{ name: 'Callbacks', value: 'callbacks', description: 'Until people or systems call their own URLs' },
			{ name: 'Duration', value: 'duration', description: 'For an amount of time' },
			{ name: 'Timestamp', value: 'timestamp', description: 'Until a date and time' },
		],
	},
	...shownWhen({ waitFor: ['duration'] }, [
		{ displayName: 'Amount', name: 'amount', type: 'number', typeOptions: { minValue: 0 }, default: 5 },
		{ displayName: 'Unit', name: 'unit', type: 'options', options: units, default: 'minutes' },
	]),
	{
		displayName: 'Date and Time',
		name: 'dateTime',
		type: 'dateTime',
		required: true,
		default: '',
		hint: ZONE_HINT,
		displayOptions: { show: { waitFor: ['timestamp'] } },
	},
];

export const limit: INodeProperties[] = [
	{
		displayName: 'Limit Wait Time',
		name: 'limitWaitTime',
		type: 'boolean',
		default: false,
		description: 'Whether to leave by the Timeout output at a deadline, with the answers so far',
	},
	...shownWhen({ limitWaitTime: [true] }, [
		{
			displayName: 'Limit Type',
			name: 'limitType',
			type: 'options',
			noDataExpression: true,
			default: 'duration',
			options: [
				{ name: 'Duration', value: 'duration' },
				{ name: 'Timestamp', value: 'timestamp' },
			],
		},
		...shownWhen({ limitType: ['duration'] }, [
			{
				displayName: 'Amount',
				name: 'limitAmount',
				type: 'number',
				typeOptions: { minValue: 0 },
				default: 24,
			},
			{ displayName: 'Unit', name: 'limitUnit', type: 'options', options: units, default: 'hours' },
		]),
		{
			displayName: 'Date and Time',
			name: 'limitDateTime',
			type: 'dateTime',
			required: true,
			default: '',
			hint: ZONE_HINT,
			displayOptions: { show: { limitType: ['timestamp'] } },
		},
	]),
];
