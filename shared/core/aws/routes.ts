// The way of each HTTP request to AWS: directly or through a proxy, and trusting which CAs.
import { X509Certificate } from 'node:crypto';
import { Agent, type IncomingHttpHeaders } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { errno, LifeboatError, messageOf, usage } from '../errors.ts';
import { CERTIFICATES_LIMIT, readSettingsFile } from '../settings-file.ts';
import { type AwsSetting, awsSetting, expandHome, fromVariables } from './profile.ts';
import { type ChosenProxy, describeProxy, proxyFor } from './proxy.ts';

/** The SDK's own defaults. */
const POOL = { keepAlive: true, maxSockets: 50 };

/** OpenSSL's verdicts on a chain, and Node's on a name. */
const BAD_CERTIFICATE = /^(CERT_|UNABLE_TO_|INVALID_(CA|PURPOSE)$|PATH_LENGTH_|ERR_TLS_CERT_ALTNAME_)|SELF_SIGNED/;

const caBundle = () => awsSetting('ca_bundle', 'AWS_CA_BUNDLE') ?? fromVariables('REQUESTS_CA_BUNDLE');

function trustOnly({ value: path, source }: AwsSetting): SecureContext {
  const refusal = (problem: string, cause: unknown) =>
    usage(`${source} names ${path}, which ${problem}.`, 'Give the path of a PEM file of CAs.', cause);
  const orElse = (cause: unknown) => {
    throw refusal(`cannot be read (${errno(cause)})`, cause);
  };
  const ca = readSettingsFile(expandHome(path), { limit: CERTIFICATES_LIMIT, orElse });
  try {
    // Node would take a file without certificates for an empty list.
    new X509Certificate(ca);
    return createSecureContext({ ca, allowPartialTrustChain: true });
  } catch (cause) {
    throw refusal('holds no certificate', cause);
  }
}

/** The way to one origin. */
export class Route {
  readonly agent: Agent;
  readonly #url: URL;
  readonly #proxy?: ChosenProxy;
  readonly #bundle?: AwsSetting;

  private constructor(url: URL, agent: Agent, proxy?: ChosenProxy, bundle?: AwsSetting) {
    this.agent = agent;
    this.#url = url;
    this.#proxy = proxy;
    this.#bundle = bundle;
  }

  static async to(url: URL): Promise<Route> {
    const proxy = proxyFor(url);
    const usesTls = url.protocol === 'https:' || proxy?.url.protocol === 'https:';
    const bundle = usesTls ? caBundle() : undefined;
    const options = { ...POOL, secureContext: bundle && trustOnly(bundle) };
    if (!proxy) return new Route(url, usesTls ? new TlsAgent(options) : new Agent(POOL), undefined, bundle);
    const { proxyAgent } = await import('./proxy-agents.ts');
    return new Route(url, proxyAgent(url.protocol, proxy, options), proxy, bundle);
  }

  /** Without a tunnel, a proxy's refusal comes in the place of the answer. AWS refuses in XML or JSON, with an id. */
  refusalIn(status: number, headers: IncomingHttpHeaders): LifeboatError | undefined {
    if (!this.#proxy || this.#url.protocol === 'https:') return;
    const isFromAws = headers['x-amz-request-id'] || headers['x-amzn-requestid'];
    const isPage = /^text\/(html|plain)/.test(headers['content-type'] ?? '');
    if (status === 407 || (status === 403 && isPage && !isFromAws)) return this.#refusal(this.#proxy, status);
  }

  /** A lasting failure becomes a `LifeboatError`. Any other keeps its kind, so that it is tried again. */
  explain(error: unknown): unknown {
    if (BAD_CERTIFICATE.test(errno(error) ?? '')) return this.#untrusted(error);
    if (!this.#proxy || !(error instanceof Error) || error instanceof LifeboatError) return error;
    if ('proxyStatus' in error) {
      const status = Number(error.proxyStatus);
      const mayPass = status === 408 || status === 429 || (status >= 500 && status !== 501);
      if (!mayPass) return this.#refusal(this.#proxy, status, error);
      Object.assign(error, { $retryable: {} });
    }
    const message = `${messageOf(error).replace(/\.$/, '')}, through ${describeProxy(this.#proxy)}`;
    // Some errors have only a getter for this.
    return Object.defineProperty(error, 'message', { value: message, configurable: true, writable: true });
  }

  #refusal(proxy: ChosenProxy, status: number, cause?: unknown): LifeboatError {
    const { host, hostname } = this.#url;
    const hint =
      status === 407
        ? `Give the right login in ${proxy.variable}, as http://user:password@host:port. Only Basic logins are supported.`
        : `Have the proxy allow ${host}, or add ${hostname} to NO_PROXY.`;
    const message = `The way to ${host} is refused by ${describeProxy(proxy)}, with HTTP ${status}.`;
    return new LifeboatError('proxy-refused', message, hint, { cause });
  }

  #untrusted(cause: unknown): LifeboatError {
    const code = errno(cause);
    const { host } = this.#url;
    const owner = this.#proxy ? `${host}, or of ${describeProxy(this.#proxy)},` : host;
    const failure = (problem: string, hint: string) =>
      new LifeboatError('certificate-untrusted', `The certificate of ${owner} ${problem} (${code}).`, hint, { cause });
    if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
      const hint =
        "Use a name that it holds in AWS_ENDPOINT_URL or endpoint_url. With s3.addressing_style = virtual, it must cover the bucket's name too.";
      return failure('is for another name', hint);
    }
    if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID')
      return failure(
        'is out of date',
        "Check this machine's clock. Renew the certificate, or its CA in AWS_CA_BUNDLE.",
      );
    if (!this.#bundle) {
      const hint = "Set AWS_CA_BUNDLE, or ca_bundle in the AWS profile, to a PEM file with the server's CA.";
      return failure('is not signed by a public CA', hint);
    }
    const { value, source } = this.#bundle;
    return failure(`is not signed by a CA of ${source}`, `Add its CA to ${value}, which replaces the public CAs.`);
  }
}

/** Keeps each origin's connections open between requests. */
export class Routes {
  readonly #byOrigin = new Map<string, Route>();

  async to(url: URL): Promise<Route> {
    const known = this.#byOrigin.get(url.origin);
    if (known) return known;
    const made = await Route.to(url);
    // Another request may have been quicker.
    const route = this.#byOrigin.get(url.origin) ?? made;
    this.#byOrigin.set(url.origin, route);
    return route;
  }

  close(): void {
    for (const { agent } of this.#byOrigin.values()) agent.destroy();
  }
}
