import type { INodeProperties } from 'n8n-workflow';

import { nameAndValue, shownWhen } from './shared';

export const notify: INodeProperties[] = [
	{
		displayName: 'Notify',
		name: 'notify',
		type: 'boolean',
		default: false,
		description: 'Whether Tarry sends the callback URLs to another system as the wait starts',
	},
	{
		displayName:
			'Each party needs their URL. Turn on Notify, give their email, or use Create and Await to hand the URLs out with other nodes.',
		name: 'urlNotice',
		type: 'notice',
		default: '',
		displayOptions: { show: { operation: ['wait'], notify: [false] } },
	},
	...shownWhen({ notify: [true] }, [
		{
			displayName: 'Notify URL',
			name: 'notifyUrl',
			type: 'string',
			required: true,
			default: '',
			placeholder: 'e.g. https://tasks.example.com/hooks/new',
		},
		{
			displayName: 'Additional Data',
			name: 'additionalData',
			type: 'json',
			typeOptions: { rows: 3 },
			default: '',
			description: 'A JSON object whose fields are sent beside callback_urls and expected_calls',
		},
		{
			displayName: 'Notify Options',
			name: 'notifyOptions',
			type: 'collection',
			placeholder: 'Add Notify Option',
			default: {},
			options: [
				{
					displayName: 'Body',
					name: 'body',
					type: 'json',
					default: '{"channel": "{{ $party }}", "text": "Please review: {{ $callbackUrl }}"}',
					description:
						'JSON to send in place of the usual body. Keep the field fixed, so that Tarry and not n8n fills in $waitId, $party and $callbackUrl.',
				},
				{
					displayName: 'Headers',
					name: 'headers',
					type: 'fixedCollection',
					typeOptions: { multipleValues: true },
					placeholder: 'Add Header',
					default: {},
					options: [{ displayName: 'Header', name: 'header', values: nameAndValue }],
				},
				{
					displayName: 'Method',
					name: 'method',
					type: 'options',
					default: 'POST',
					options: [
						{ name: 'GET', value: 'GET', description: 'Puts the fields in the query. Not for approvals.' },
						{ name: 'POST', value: 'POST' },
					],
				},
				{
					displayName: 'One Message per Party',
					name: 'each',
					type: 'boolean',
					default: true,
					description:
						"Whether each message has one party's URL alone. Without this option, only approvals do.",
				},
				{
					displayName: 'Retry For',
					name: 'retryFor',
					type: 'string',
					default: '15m',
					description: 'How long Tarry tries to notify before the wait fails',
				},
			],
		},
	]),
];
