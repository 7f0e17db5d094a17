import type { IDisplayOptions, INodeProperties, INodePropertyOptions } from 'n8n-workflow';

type Conditions = NonNullable<IDisplayOptions['show']>;

/** Adds to the conditions under which each property is shown. */
export function shownWhen(conditions: Conditions, properties: INodeProperties[]): INodeProperties[] {
	return properties.map((property) => ({
		...property,
		displayOptions: { show: { ...conditions, ...property.displayOptions?.show } },
	}));
}

export const units: INodePropertyOptions[] = [
	{ name: 'Seconds', value: 'seconds' },
	{ name: 'Minutes', value: 'minutes' },
	{ name: 'Hours', value: 'hours' },
	{ name: 'Days', value: 'days' },
];

export const nameAndValue: INodeProperties[] = [
	{ displayName: 'Name', name: 'name', type: 'string', default: '' },
	{ displayName: 'Value', name: 'value', type: 'string', default: '' },
];
