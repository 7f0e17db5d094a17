import {
	NodeConnectionTypes,
	NodeOperationError,
	type IExecuteFunctions,
	type INodeExecutionData,
	type INodeType,
	type INodeTypeDescription,
	type IWebhookFunctions,
	type IWebhookResponseData,
} from 'n8n-workflow';

import { operations, type Operation } from './operations';
import { errorOutput, outputsExpression } from './outputs';
import { takeDelivery } from './parking';
import { properties } from './properties';

// The webhook only resumes a parked execution, so there is nothing to register. An agent
// cannot use the node, because a tool has no Timeout or Rejected output.
// eslint-disable-next-line @n8n/community-nodes/webhook-lifecycle-complete, @n8n/community-nodes/node-usable-as-tool
export class Tarry implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Tarry',
		name: 'tarry',
		icon: { light: 'file:../../icons/tarry.svg', dark: 'file:../../icons/tarry.dark.svg' },
		group: ['organization'],
		version: 1,
		subtitle:
			'={{ $parameter.operation + (["wait", "create"].includes($parameter.operation) ? ": " + $parameter.waitFor : "") }}',
		description: 'Wait for a time, several callbacks or approvals, through restarts',
		defaults: { name: 'Tarry' },
		inputs: [NodeConnectionTypes.Main],
		outputs: outputsExpression,
		credentials: [{ name: 'tarryApi', required: false }],
		waitingNodeTooltip: 'The execution goes on when this wait ends in Tarry.',
		webhooks: [
			{
				name: 'default',
				httpMethod: 'POST',
				responseMode: 'onReceived',
				responseData: '',
				path: '={{ $nodeId }}',
				restartWebhook: true,
			},
		],
		properties,
	};

	async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
		try {
			return await operations[this.getNodeParameter('operation', 0) as Operation](this);
		} catch (error) {
			// Left to itself, n8n would send the input on by the Resume output.
			if (this.continueOnFail()) return errorOutput(this, error as Error);
			throw new NodeOperationError(this.getNode(), error as Error);
		}
	}

	async webhook(this: IWebhookFunctions): Promise<IWebhookResponseData> {
		return await takeDelivery(this);
	}
}
