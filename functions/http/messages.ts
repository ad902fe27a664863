// Requests and responses, the same for a function URL and for API Gateway.
import { STATUS_CODES } from 'node:http';
import type { Readable } from 'node:stream';
import type { APIGatewayProxyEvent, APIGatewayProxyEventV2WithIAMAuthorizer } from 'aws-lambda';
import type * as z from 'zod';
import { type LifeboatError, usage } from '../../shared/core/errors.ts';
import { describeIssues } from '../../shared/model/document.ts';

export type HttpEvent = APIGatewayProxyEvent | APIGatewayProxyEventV2WithIAMAuthorizer;

export interface HttpResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: string | Readable;
}

export function describeRequest(event: HttpEvent) {
  if ('httpMethod' in event) {
    const { userArn, sourceIp } = event.requestContext.identity;
    return { method: event.httpMethod, path: event.path, caller: userArn, sourceIp };
  }
  const { http, authorizer } = event.requestContext;
  return { method: http.method, path: http.path, caller: authorizer?.iam?.userArn, sourceIp: http.sourceIp };
}

/** An unknown parameter is refused: ignoring `?revision=` on a download would serve the wrong data with a 200. */
export function readQuery<T>(event: HttpEvent, schema: z.ZodType<T>): T {
  const result = schema.safeParse(event.queryStringParameters ?? {});
  if (!result.success)
    throw usage(
      `The query is wrong (${describeIssues(result.error)}).`,
      'docs/reference/openapi.yaml lists the parameters.',
    );
  return result.data;
}

export const respond = (type: string, body: string | Readable, headers: Record<string, string> = {}): HttpResponse => ({
  statusCode: 200,
  headers: { 'Content-Type': type, 'Cache-Control': 'no-store', ...headers },
  body,
});

export const json = (value: unknown, headers?: Record<string, string>) =>
  respond('application/json', `${JSON.stringify(value)}\n`, headers);

/** An RFC 9457 problem document. */
export function problem({ status, code, message, hint, details }: LifeboatError): HttpResponse {
  const body = { ...details, type: 'about:blank', title: STATUS_CODES[status], status, code, detail: message, hint };
  const headers: Record<string, string> = {};
  if (status === 503) headers['Retry-After'] = '30';
  if (status === 405) headers.Allow = 'GET';
  return { ...respond('application/problem+json', `${JSON.stringify(body)}\n`, headers), statusCode: status };
}
