// The build under test, as an operator reaches it: its CLI, its HTTP routes and its schedules.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Child, tempDir } from '../local/processes.ts';
import type { LocalStack } from '../local/stack.ts';
import type { Json } from '../local/template.ts';
import { program } from '../scripts/programs.mjs';

type Edit = [code: string, replacement: string];

/** Safeguards that can be cut out of this run's own copy of the bundles, to show that the checker notices. */
export const SAFEGUARDS: Record<string, Edit[]> = {
  checksum: [['.digest().equals(this.#tail)', '.digest()']],
  recipients: [['LIFEBOAT_RECIPIENTS', 'LIFEBOAT_NOTHING']],
  // The comparison matters only once a roll-up is wrong, so each index also leaves out all but its two ends.
  comparison: [
    ['=>isHeld[position]', '=>true'],
    ['function encodeIndex(entries){', 'function encodeIndex(entries){entries=[entries[0],entries.at(-1)];'],
  ],
};

const FUNCTIONS = ['Backup', 'Journal', 'Maintain', 'Restore'];
const SHIFTED_CLOCK = new URL('shifted-clock.mjs', import.meta.url).href;

/** Far longer than any command takes on a busy machine. One that is still running then has hung. */
const PATIENCE = 180_000;
/** What a busy machine can cause by itself, through an election or a timeout. These are tried again. */
const PASSING =
  /^(no-quorum|etcd-unreachable|etcd-failed|connection-refused|snapshot-(stalled|incomplete)|.*-unavailable)$/;

/** The JSON of a success, or the code and the words of a refusal. */
export interface Reply {
  json?: Json;
  refusal?: string;
  /** What a command printed before it refused. */
  stdout?: string;
  text: string;
}

async function persist(attempt: () => Promise<Reply>): Promise<Reply & { attempts: number }> {
  const deadline = Date.now() + PATIENCE;
  for (let attempts = 1; ; attempts++) {
    const reply = await attempt();
    if (!PASSING.test(reply.refusal ?? '') || Date.now() > deadline) return { ...reply, attempts };
    await sleep(500);
  }
}

export function succeeded({ json, refusal, text }: Reply): Json {
  assert(!refusal, text);
  return json;
}

/** The variables that a command gets, beside those that name the store. */
type Variables = (command: string) => Record<string, string>;

interface Attempt {
  clockShift?: number;
  env?: Record<string, string>;
  kill?: AbortSignal;
}

export class Product {
  readonly #stack: LocalStack;
  readonly #variables: Variables;
  readonly #dir = tempDir('product');
  #scheduled = 0;

  /** Copies the CLI, so that a rebuild cannot disturb a long run. The stack has its own copy of the functions. */
  constructor(stack: LocalStack, variables: Variables = () => ({})) {
    this.#stack = stack;
    this.#variables = variables;
    for (const path of ['package.json', 'dist/cli'])
      cpSync(new URL(`../${path}`, import.meta.url), join(this.#dir, path), { recursive: true });
  }

  disable(edits: Edit[]): void {
    const dirs = [...FUNCTIONS.map((name) => this.#codeOf(name)), join(this.#dir, 'dist/cli')];
    const files = dirs.flatMap((dir) => readdirSync(dir).map((name) => join(dir, name)));
    const bundles = files.filter((file) => /\.[cm]?js$/.test(file));
    for (const [code, replacement] of edits) {
      const holders = bundles.filter((file) => readFileSync(file, 'utf8').includes(code));
      if (!holders.length) throw new Error(`No bundle holds "${code}" any more.`);
      for (const file of holders) writeFileSync(file, readFileSync(file, 'utf8').replaceAll(code, replacement));
    }
  }

  /** Runs a command, on a host whose clock is `clockShift` milliseconds ahead. It must exit. */
  cli(args: string[], clockShift = 0) {
    return persist(() => this.attempt(args, { clockShift }));
  }

  /** Asks the warm restore function, which costs a small part of what a command does. */
  get(path: string, query?: Record<string, string>): Promise<Reply> {
    const event = { version: '2.0', queryStringParameters: query, requestContext: { http: { method: 'GET', path } } };
    return persist(async () => {
      const chunks = await (await this.#stack.function('Restore').stream(event)).toArray();
      const parts = Buffer.concat(chunks).toString().split('\0');
      const { statusCode } = JSON.parse(parts[0] ?? '');
      const json = JSON.parse(parts.at(-1) ?? '');
      const request = `GET ${path}?${new URLSearchParams(query)}`;
      if (statusCode === 200) return { json, text: request };
      return { refusal: json.code, text: `${request}: ${json.detail}` };
    });
  }

  /** One scheduled run, with no fault under way. It must succeed. */
  async fire(rule: 'Backup' | 'Prune' | 'Drill'): Promise<Json> {
    return succeeded(await this.tryToFire(rule));
  }

  tryToFire(rule: string) {
    return persist(async () => {
      // A time that no round uses, so that this is never taken for a duplicate event.
      const time = new Date(Date.UTC(2000, 0) + ++this.#scheduled * 1000).toISOString();
      try {
        return { json: await this.#stack.fire(`${rule}Schedule`, time), text: rule };
      } catch (error) {
        const { name, message } = error as Error;
        return { refusal: name, text: `${rule} failed with ${name}: ${message}` };
      }
    });
  }

  /** Runs a command once, whatever comes of it. */
  async attempt(args: string[], { clockShift = 0, env: own, kill }: Attempt): Promise<Reply> {
    const env = {
      ...this.#stack.env,
      ...this.#variables(args[0] ?? ''),
      PATH: dirname(program('etcd3.5', 'etcdutl')),
      NODE_COMPILE_CACHE: join(this.#dir, 'cache'),
      CLOCK_SHIFT: String(clockShift),
      ...own,
    };
    const preload = clockShift ? ['--import', SHIFTED_CLOCK] : [];
    const main = join(this.#dir, 'dist/cli/main.js');
    const child = new Child(process.execPath, [...preload, main, ...args, '-w', 'json'], { env, keepOutput: true });
    const timer = setTimeout(() => child.stop(), PATIENCE);
    kill?.addEventListener('abort', () => child.stop());
    const { code, stdout, stderr } = await child.finished;
    clearTimeout(timer);

    const text = `lifeboat ${args.join(' ')}\n${stderr.trim()}`;
    if (kill?.aborted) return { refusal: 'killed', text };
    assert(code !== null, `A command did not exit: ${text}`);
    if (code === 0) return { json: JSON.parse(stdout), text };
    const refusal = [...stderr.matchAll(/"code": ?"([\w-]+)"/g)].at(-1)?.[1];
    assert(refusal && refusal !== 'internal', `A failure had no cause: ${text}`);
    return { refusal, stdout, text };
  }

  #codeOf(name: string): string {
    return this.#stack.template.codeOf(this.#stack.function(name).resource);
  }
}
