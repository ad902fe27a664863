import { InvokeCommand, type InvokeCommandOutput, LambdaClient } from '@aws-sdk/client-lambda';
import { awsError, clientConfig } from '../core/aws/clients.ts';
import { LifeboatError } from '../core/errors.ts';
import { MINUTE } from '../core/units.ts';

/** Longer than any function may run. */
const MAX_SILENCE = 16 * MINUTE;

/** Calls a function once, and returns its result. What it throws is thrown here under the same code. */
export async function invoke(name: string, event: object, abortSignal: AbortSignal): Promise<Buffer> {
  // A retry would start the work a second time.
  const client = new LambdaClient({ ...clientConfig('LAMBDA', MAX_SILENCE), maxAttempts: 1 });
  const command = new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(event) });
  let reply: InvokeCommandOutput;
  try {
    reply = await client.send(command, { abortSignal });
  } catch (error) {
    abortSignal.throwIfAborted();
    throw awsError(error, 'Lambda', `invoke ${name}`);
  }
  const payload = Buffer.from(reply.Payload ?? []);
  if (!reply.FunctionError) return payload;
  const { errorType = '', errorMessage = 'The function failed.' } = JSON.parse(payload.toString());
  throw LifeboatError.from({ code: errorType, message: errorMessage, hint: `The log of ${name} has more.` });
}
