import type { S3ClientConfig } from '@aws-sdk/client-s3';
import { clientConfig } from '../../core/aws/clients.ts';
import { LifeboatError, nameOf } from '../../core/errors.ts';

/** How a second bucket is reached, where that differs from what AWS's own settings say. */
export interface S3Route {
  endpoint?: string;
  region?: string;
  /** Only its credentials are used. */
  profile?: string;
}

/** The SDK's default chain would fall back on other credentials, so this reads the profile and nothing else. */
function credentialsOf(profile: string): S3ClientConfig['credentials'] {
  return async (properties) => {
    const { fromIni } = await import('@aws-sdk/credential-provider-ini');
    const { requestHandler } = clientConfig('STS');
    try {
      return await fromIni({ profile, clientConfig: { requestHandler } })(properties);
    } catch (cause) {
      if (nameOf(cause) !== 'CredentialsProviderError') throw cause;
      throw new LifeboatError(
        'aws-denied',
        `The AWS profile "${profile}" does not exist, or gives no credentials.`,
        'Check --to-profile. `aws configure list-profiles` shows the profiles.',
        { cause, details: { profile } },
      );
    }
  };
}

/** What a route changes in a client's settings. */
export function routeConfig({ endpoint, region, profile }: S3Route): S3ClientConfig {
  const config: S3ClientConfig = {};
  if (endpoint) {
    config.endpoint = endpoint;
    config.forcePathStyle = true;
    config.region = clientConfig('S3').region ?? 'us-east-1';
    // The SDK refuses these together with an endpoint.
    config.useFipsEndpoint = false;
    config.useDualstackEndpoint = false;
  }
  if (region) config.region = region;
  if (profile) config.credentials = credentialsOf(profile);
  return config;
}
