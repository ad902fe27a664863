import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Child, tempDir } from './processes.ts';
import type { Json, Resource } from './template.ts';

const RUNTIME = fileURLToPath(new URL('lambda-runtime.mjs', import.meta.url));

function namedError(name: string, message: string, options?: ErrorOptions): Error {
  const error = new Error(message, options);
  error.name = name;
  return error;
}

/** A process that serves a handler. */
export interface Environment {
  child: Child;
  port: number;
}

interface Launch {
  /** The folder of the function's code. */
  code: string;
  env: Record<string, string>;
  /** Takes each line that the function prints. */
  onLine(line: string): void;
  /** Takes the process as soon as there is one, so that it can be killed while it starts. */
  onChild(child: Child): void;
  /** Gives up the process if it is idle, and says whether it did. */
  release(child: Child): boolean;
}

export type Launcher = (launch: Launch) => Promise<Environment>;

/** Waits until a process serves its handler. */
export async function whenServing(child: Child, code: string): Promise<Environment> {
  const ended = child.finished.then(() => {
    throw new Error(`${basename(code)} did not start:\n${child.log}`);
  });
  const [{ port }] = await Promise.race([once(child.process, 'message'), ended]);
  return { child, port };
}

export const launchProcess: Launcher = ({ code, env, onLine, onChild }) => {
  const child = new Child(process.execPath, [RUNTIME], { cwd: code, env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  onChild(child);
  for (const input of [child.process.stdout, child.process.stderr]) {
    if (input) createInterface({ input }).on('line', onLine);
  }
  return whenServing(child, code);
};

/** A function as its template describes it. Each process takes one invocation at a time, and stays warm. */
export class LocalFunction {
  /** Its variables are read at each cold start. */
  resource: Resource;
  /** Its log, a parsed line each. */
  readonly log: Json[] = [];
  /** In seconds. */
  timeout: number;
  /** How it gets a process for a cold start. */
  launcher = launchProcess;
  readonly #code: string;
  readonly #env: Record<string, string>;
  readonly #all = new Set<Child>();
  #idle: Environment[] = [];

  constructor(resource: Resource, code: string, env: Record<string, string>) {
    const { Runtime, Timeout, Handler, MemorySize } = resource.properties;
    if (Runtime !== `nodejs${Number.parseInt(process.versions.node, 10)}.x`)
      throw new Error(`${resource.id} needs ${Runtime}, not Node ${process.version}.`);
    this.resource = resource;
    this.timeout = Timeout;
    this.#code = code;
    this.#env = {
      ...env,
      _HANDLER: Handler,
      LAMBDA_TASK_ROOT: code,
      AWS_LAMBDA_FUNCTION_NAME: resource.name,
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      // Lets a relay tell which function made a call.
      AWS_SDK_UA_APP_ID: resource.id,
    };
  }

  get pids(): number[] {
    return [...this.#all].filter(({ running }) => running).flatMap(({ process }) => process.pid ?? []);
  }

  /** The values that it has published for a metric, oldest first. */
  metric(name: string): number[] {
    return this.log.filter((line) => line._aws && name in line).map((line) => line[name]);
  }

  /** The response as it streams. A status of 500 means that the handler threw. */
  async stream(event: unknown): Promise<IncomingMessage> {
    this.#idle = this.#idle.filter(({ child }) => child.running);
    const { timeout } = this;
    const environment = this.#idle.pop() ?? (await this.#coldStart());
    const timer = setTimeout(() => environment.child.stop(), timeout * 1000).unref();
    const headers = { deadline: Date.now() + timeout * 1000, arn: this.resource.arn };
    const call = request({ host: '127.0.0.1', port: environment.port, method: 'POST', headers, agent: false });
    const [response] = (await once(call.end(JSON.stringify(event)), 'response')) as [IncomingMessage];
    return response.once('end', () => {
      clearTimeout(timer);
      this.#idle.push(environment);
    });
  }

  /** The handler's result. What it throws is thrown here, with the name and message that Lambda would report. */
  async invoke(event: unknown = {}): Promise<Json> {
    let response: IncomingMessage;
    try {
      response = await this.stream(event);
    } catch (cause) {
      throw namedError('Runtime.ExitError', 'The function was killed.', { cause });
    }
    const result: Json = await json(response);
    if (response.statusCode !== 200) throw namedError(result.errorType, result.errorMessage);
    return result;
  }

  /** Kills every process, busy or not. The next invocation starts cold. */
  async kill(): Promise<void> {
    await Promise.all([...this.#all].map((child) => child.stop()));
  }

  #coldStart(): Promise<Environment> {
    return this.launcher({
      code: this.#code,
      env: { ...this.#env, ...this.resource.properties.Environment?.Variables, TMPDIR: tempDir('lambda') },
      onLine: (line) => this.log.push(/^\{.*\}$/.test(line) ? JSON.parse(line) : { message: line }),
      onChild: (child) => this.#all.add(child),
      release: (child) => this.#release(child),
    });
  }

  #release(child: Child): boolean {
    if (!this.#idle.some((environment) => environment.child === child)) return false;
    this.#idle = this.#idle.filter((environment) => environment.child !== child);
    this.#all.delete(child);
    return true;
  }
}
