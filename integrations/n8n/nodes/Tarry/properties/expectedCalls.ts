import type { INodeProperties } from 'n8n-workflow';

export const expectedCalls: INodeProperties[] = [
	{
		displayName: 'Expect',
		name: 'expect',
		type: 'options',
		noDataExpression: true,
		default: 'one',
		options: [
			{ name: 'One Call', value: 'one', description: 'One URL, for the party named "default"' },
			{ name: 'Static List of Calls', value: 'list', description: 'One URL for each party named below' },
			{ name: 'Dynamic List of Calls', value: 'dynamic', description: 'One URL for each entry of an array' },
		],
	},
	{
		displayName: 'Expected Calls',
		name: 'expectedCalls',
		type: 'fixedCollection',
		typeOptions: { multipleValues: true, sortable: true },
		placeholder: 'Add Call',
		default: {},
		displayOptions: { show: { expect: ['list'] } },
		options: [
			{
				displayName: 'Call',
				name: 'call',
				values: [
					{
						displayName: 'Name',
						name: 'name',
						type: 'string',
						default: '',
						placeholder: 'e.g. alice, or actor=alice',
						description: 'The key of this party\'s answer in the output\'s "calls"',
					},
					{
						displayName: 'Email',
						name: 'email',
						type: 'string',
						default: '',
						placeholder: 'e.g. name@email.com',
						description: 'If set, Tarry mails this party their link. The server needs --smtp.',
					},
				],
			},
		],
	},
	{
		displayName: 'Expected Calls',
		name: 'dynamicCalls',
		type: 'string',
		required: true,
		default: '',
		placeholder: 'e.g. alice, bob',
		hint: 'Names separated by commas, JSON, or an expression that yields an array',
		description:
			'Each entry is a name, {"name", "email"} or {"queryParam", "queryValue"}. An expression is read once, for the first item.',
		displayOptions: { show: { expect: ['dynamic'] } },
	},
];
