import {
	NodeOperationError,
	sleep,
	type IDataObject,
	type IExecuteFunctions,
	type IHttpRequestMethods,
	type IHttpRequestOptions,
	type IWebhookFunctions,
} from 'n8n-workflow';

import type { Problem, Urls, Wait } from './wire';

const CREDENTIAL = 'tarryApi';
const DEFAULT_URL = 'http://127.0.0.1:8277';
// Less than the 15 s for which Tarry waits on the webhook, which reads the wait.
const SILENCE_TIMEOUT_MS = 10_000;
// Long enough for Tarry to restart. A repeat does no more than the first request did, but a
// repeated DELETE finds nothing, so its reply is never relied on.
const RETRY_FOR_MS = 4_000;
const RETRY_EVERY_MS = 500;
const RETRIED_STATUSES = [502, 503, 504];

type Context = IExecuteFunctions | IWebhookFunctions;
type Settings = { url: string; apiKey: string; n8nUrl?: string };
type Reply = { statusCode: number; body: unknown };
type Attempt = Reply | { statusCode?: undefined; cause: string };

/** Calls Tarry's API. Its errors are worded here, because a library's could hold the key. */
export class Client {
	private constructor(
		private readonly context: Context,
		private readonly settings: Settings,
		private readonly hasCredential: boolean,
	) {}

	/** The environment counts only without a credential, so its key never goes to a credential's URL. */
	static async connect(context: Context): Promise<Client> {
		if (context.getNode().credentials?.[CREDENTIAL]) {
			return new Client(context, await context.getCredentials<Settings>(CREDENTIAL), true);
		}
		const { TARRY_URL, TARRY_API_KEY, TARRY_N8N_URL } = process.env;
		if (!TARRY_API_KEY) {
			throw new NodeOperationError(context.getNode(), 'The node has no Tarry credential', {
				description: "Select a credential, or set TARRY_URL and TARRY_API_KEY in n8n's environment.",
			});
		}
		const settings = { url: TARRY_URL || DEFAULT_URL, apiKey: TARRY_API_KEY, n8nUrl: TARRY_N8N_URL };
		return new Client(context, settings, false);
	}

	/** Where Tarry reaches n8n, if that is not n8n's webhook URL. */
	n8nBase(): string | undefined {
		const address = this.settings.n8nUrl?.trim();
		return address ? this.base(address, this.setting('n8n URL', 'TARRY_N8N_URL')) : undefined;
	}

	async create(request: IDataObject & { idempotencyKey: string }): Promise<Wait & Urls> {
		const reply = await this.send('POST', '/v1/waits', request);
		if (reply.statusCode !== 409) return this.accept(reply);

		// An earlier try of this run made the wait, and an expression such as $now has changed since.
		const query = `?idempotencyKey=${encodeURIComponent(request.idempotencyKey)}`;
		const earlier = this.body<{ items?: unknown[] }>(await this.send('GET', `/v1/waits${query}`)).items?.[0];
		if (!isWait(earlier)) throw this.refusal(reply);
		return { ...earlier, ...this.body<Urls>(await this.send('GET', `/v1/waits/${earlier.id}/urls`)) };
	}

	async read(id: string): Promise<Wait> {
		return this.accept(await this.send('GET', `/v1/waits/${id}`));
	}

	async readOnce(id: string): Promise<Wait> {
		return this.accept(await this.send('GET', `/v1/waits/${id}`, undefined, 0));
	}

	/** Returns nothing if the wait is gone. */
	async find(id: string): Promise<Wait | undefined> {
		const reply = await this.send('GET', `/v1/waits/${id}`);
		return isGone(reply) ? undefined : this.accept(reply);
	}

	async deliverTo(id: string, resume: IDataObject): Promise<void> {
		this.accept(await this.send('PATCH', `/v1/waits/${id}`, { resume }));
	}

	async cancel(id: string, reason: string): Promise<Wait> {
		return this.accept(await this.send('POST', `/v1/waits/${id}/cancel`, { reason }));
	}

	/** Cancels the wait unless it has ended, and returns its final state. */
	async end(id: string, reason: string): Promise<Wait> {
		const reply = await this.send('POST', `/v1/waits/${id}/cancel`, { reason });
		return reply.statusCode === 409 ? await this.read(id) : this.accept(reply);
	}

	async erase(id: string, force: boolean): Promise<void> {
		const reply = await this.send('DELETE', `/v1/waits/${id}?force=${force}`);
		if (!isGone(reply)) this.accept(reply);
	}

