import { NodeOperationError, type INode } from 'n8n-workflow';

// A parameter is text when it is typed, and may be any value when it is an expression.

/** Dates, from JavaScript or Luxon, become RFC 3339 with their offset. */
export function toText(value: unknown): string {
	if (value === undefined || value === null) return '';
	if (typeof value === 'string') return value.trim();
	const json = JSON.stringify(value);
	return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}

/** An empty field is undefined. The error leaves out the text, which may hold a secret. */
export function toJson(node: INode, label: string, value: unknown): object | undefined {
	if (typeof value !== 'string') return value ?? undefined;
	if (value.trim() === '') return undefined;
	try {
		return JSON.parse(value) as object;
	} catch {
		throw new NodeOperationError(node, `'${label}' is not valid JSON`, {
			description: 'Put names and strings in double quotes. An expression can yield the whole value instead.',
		});
	}
}

/** Reads an array, its JSON text, or entries separated by commas or line breaks. */
export function toList(node: INode, label: string, value: unknown): unknown[] {
	if (typeof value === 'string' && !/^\s*[[{]/.test(value)) {
		return value
			.split(/[,\n]/)
			.map((entry) => entry.trim())
			.filter((entry) => entry !== '');
	}
	const entries: unknown[] = [toJson(node, label, value) ?? []].flat();
	return entries.map((entry) => (typeof entry === 'number' ? String(entry) : entry));
}
