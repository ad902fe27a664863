import { paginateListSubscriptionsByTopic, SNSClient } from '@aws-sdk/client-sns';
import { awsError, clientConfig } from '../core/aws/clients.ts';
import { LifeboatError } from '../core/errors.ts';
import { plural } from '../core/text.ts';

/** Fails unless an alarm would reach someone. */
export async function checkSubscribers(TopicArn: string, abortSignal: AbortSignal): Promise<string> {
  const arns: string[] = [];
  try {
    const pages = paginateListSubscriptionsByTopic(
      { client: new SNSClient(clientConfig('SNS')) },
      { TopicArn },
      { abortSignal },
    );
    for await (const { Subscriptions = [] } of pages)
      arns.push(...Subscriptions.map(({ SubscriptionArn = '' }) => SubscriptionArn));
  } catch (error) {
    throw awsError(error, 'SNS', `list the subscriptions of ${TopicArn}`);
  }
  const confirmed = arns.filter((arn) => arn.startsWith('arn:')).length;
  if (confirmed) return `${plural(confirmed, 'subscription')} will hear of an alarm.`;
  if (arns.length > 0) {
    const message = "No subscription to the alarms' topic is confirmed.";
    throw new LifeboatError('check-failed', message, 'Follow the link in the confirmation email.');
  }
  const hint = `Deploy with -c alarmEmails=…, or subscribe to ${TopicArn}.`;
  throw new LifeboatError('check-failed', "Nobody subscribes to the alarms' topic.", hint);
}
