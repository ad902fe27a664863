import { type Code, errno, LifeboatError, messageOf, nameOf, usage } from '../errors.ts';
import { awsCredentials, endpointVariants, RoutingHandler } from './handler.ts';
import { awsCount, awsRegion, awsSetting, endpointOf } from './profile.ts';

const DEFAULT_MAX_ATTEMPTS = 5;

export { endpointOf };

const AWS_HOST = /\.(amazonaws\.com(\.cn)?|api\.aws)$/;

export function isAwsEndpoint(endpoint: string | undefined): boolean {
  return !endpoint || (URL.canParse(endpoint) && AWS_HOST.test(new URL(endpoint).hostname));
}

/** Settings for every client. The SDK retries throttling and 5xx with backoff, but never times out by itself. */
export function clientConfig(service: string, idleMs?: number) {
  const endpoint = endpointOf(service);
  return {
    endpoint,
    // Otherwise the SDK would look for an endpoint too, and could find another.
    ignoreConfiguredEndpointUrls: true,
    ...endpointVariants(service),
    region: awsRegion() ?? (endpoint && 'us-east-1'),
    maxAttempts: awsCount('max_attempts', 'AWS_MAX_ATTEMPTS') ?? DEFAULT_MAX_ATTEMPTS,
    requestHandler: new RoutingHandler(idleMs),
    credentialDefaultProvider: awsCredentials,
  };
}

/** Whether S3 requests name the bucket in the path, and not in the host. */
export function usesPathStyle(): boolean {
  const style = awsSetting('s3.addressing_style');
  if (!style || style.value === 'auto') return endpointOf('S3') !== undefined;
  if (style.value === 'path' || style.value === 'virtual') return style.value === 'path';
  throw usage(`${style.source} is "${style.value}".`, 'Give auto, path or virtual.');
}

export const statusOf = (error: unknown) =>
  (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode;

/** The server lacks what was asked for. Although that is a 5xx, no later try can succeed. */
export const isNotImplemented = (error: unknown) =>
  statusOf(error) === 501 || /^(X?NotImplemented|MethodNotAllowed)$/.test(nameOf(error));

/** The region that S3 names when it turns a request away. It names one in many other answers too. */
export function bucketRegionIn(error: unknown): string | undefined {
  if (![301, 307, 400].includes(statusOf(error) ?? 0)) return undefined;
  const { $response, Region } = error as { $response?: { headers?: Record<string, string> }; Region?: string };
  const region = $response?.headers?.['x-amz-bucket-region'] ?? Region;
  // It becomes part of a host name.
  return region && /^[a-z0-9][a-z0-9-]{0,62}$/.test(region) ? region : undefined;
}

const WRONG_REGION = /^(PermanentRedirect|AuthorizationHeaderMalformed|IllegalLocationConstraintException)$/;

/** The client follows a bucket to its region, so this is left for an endpoint that serves only another. */
function elsewhere(cause: unknown, service: string, action: string): LifeboatError | undefined {
  const bucketRegion = bucketRegionIn(cause);
  const isTurnedAway = statusOf(cause) === 301 || (bucketRegion && WRONG_REGION.test(nameOf(cause)));
  if (!isTurnedAway) return undefined;
  const region = bucketRegion ?? 'that region';
  return new LifeboatError(
    'usage',
    `${service} could not ${action}: the bucket is in ${bucketRegion ?? 'another region'}.`,
    `Set AWS_REGION to ${region}. If an S3 endpoint is set, it must be one for ${region} too.`,
    { cause, details: { bucketRegion: bucketRegion ?? null } },
  );
}

const DENIED = /AccessDenied|Unauthorized|UnrecognizedClient|InvalidSignature|ExpiredToken|InvalidToken|AuthFailure/;
const BUSY = /Throttl|ProvisionedThroughput|RequestLimit|SlowDown|RequestTimeout/;
const UNAVAILABLE: Record<string, Code> = { S3: 's3-unavailable', DynamoDB: 'dynamodb-unavailable' };

function codeOf(error: unknown, service: string): Code {
  const status = statusOf(error) ?? 0;
  const name = nameOf(error);
  if (status === 401 || status === 403 || DENIED.test(name)) return 'aws-denied';
  if (isNotImplemented(error)) return service === 'S3' ? 'store-unsupported' : 'aws-refused';
  const busy = status === 429 || BUSY.test(name);
  if (status >= 400 && status < 500 && !busy) return 'aws-refused';
  return UNAVAILABLE[service] ?? 'aws-unavailable';
}

/** Whether some other kind of server answered. An error page for a 5xx may come from a gateway to the right one. */
function isForeignAnswer(error: unknown): boolean {
  const status = statusOf(error);
  if (!status || status === 429 || status >= 500) return false;
  const { $response } = error as { $response?: { headers?: Record<string, string> } };
  if ($response?.headers?.['content-type']?.startsWith('text/html')) return true;
  // The SDK also says this of an answer that was cut short, which has an errno.
  return messageOf(error).includes('Deserialization error') && !errno(error);
}

/** Explains an SDK failure. `action` completes "could not …", and `feature` names what of the service that needs. */
export function awsError(cause: unknown, service: string, action: string, feature = 'that operation'): LifeboatError {
  if (cause instanceof LifeboatError) return cause;
  const status = statusOf(cause);
  const name = nameOf(cause);
  const [text] = messageOf(cause).split('\n');
  if (text === 'Region is missing') return usage('No AWS region is set.', 'Set AWS_REGION.', cause);
  const wrongRegion = elsewhere(cause, service, action);
  if (wrongRegion) return wrongRegion;
  if (name === 'CredentialsProviderError' || name === 'TokenProviderError') {
    const hint = 'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; renew them if they have expired.';
    return new LifeboatError('aws-denied', `There are no AWS credentials with which to ${action}.`, hint, { cause });
  }

  const code = codeOf(cause, service);
  const explained = (message: string, hint: string) => new LifeboatError(code, message, hint, { cause });
  if (isForeignAnswer(cause)) {
    const variable = `AWS_ENDPOINT_URL_${service.toUpperCase().replaceAll(' ', '_')}`;
    return explained(
      `This endpoint does not answer like ${service}: could not ${action} (HTTP ${status}).`,
      `Check ${variable}, AWS_ENDPOINT_URL and any proxy on the way. --debug shows the address that was called.`,
    );
  }
  const reason = status ? `HTTP ${status} ${name}: ${text}` : text;
  if (code === 'aws-denied') {
    return explained(
      `${service} denied access: could not ${action} (${reason}).`,
      'Check which AWS identity is in use, and compare its rights with docs/reference/security.md.',
    );
  }
  if (code === 'store-unsupported') {
    return explained(
      `This S3 server lacks ${feature}: could not ${action} (${reason}).`,
      'Trying again will not help. `lifeboat doctor` shows what the store supports, and docs/reference/s3-compatible.md what is needed.',
    );
  }
  if (code === 'aws-refused')
    return explained(`${service} refused to ${action} (${reason}).`, 'Correct what the service names, and try again.');
  return explained(
    `${service} is unavailable: could not ${action} (${reason}).`,
    `Try again. If it persists, check the route to ${service}: its endpoint and that one's scheme, and any proxy. A VPC without NAT needs an endpoint for it.`,
  );
}

/** A `catch` handler that rethrows an SDK failure, explained. */
export const awsFailure =
  (service: string, action: string) =>
  (error: unknown): never => {
    throw awsError(error, service, action);
  };
