import { createServer, type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listen } from '../processes.ts';
import { signAgain } from './sign-again.ts';

/** One request to an AWS service. */
export interface Call {
  /** Such as `UploadPart` or `PutItem`. */
  operation: string;
  /** The function that made it, if one did. */
  caller?: string;
  bucket: string;
  /** An S3 object's key, or a DynamoDB row's partition key. */
  key: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** What a `DeleteObjects` names. */
  targets?: { key: string; versionId?: string }[];
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** Break the connection after this many bytes of the body. */
  cutAfter?: number;
}

/** Passes a call on. A call to S3 may be changed on the way, and is then signed again. */
type Forward = (changed?: Pick<Call, 'headers' | 'body'>) => Promise<Reply>;

/** Answers a call, with or without `forward()`ing it. `drop` breaks the connection without a word. */
export type Intercept = (call: Call, forward: Forward) => Promise<Reply | 'drop'> | Reply | 'drop';

function s3Operation(method: string, key: string, query: URLSearchParams): string {
  if (!key) {
    if (query.has('list-type')) return 'ListObjectsV2';
    if (query.has('versions')) return 'ListObjectVersions';
    if (query.has('delete')) return 'DeleteObjects';
    if (method === 'PUT' && query.has('versioning')) return 'PutBucketVersioning';
    if (method === 'PUT' && query.has('lifecycle')) return 'PutBucketLifecycleConfiguration';
    if (method === 'PUT' && query.has('policy')) return 'PutBucketPolicy';
    return `${method} bucket`;
  }
  if (query.has('uploads')) return 'CreateMultipartUpload';
  const names: Record<string, string> = query.has('uploadId')
    ? { PUT: 'UploadPart', POST: 'CompleteMultipartUpload', DELETE: 'AbortMultipartUpload' }
    : { GET: 'GetObject', HEAD: 'HeadObject', PUT: 'PutObject', DELETE: 'DeleteObject' };
  return names[method] ?? method;
}

const targetsIn = (body: Buffer) =>
  [...String(body).matchAll(/<Key>([^<]*)<\/Key>(?:<VersionId>([^<]*))?/g)].map(([, key = '', versionId]) => ({
    key,
    versionId,
  }));

function describe({ method = '', url = '', headers }: IncomingMessage, body: Buffer): Call {
  const { pathname, searchParams: query } = new URL(url, 'http://relay');
  const [, bucket = '', ...path] = decodeURIComponent(pathname).split('/');
  const call = {
    caller: headers['user-agent']?.match(/app\/(\w+)/)?.[1],
    bucket,
    key: path.join('/'),
    query,
    headers,
    body,
  };
  const target = String(headers['x-amz-target'] ?? '').split('.')[1];
  if (target) return { ...call, operation: target, key: body.toString().match(/":?pk":\{"S":"([^"]*)"/)?.[1] ?? '' };
  const action = !bucket && new URLSearchParams(body.toString()).get('Action');
  const operation = action || s3Operation(method, call.key, query);
  return operation === 'DeleteObjects' ? { ...call, operation, targets: targetsIn(body) } : { ...call, operation };
}

/** An error as the service of `call` would send it. */
export function refusal(call: Call, status: number, code: string): Reply {
  const json = 'x-amz-target' in call.headers;
  const body = json
    ? JSON.stringify({ __type: code, message: 'injected' })
    : `<Error><Code>${code}</Code><Message>injected</Message></Error>`;
  return {
    status,
    headers: { 'content-type': json ? 'application/x-amz-json-1.0' : 'application/xml' },
    body: Buffer.from(body),
  };
}

/** Stands in front of an AWS server, to record calls and to inject faults. */
export class AwsRelay {
  url = '';
  intercept?: Intercept;
  /** Sees each call whole. `calls` keeps no body of a call to S3. */
  observe?: (call: Call) => void;
  readonly calls: Call[] = [];

  static async start(target: string): Promise<AwsRelay> {
    const relay = new AwsRelay();
    const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
      relay.#handle(target, incoming, response).catch(() => response.destroy());
    });
    server.on('connection', (socket) => socket.unref());
    relay.url = `http://127.0.0.1:${await listen(server)}`;
    return relay;
  }

  async #handle(target: string, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = describe(incoming, await buffer(incoming));
    this.observe?.(call);
    this.calls.push(call.bucket ? { ...call, body: Buffer.alloc(0) } : call);
    const forward: Forward = async (changed) => {
      // The Host header stays, since the signature covers it.
      const { expect: _, ...headers } = changed ? await signAgain(incoming, changed) : call.headers;
      const answer = await new Promise<IncomingMessage>((resolve, reject) => {
        request(target, { method: incoming.method, path: incoming.url, headers }, resolve)
          .on('error', reject)
          .end((changed ?? call).body);
      });
      return { status: answer.statusCode ?? 502, headers: answer.headers, body: await buffer(answer) };
    };
    const reply = await (this.intercept ? this.intercept(call, forward) : forward());
    if (reply === 'drop') return void response.destroy();
    const { 'transfer-encoding': _, ...headers } = reply.headers;
    response.writeHead(
      reply.status,
      incoming.method === 'HEAD' ? headers : { ...headers, 'content-length': reply.body.length },
    );
    if (reply.cutAfter === undefined) response.end(reply.body);
    else response.write(reply.body.subarray(0, reply.cutAfter), () => response.destroy());
  }
}