	private async send(
		method: IHttpRequestMethods,
		path: string,
		body?: IDataObject,
		retryForMs = RETRY_FOR_MS,
	): Promise<Reply> {
		const options: IHttpRequestOptions = {
			method,
			url: this.base(this.settings.url, this.urlSetting) + path,
			body,
			json: true,
			timeout: SILENCE_TIMEOUT_MS,
			returnFullResponse: true,
			ignoreHttpStatusErrors: true,
			disableFollowRedirect: true,
		};
		const lastTryAt = Date.now() + retryForMs;
		let attempt = await this.attempt(options);
		while (RETRIED_STATUSES.includes(attempt.statusCode ?? 503) && Date.now() < lastTryAt) {
			await sleep(RETRY_EVERY_MS);
			attempt = await this.attempt(options);
		}
		if (attempt.statusCode !== undefined) return attempt;
		throw this.error(
			`Could not reach Tarry at ${this.origin} (${attempt.cause})`,
			`Check that "tarry serve" is running, and ${this.urlSetting}. Inside a container, 127.0.0.1 is that container itself.`,
		);
	}

	private async attempt(options: IHttpRequestOptions): Promise<Attempt> {
		const { context } = this;
		const headers = { Authorization: `Bearer ${this.settings.apiKey.trim()}` };
		try {
			return (await (this.hasCredential
				? context.helpers.httpRequestWithAuthentication.call(context, CREDENTIAL, { ...options })
				: context.helpers.httpRequest({ ...options, headers }))) as Reply;
		} catch (error) {
			return { cause: describeFailure(error) };
		}
	}

	/** Another server's 200 must not pass for a wait, or the execution would park for ever. */
	private accept(reply: Reply): Wait {
		const body = this.body<object>(reply);
		if (!isWait(body)) throw this.refusal(reply);
		return body;
	}

	private body<Body>(reply: Reply): Body {
		const isObject = typeof reply.body === 'object' && reply.body !== null;
		if (reply.statusCode >= 300 || !isObject) throw this.refusal(reply);
		return reply.body as Body;
	}

	private refusal({ statusCode, body }: Reply): NodeOperationError {
		if (!isProblem(body)) {
			return this.error(
				`The server at ${this.origin} answered ${statusCode}, and not as Tarry does`,
				`Check ${this.urlSetting}, and that any proxy in between passes /v1/ on to Tarry.`,
			);
		}
		if (statusCode === 401) {
			return this.error(
				'Tarry refused the API key',
				`Correct ${this.setting('API Key', 'TARRY_API_KEY')}. On the server, "tarry key" prints the key.`,
			);
		}
		const address = body.errors?.find(({ field }) => field === 'resume.url');
		if (address) {
			return this.error(
				`Tarry may not call n8n back: ${address.message}`,
				`If Tarry reaches n8n at another address, give that in ${this.setting('n8n URL', 'TARRY_N8N_URL')}.`,
			);
		}
		return this.error('Tarry refused the request', body.detail);
	}

	private base(address: string, setting: string): string {
		if (!/^https?:\/\//i.test(address.trim()) || !URL.canParse(address)) {
			throw this.error('An address is not a valid URL', `Make ${setting} start with http:// or https://.`);
		}
		return address.trim().replace(/\/+$/, '');
	}

	private get origin(): string {
		return new URL(this.settings.url).origin;
	}

	private get urlSetting(): string {
		return this.setting('Tarry URL', 'TARRY_URL');
	}

	private setting(field: string, variable: string): string {
		return this.hasCredential ? `the credential's '${field}'` : `${variable} in n8n's environment`;
	}

	private error(message: string, description: string): NodeOperationError {
		return new NodeOperationError(this.context.getNode(), message, { description });
	}
}

function isWait(body: unknown): body is Wait {
	const id = (body as { id?: unknown } | null | undefined)?.id;
	return typeof id === 'string' && id.startsWith('wait_');
}

function isGone({ statusCode, body }: Reply): boolean {
	return statusCode === 404 && isProblem(body);
}

function isProblem(body: unknown): body is Problem {
	return typeof (body as Partial<Problem> | null | undefined)?.detail === 'string';
}

const CAUSES: Record<string, string> = {
	ECONNREFUSED: 'nothing listens there',
	ENOTFOUND: 'the name is not known',
	EAI_AGAIN: 'the name could not be looked up',
	ECONNRESET: 'the connection broke',
	ECONNABORTED: 'no answer in time',
	ETIMEDOUT: 'no answer in time',
};

/** In words, because n8n replaces any message that holds one of these codes with its own. */
function describeFailure(error: unknown): string {
	const { code, httpCode, cause } = error as { code?: string; httpCode?: string; cause?: { code?: string } };
	const found = code ?? cause?.code ?? httpCode;
	return found ? (CAUSES[found] ?? found) : 'the request failed';
}
