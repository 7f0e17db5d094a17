import type {
	IAuthenticateGeneric,
	ICredentialTestRequest,
	ICredentialType,
	Icon,
	INodeProperties,
} from 'n8n-workflow';

export class TarryApi implements ICredentialType {
	name = 'tarryApi';

	displayName = 'Tarry API';

	icon: Icon = { light: 'file:../icons/tarry.svg', dark: 'file:../icons/tarry.dark.svg' };

	documentationUrl = 'https://github.com/tarry/tarry/blob/main/docs/n8n.md#connect';

	properties: INodeProperties[] = [
		{
			displayName: 'Tarry URL',
			name: 'url',
			type: 'string',
			required: true,
			default: 'http://127.0.0.1:8277',
			hint: 'Where n8n reaches Tarry',
		},
		{
			displayName: 'API Key',
			name: 'apiKey',
			type: 'string',
			typeOptions: { password: true },
			required: true,
			default: '',
			hint: 'On the server, <code>tarry key</code> prints it',
		},
		{
			displayName: 'n8n URL',
			name: 'n8nUrl',
			type: 'string',
			default: '',
			placeholder: 'e.g. http://n8n:5678',
			hint: "Where Tarry reaches n8n, as between containers. Leave it empty to use n8n's webhook URL.",
		},
	];

	authenticate: IAuthenticateGeneric = {
		type: 'generic',
		properties: { headers: { Authorization: '=Bearer {{ $credentials.apiKey.trim() }}' } },
	};

	test: ICredentialTestRequest = {
		request: { baseURL: '={{ $credentials.url.trim() }}', url: '/v1/waits', qs: { limit: 1 } },
		rules: [
			{
				type: 'responseCode',
				properties: {
					value: 401,
					message: 'Tarry refused the API key. On the server, "tarry key" prints it.',
				},
			},
			{
				// n8n fails the test when the reply's field has this value: here, when it is missing.
				type: 'responseSuccessBody',
				properties: {
					key: 'items',
					value: undefined,
					message: "The server answered, but not as Tarry does. Check the 'Tarry URL'.",
				},
			},
		] as ICredentialTestRequest['rules'], // n8n applies both kinds, though its type takes only one
	};
}
