// What sends the requests of an AWS client, and of the clients that fetch its credentials.
import http from 'node:http';
import { fromEnv } from '@aws-sdk/credential-provider-env';
import { type DefaultProviderInit, defaultProvider } from '@aws-sdk/credential-provider-node';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { LifeboatError } from '../errors.ts';
import { readSettingsFile } from '../settings-file.ts';
import { LONGEST_TIMER, SECOND } from '../units.ts';
import { awsCount, awsSetting, awsSwitch, endpointOf } from './profile.ts';
import { type Route, Routes } from './routes.ts';

const CONNECTION_TIMEOUT = 5 * SECOND;
const DEFAULT_IDLE_MS = 20 * SECOND;

// The SDK asks only instance metadata through this agent, and NODE_USE_ENV_PROXY would show its keys to the proxy.
http.globalAgent = new http.Agent();

/** Hands each request to the SDK's own handler, with the agent of its route. */
export class RoutingHandler extends NodeHttpHandler {
  /** Why the last request failed, if trying again will not help. */
  lastRefusal?: LifeboatError;
  readonly #routes = new Routes();
  readonly #idleMs: number;

  constructor(idleMs = DEFAULT_IDLE_MS) {
    super();
    this.#idleMs = idleMs;
  }

  override async handle(...[request, options]: Parameters<NodeHttpHandler['handle']>) {
    const { protocol, hostname, port } = request;
    let route: Route | undefined;
    this.lastRefusal = undefined;
    try {
      route = await this.#routes.to(new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}`));
      const timeouts = { connectionTimeout: CONNECTION_TIMEOUT, socketTimeout: this.#idleMs };
      const handler = new NodeHttpHandler({ ...timeouts, httpAgent: route.agent, httpsAgent: route.agent });
      const { response } = await handler.handle(request, options);
      const refusal = route.refusalIn(response.statusCode, response.headers);
      if (!refusal) return { response };
      response.body.destroy();
      throw refusal;
    } catch (error) {
      const explained = route?.explain(error) ?? error;
      if (explained instanceof LifeboatError) this.lastRefusal = explained;
      throw explained;
    }
  }

  override destroy(): void {
    this.#routes.close();
  }
}

/** As in the AWS CLI, a custom endpoint wins over these. The SDK would refuse the combination. */
export function endpointVariants(service: string) {
  if (endpointOf(service)) return { useFipsEndpoint: false, useDualstackEndpoint: false };
  const forS3 = service === 'S3' ? awsSwitch('s3.use_dualstack_endpoint') : undefined;
  return {
    useFipsEndpoint: awsSwitch('use_fips_endpoint', 'AWS_USE_FIPS_ENDPOINT') ?? false,
    useDualstackEndpoint: forS3 ?? awsSwitch('use_dualstack_endpoint', 'AWS_USE_DUALSTACK_ENDPOINT') ?? false,
  };
}

/** The SDK reads these by itself, with no limit. It also reports one that is missing. */
function checkTokenFiles(): void {
  const { AWS_WEB_IDENTITY_TOKEN_FILE, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE } = process.env;
  const ofProfile = awsSetting('web_identity_token_file')?.value;
  for (const path of [AWS_WEB_IDENTITY_TOKEN_FILE, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE, ofProfile])
    if (path) readSettingsFile(path, { orElse: () => '' });
}

/** The SDK's chain of credentials, in the AWS CLI's order. `init` is what a client knows, such as its region. */
export function awsCredentials(init: DefaultProviderInit = {}) {
  // The SDK would let AWS_PROFILE win over these.
  if (process.env.AWS_ACCESS_KEY_ID && process.env.AWS_SECRET_ACCESS_KEY) return fromEnv();

  checkTokenFiles();
  const requestHandler = new RoutingHandler();
  const metadataSeconds = awsCount('metadata_service_timeout', 'AWS_METADATA_SERVICE_TIMEOUT') ?? 1;
  const chain = defaultProvider({
    ...init,
    clientConfig: { requestHandler, ...endpointVariants(endpointOf('SSO') ? 'SSO' : 'STS') },
    timeout: Math.min(metadataSeconds * SECOND, LONGEST_TIMER),
    maxRetries: (awsCount('metadata_service_num_attempts', 'AWS_METADATA_SERVICE_NUM_ATTEMPTS') ?? 1) - 1,
  });
  // The SSO provider reports every failure as missing credentials. A `Proxy` keeps the chain's own properties.
  return new Proxy(chain, {
    async apply(provide, _, [properties]) {
      try {
        return await provide(properties);
      } catch (error) {
        throw requestHandler.lastRefusal ?? error;
      }
    },
  });
}
