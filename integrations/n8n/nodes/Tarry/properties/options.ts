import type { INodeProperties } from 'n8n-workflow';

import { nameAndValue } from './shared';

const forCallbacks = { show: { '/waitFor': ['callbacks'] } };
const withoutApproval = { show: { ...forCallbacks.show, '/askForApproval': [false] } };

export const options: INodeProperties = {
	displayName: 'Options',
	name: 'options',
	type: 'collection',
	placeholder: 'Add Option',
	default: {},
	options: [
		{
			displayName: 'Complete When',
			name: 'completeWhen',
			type: 'json',
			typeOptions: { rows: 2 },
			default: '{"body.status": ["succeeded"]}',
			description:
				'Maps paths in body, query or headers to allowed values. A call that does not fit is ignored, and its URL stays good.',
			displayOptions: withoutApproval,
		},
		{
			displayName: 'Labels',
			name: 'labels',
			type: 'fixedCollection',
			typeOptions: { multipleValues: true },
			placeholder: 'Add Label',
			default: {},
			description: 'Pairs by which to find or cancel the wait in Tarry',
			options: [{ displayName: 'Label', name: 'label', values: nameAndValue }],
		},
		{
			displayName: 'Quorum',
			name: 'quorum',
			type: 'number',
			typeOptions: { minValue: 1 },
			default: 1,
			description: 'How many parties must say yes. Without this option, all must.',
			displayOptions: forCallbacks,
		},
		{
			displayName: 'Reject When',
			name: 'rejectWhen',
			type: 'json',
			typeOptions: { rows: 2 },
			default: '{"body.status": ["failed"]}',
			description:
				'A call that fits is a no. The wait leaves by the Rejected output once the quorum is out of reach.',
			displayOptions: withoutApproval,
		},
		{
			displayName: 'Remind Every',
			name: 'remind',
			type: 'string',
			default: '4h',
			description: 'How often to repeat the mail or notification for those who have not answered',
			displayOptions: forCallbacks,
		},
		{
			displayName: 'Reveal Progress',
			name: 'reveal',
			type: 'boolean',
			default: true,
			description: 'Whether callers see who is pending and what the others sent',
			displayOptions: forCallbacks,
		},
		{
			displayName: 'Shared URL',
			name: 'sharedUrl',
			type: 'boolean',
			default: true,
			description:
				'Whether to add one URL for all parties, to which a caller appends its name, as in &amp;actor=alice. Whoever holds it can answer for anyone.',
			displayOptions: withoutApproval,
		},
	],
};
