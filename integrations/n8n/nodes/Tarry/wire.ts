import type { IDataObject } from 'n8n-workflow';

/** The fields of Tarry's wait that the node reads. The others pass through. */
export type Wait = {
	id: string;
	mode: 'webhook' | 'duration' | 'timestamp';
	status: 'waiting' | 'complete' | 'timeout' | 'rejected' | 'cancelled' | 'failed';
	message: string;
	error?: string;
	reason?: string;
	pending: string[];
	calls?: IDataObject;
	dueAt?: string;
	resume?: { status: 'waiting' | 'pending' | 'delivered' | 'failed' };
};

export type Urls = {
	callbackUrls?: Record<string, string>;
	sharedUrl?: string;
};

/** An error of the API, as in RFC 9457. */
export type Problem = {
	detail: string;
	errors?: Array<{ field: string; message: string }>;
};
