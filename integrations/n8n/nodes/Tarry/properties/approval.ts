import type { INodeProperties } from 'n8n-workflow';

import { shownWhen } from './shared';

const formField: INodeProperties[] = [
	{
		displayName: 'Name',
		name: 'name',
		type: 'string',
		default: '',
		placeholder: 'e.g. amount',
		description: "The key of this field in each answer's body",
	},
	{ displayName: 'Label', name: 'label', type: 'string', default: '', placeholder: 'e.g. Amount to pay' },
	{
		displayName: 'Type',
		name: 'type',
		type: 'options',
		noDataExpression: true,
		default: 'text',
		options: [
			{ name: 'Checkbox', value: 'checkbox' },
			{ name: 'Dropdown', value: 'select' },
			{ name: 'Number', value: 'number' },
			{ name: 'Text', value: 'text' },
			{ name: 'Text Area', value: 'textarea' },
		],
	},
	{
		displayName: 'Choices',
		name: 'choices',
		type: 'string',
		default: '',
		placeholder: 'e.g. low, normal, high',
		displayOptions: { show: { type: ['select'] } },
	},
	{
		displayName: 'Default Value',
		name: 'defaultValue',
		type: 'string',
		default: '',
		displayOptions: { hide: { type: ['checkbox'] } },
	},
	{
		displayName: 'Checked',
		name: 'checked',
		type: 'boolean',
		default: false,
		displayOptions: { show: { type: ['checkbox'] } },
	},
	{
		displayName: 'Required',
		name: 'required',
		type: 'boolean',
		default: false,
		description: 'Whether approving needs a value. Rejecting never does.',
	},
];

export const approval: INodeProperties[] = [
	{
		displayName: 'Ask for Approval',
		name: 'askForApproval',
		type: 'boolean',
		default: false,
		description: 'Whether each URL opens a page with Approve and Reject',
	},
	...shownWhen({ askForApproval: [true] }, [
		{
			displayName: 'Title',
			name: 'title',
			type: 'string',
			default: '',
			placeholder: 'e.g. Pay invoice 1042?',
		},
		{ displayName: 'Text', name: 'text', type: 'string', typeOptions: { rows: 3 }, default: '' },
		{
			displayName: 'Veto',
			name: 'veto',
			type: 'boolean',
			default: false,
			description: 'Whether the first rejection ends the wait, even if the quorum is still within reach',
		},
		{
			displayName: 'Form Fields',
			name: 'formFields',
			type: 'fixedCollection',
			typeOptions: { multipleValues: true, sortable: true },
			placeholder: 'Add Field',
			default: {},
			options: [{ displayName: 'Field', name: 'field', values: formField }],
		},
	]),
];
