// Real curl against the endpoint. Every answer is held to docs/reference/openapi.yaml.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { CREDENTIALS, REGION } from '../../local/aws.ts';
import { run, tempDir } from '../../local/processes.ts';
import { program } from '../../scripts/programs.mjs';

const doc = (name) => readFileSync(new URL(`../../docs/reference/${name}`, import.meta.url), 'utf8');

export const openapi = parse(doc('openapi.yaml'));
const ajv = addFormats(new Ajv({ strict: false }));
const deref = (node) =>
  node?.$ref
    ? node.$ref
        .split('/')
        .slice(1)
        .reduce((at, name) => at[name], openapi)
    : node;

function expectValid(schema, value) {
  const validate = ajv.compile({ ...schema, components: openapi.components });
  expect(validate(value), ajv.errorsText(validate.errors)).toBe(true);
}

function holdToContract(path, { status, headers, json, bytes }) {
  const route = Object.keys(openapi.paths).find((pattern) =>
    new RegExp(`^${pattern.replace('{id}', '[^/]+')}$`).test(path),
  );
  const response = deref(
    route ? openapi.paths[route].get.responses[status] : status === 404 && openapi.components.responses.Problem,
  );
  expect(response, `${path} may not answer ${status}`).toBeTruthy();
  for (const [name, header] of Object.entries(response.headers ?? {})) {
    const value = headers[name.toLowerCase()];
    if (deref(header).required || value) expectValid(deref(header).schema, value);
  }
  const content = response.content[headers['content-type']];
  expect(content, headers['content-type']).toBeDefined();
  if (content.schema) expectValid(content.schema, json ?? bytes.toString());
}

const serviceOf = (base) => (new URL(base).pathname === '/' ? 'lambda' : 'execute-api');

export async function curl(base, path, ...options) {
  const dump = join(tempDir(), 'headers');
  const signing = [
    '--aws-sigv4',
    `aws:amz:${REGION}:${serviceOf(base)}`,
    '--user',
    `${CREDENTIALS.accessKeyId}:${CREDENTIALS.secretAccessKey}`,
  ];
  const { code, bytes } = await run(program('curl'), [
    '--fail-with-body',
    '-sS',
    '-D',
    dump,
    ...signing,
    ...options,
    base + path.slice(1),
  ]);
  const [first, ...lines] = readFileSync(dump, 'utf8').trim().split('\r\n');
  const headers = Object.fromEntries(
    lines.map((line) => line.split(/: (.*)/)).map(([name, value]) => [name.toLowerCase(), value]),
  );
  const json = /json/.test(headers['content-type']) ? JSON.parse(bytes) : undefined;
  const answer = { exit: code, status: Number(first.split(' ')[1]), headers, bytes, json };
  holdToContract(path.split('?')[0], answer);
  return answer;
}

/** Runs a recipe exactly as docs/reference/http.md gives it. */
export async function recipe(name, base, env) {
  const block = (label) => doc('http.md').match(new RegExp(`<!-- recipe: ${label} -->\n\`\`\`sh\n(.*?)\`\`\``, 's'))[1];
  const cwd = tempDir();
  const PATH = [dirname(program('curl')), dirname(program('zstd')), process.env.PATH].join(':');
  const result = await run('sh', ['-c', block('get') + block(name)], {
    cwd,
    env: { ...env, PATH, LIFEBOAT_URL: base, SERVICE: serviceOf(base) },
  });
  const file = join(cwd, 'snapshot.db');
  return { ...result, file: existsSync(file) ? file : undefined };
}
