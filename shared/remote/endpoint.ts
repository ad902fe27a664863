import { get as getPlain, type IncomingMessage } from 'node:http';
import { get as getSecure } from 'node:https';
import { text } from 'node:stream/consumers';
import { Hash } from '@smithy/hash-node';
import { SignatureV4 } from '@smithy/signature-v4';
import * as z from 'zod';
import { sleep } from '../core/async.ts';
import { awsFailure, clientConfig } from '../core/aws/clients.ts';
import { awsCredentials } from '../core/aws/handler.ts';
import { Routes } from '../core/aws/routes.ts';
import { LifeboatError, messageOf, usage } from '../core/errors.ts';
import { SECOND } from '../core/units.ts';

const ATTEMPTS = 4;
/** The wait after the first failure. It doubles each time. */
const FIRST_WAIT_MS = 200;
const TIMEOUT = 60 * SECOND;

const problemDocument = z.looseObject({ code: z.string(), detail: z.string(), hint: z.string() });

const routes = new Routes();

/**
 * A GET that follows no redirect, and gives up on a silent server. A `LifeboatError` from it is final.
 * `fetch` would not take the Node agent that has the AWS clients' proxies and CAs.
 */
export async function httpGet(
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const route = await routes.to(url);
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const get = url.protocol === 'https:' ? getSecure : getPlain;
    const request = get(url, { agent: route.agent, headers, signal, timeout: TIMEOUT }, resolve);
    request.on('error', (error) => reject(route.explain(error)));
    request.on('timeout', () => request.destroy(new Error('no answer in time')));
  });
  const refusal = route.refusalIn(response.statusCode ?? 0, response.headers);
  if (!refusal) return response;
  response.destroy();
  throw refusal;
}

function parseProblem(body: string): z.infer<typeof problemDocument> | undefined {
  try {
    return problemDocument.parse(JSON.parse(body));
  } catch {
    // The answer came from something in front of the function, or from another service.
    return undefined;
  }
}

/** Turns an answer into an error. Only here does an HTTP status say whether the failure may pass. */
function failureOf(url: URL, status: number, body: string): LifeboatError {
  const asksForRetry = status === 429 || status === 503;
  const problem = parseProblem(body);
  // Some other service's path must not read as "no such snapshot".
  if (problem && problem.code !== 'no-route') {
    const { code, detail, hint, type: _type, title: _title, status: _status, ...details } = problem;
    return LifeboatError.from({ code, message: detail, hint }, { details, outage: asksForRetry ? 'aws' : undefined });
  }
  if (status === 401 || status === 403) {
    const hint = "Use credentials that have the construct's grantRestore(), and check AWS_REGION and the clock.";
    return new LifeboatError('aws-denied', `${url.origin} denied access (HTTP ${status}).`, hint);
  }
  return new LifeboatError(
    'endpoint-failed',
    `${url.origin} answered HTTP ${status} for ${url.pathname}.`,
    "Check that --url is the stack's RestoreUrl or PrivateApiUrl.",
    { outage: asksForRetry || status >= 500 ? 'aws' : undefined },
  );
}

/** Takes the URL as people paste it: with or without its scheme, its `/v1` and its last slash. */
function parseBase(text: string): URL {
  const withScheme = text.includes('://') ? text : `https://${text}`;
  const base = withScheme.replace(/(\/v1)?\/*$/, '/');
  if (!URL.canParse(base) || !/^https?:/.test(base))
    throw usage('--url is not an HTTP URL.', "Give the stack's RestoreUrl output.");
  return new URL(base);
}

/** What to sign for. AWS's own host names say it; behind any other, only API Gateway has a stage in its path. */
export function signingScope(base: URL): { service: string; region: string } {
  const [, kind, hostRegion] = base.hostname.match(/\.(lambda-url|execute-api)\.([a-z0-9-]+)\./) ?? [];
  const isGateway = kind ? kind === 'execute-api' : base.pathname !== '/';
  const region = hostRegion ?? clientConfig('LAMBDA').region ?? 'us-east-1';
  return { service: isGateway ? 'execute-api' : 'lambda', region };
}

/** The restore function's HTTP endpoint, called with SigV4. */
export class Endpoint {
  readonly base: URL;
  readonly #signer: SignatureV4;
  readonly #signal: AbortSignal;

  constructor(url: string, signal: AbortSignal) {
    this.base = parseBase(url);
    this.#signal = signal;
    const scope = signingScope(this.base);
    this.#signer = new SignatureV4({
      ...scope,
      credentials: awsCredentials({ parentClientConfig: { region: scope.region } }),
      sha256: Hash.bind(null, 'sha256'),
    });
  }

  async get(
    path: string,
    query?: Record<string, string>,
  ): Promise<{ body: string; headers: IncomingMessage['headers'] }> {
    const response = await this.open(path, query);
    try {
      return { body: await text(response), headers: response.headers };
    } catch (error) {
      throw this.#unreachable(error);
    }
  }

  /** A 200, still to be read. Anything else is thrown as the error that the endpoint named. */
  async open(path: string, query: Record<string, string> = {}): Promise<IncomingMessage> {
    const url = new URL(path, this.base);
    url.search = Object.entries(query)
      .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
      .join('&');
    const request = {
      method: 'GET',
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query,
      headers: { host: url.host },
    };
    for (let attempt = 1; ; attempt++) {
      const signed = await this.#signer.sign(request).catch(awsFailure('The endpoint', 'sign a request'));
      let failure: LifeboatError;
      try {
        const response = await httpGet(url, signed.headers, this.#signal);
        const status = response.statusCode ?? 0;
        if (status === 200) return response;
        failure = failureOf(url, status, await text(response));
      } catch (error) {
        failure = this.#unreachable(error);
      }
      if (!failure.outage || attempt === ATTEMPTS) throw failure;
      await sleep(FIRST_WAIT_MS * 2 ** (attempt - 1), this.#signal);
    }
  }

  #unreachable(error: unknown): LifeboatError {
    this.#signal.throwIfAborted();
    if (error instanceof LifeboatError) return error;
    return new LifeboatError(
      'endpoint-failed',
      `${this.base.origin} cannot be reached (${messageOf(error)}).`,
      'Check --url and the network, or use --bucket.',
      { cause: error, outage: 'aws' },
    );
  }
}
