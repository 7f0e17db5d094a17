import type { IDataObject, IExecuteFunctions, INode } from 'n8n-workflow';

import { toJson, toList, toText } from './values';

type Row = Record<string, unknown>;

/** Reads parameters for the first item, since one run of the node is one wait. */
class Parameters {
	readonly node: INode;

	constructor(private readonly n8n: IExecuteFunctions) {
		this.node = n8n.getNode();
	}

	get(name: string): unknown {
		return this.n8n.getNodeParameter(name, 0, null);
	}

	text(name: string): string {
		return toText(this.get(name));
	}

	rows(name: string): Row[] {
		return (this.get(name) ?? []) as Row[];
	}

	span(amount: string, unit: string): string {
		return `${this.text(amount)} ${this.text(unit)}`;
	}
}

/** Puts the parameters into the API's words. Tarry checks them. */
export function waitRequest(n8n: IExecuteFunctions): IDataObject {
	const parameters = new Parameters(n8n);
	return {
		...mode(parameters),
		// n8n's date picker gives no offset.
		timezone: n8n.getTimezone(),
		labels: {
			...pairs(parameters.rows('options.labels.label')),
			'n8n.workflow': n8n.getWorkflow().id ?? 'unsaved',
			'n8n.execution': n8n.getExecutionId(),
		},
	};
}

function mode(parameters: Parameters): IDataObject {
	switch (parameters.get('waitFor')) {
		case 'duration':
			return { duration: parameters.span('amount', 'unit') };
		case 'timestamp':
			return { until: parameters.text('dateTime') };
		default:
			return callbackFields(parameters);
	}
}

function callbackFields(parameters: Parameters): IDataObject {
	const { node } = parameters;
	const options = parameters.get('options') as Row;
	// An option whose expression came out empty is sent as null, for Tarry to refuse.
	const option = <Value>(name: string, read: (value: unknown) => Value) =>
		name in options ? (read(options[name]) ?? null) : undefined;
	return {
		callbacks: expectedCalls(parameters),
		timeout: timeout(parameters),
		approval: parameters.get('askForApproval') ? approval(parameters) : undefined,
		notify: parameters.get('notify') ? notify(parameters) : undefined,
		quorum: option('quorum', Number),
		completeWhen: option('completeWhen', (value) => toJson(node, 'Complete When', value)),
		rejectWhen: option('rejectWhen', (value) => toJson(node, 'Reject When', value)),
		remind: option('remind', toText),
		reveal: option('reveal', Boolean),
		sharedUrl: option('sharedUrl', Boolean),
	};
}

function expectedCalls(parameters: Parameters): unknown[] | undefined {
	switch (parameters.get('expect')) {
		case 'list':
			return parameters.rows('expectedCalls.call').map((call) => texts(call, 'name', 'email'));
		case 'dynamic':
			return toList(parameters.node, 'Expected Calls', parameters.get('dynamicCalls'));
		default:
			return undefined;
	}
}

function timeout(parameters: Parameters): string {
	if (!parameters.get('limitWaitTime')) return 'never';
	return parameters.get('limitType') === 'timestamp'
		? parameters.text('limitDateTime')
		: parameters.span('limitAmount', 'limitUnit');
}

function approval(parameters: Parameters): IDataObject {
	return {
		title: parameters.text('title'),
		text: parameters.text('text'),
		veto: Boolean(parameters.get('veto')),
		fields: parameters.rows('formFields.field').map((field) => ({
			...texts(field, 'name', 'label', 'type'),
			required: Boolean(field.required),
			options: field.type === 'select' ? toList(parameters.node, 'Choices', field.choices) : undefined,
			default: fieldDefault(field),
		})),
	};
}

function fieldDefault({ type, defaultValue, checked }: Row): string | number | boolean | undefined {
	if (type === 'checkbox') return Boolean(checked);
	const text = toText(defaultValue);
	if (text === '') return undefined;
	return type === 'number' && Number.isFinite(Number(text)) ? Number(text) : text;
}

function notify(parameters: Parameters): IDataObject {
	const { node } = parameters;
	const options = parameters.get('notifyOptions') as Row;
	return {
		...texts(options, 'method', 'retryFor'),
		url: parameters.text('notifyUrl'),
		payload: toJson(node, 'Additional Data', parameters.get('additionalData')),
		body: toJson(node, 'Body', options.body),
		each: options.each as boolean | undefined,
		headers: pairs(parameters.rows('notifyOptions.headers.header')),
	};
}

/** The named fields of a row that are not empty. */
function texts(row: Row, ...names: string[]): Record<string, string> {
	const entries = names.map((name) => [name, toText(row[name])] as const);
	return Object.fromEntries(entries.filter(([, text]) => text !== ''));
}

function pairs(rows: Row[]): Record<string, string> {
	return Object.fromEntries(rows.map(({ name, value }) => [toText(name), toText(value)]));
}
