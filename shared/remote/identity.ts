import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { withTimeout } from '../core/async.ts';
import { awsFailure, clientConfig, endpointOf } from '../core/aws/clients.ts';
import { usage } from '../core/errors.ts';
import { localUser } from '../core/local-user.ts';
import { SECOND } from '../core/units.ts';

/** Another S3 server's credentials are not for AWS. */
const mayAskSts = () => !endpointOf('S3') || Boolean(endpointOf('STS'));

/** Who runs this command, as marks record it. An unreachable STS is no reason to hold up a recovery. */
export async function whoAmI(signal: AbortSignal): Promise<string> {
  const local = localUser();
  if (!mayAskSts()) return local;
  const abortSignal = withTimeout(signal, 3 * SECOND);
  const client = new STSClient(clientConfig('STS'));
  try {
    const { Arn } = await client.send(new GetCallerIdentityCommand({}), { abortSignal });
    return `${Arn} (${local})`;
  } catch {
    return local;
  }
}

/** The account of the credentials in use. */
export async function ownAccount(abortSignal: AbortSignal): Promise<string> {
  const unknown = () => usage("The policy needs the AWS account's id.", 'Give --account.');
  if (!mayAskSts()) throw unknown();
  const { Account } = await new STSClient(clientConfig('STS'))
    .send(new GetCallerIdentityCommand({}), { abortSignal })
    .catch(awsFailure('STS', "find the account's id, which --account can give instead"));
  if (!Account) throw unknown();
  return Account;
}
