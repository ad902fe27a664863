import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import type { Context } from '../core/context.ts';
import { LifeboatError, messageOf } from '../core/errors.ts';
import { withFile } from '../core/files.ts';
import { folderOf } from '../core/nameless-file.ts';
import { withSocketPath } from '../core/sign-of-life.ts';
import { GiB, MINUTE, SECOND } from '../core/units.ts';
import { verifyLive } from '../etcd/agreement.ts';
import { withDatabase } from '../snapshot/database-file.ts';
import { identityFlags } from './members.ts';
import { runRestore, type Tool, toolEnvironment } from './stock-tool.ts';

/** How many characters of etcd's log are kept, to explain why it ended. */
const LOG_TAIL = 4000;

// The data is decrypted and auth is off, so etcd listens only on sockets in its private folder.
// It wants their names in the form of an address, and makes them in its working directory.
const CLIENT_SOCKET = '127.0.0.1:0';
const PEER_SOCKET = '127.0.0.2:0';

/** HashKV needs the root role, whose password a drill does not have. */
async function turnAuthOff(path: string, signal: AbortSignal): Promise<void> {
  const auth = await withDatabase(path, signal, (bolt) => bolt.items('auth'));
  const flag = auth.find(({ key }) => key.toString() === 'authEnabled');
  if (flag) await withFile(path, 'r+', (file) => file.write(Buffer.alloc(1), 0, 1, flag.offset));
}

/** Waits until etcd has ended, and returns the error to report if that was too early. */
async function endOf(etcd: ChildProcess): Promise<LifeboatError> {
  let log = '';
  etcd.stderr?.on('data', (chunk) => {
    log = (log + chunk).slice(-LOG_TAIL);
  });
  try {
    await once(etcd, 'close');
  } catch (cause) {
    const message = `etcd cannot be run (${messageOf(cause)}).`;
    return new LifeboatError('tool-missing', message, 'Put etcd on PATH, or leave out --boot.', { cause });
  }
  const panic = log.match(/^panic:.*/m)?.[0];
  const lastLine = log.trim().split('\n').at(-1);
  const message = `etcd did not start on the snapshot: ${panic ?? lastLine}`;
  return new LifeboatError('tool-failed', message, 'Use an etcd as new as the one that was backed up.');
}

/** Starts a real etcd on a scratch copy of a snapshot, which it changes, and returns that etcd's HashKV. */
export async function bootHash(context: Context, tool: Tool, path: string, revision: bigint): Promise<number> {
  const folder = resolve(folderOf(path));
  const url = `unix://${CLIENT_SOCKET}`;
  const peerUrl = `unix://${PEER_SOCKET}`;
  const member = { name: 'verify', peerUrls: [peerUrl] };
  const flags = ['--data-dir', join(folder, 'data'), ...identityFlags({ member, members: [member] })];
  await turnAuthOff(path, context.signal);
  await runRestore(tool, [path, ...flags, '--skip-hash-check'], context.report, context.signal, async () => {});

  const listen = ['--listen-client-urls', url, '--advertise-client-urls', url, '--listen-peer-urls', peerUrl];
  const etcd = spawn('etcd', [...flags, ...listen, '--quota-backend-bytes', String(64 * GiB)], {
    cwd: folder,
    env: toolEnvironment(),
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const died = new AbortController();
  const closed = endOf(etcd).then((error) => died.abort(error));
  try {
    const quiet = {
      ...context,
      signal: AbortSignal.any([context.signal, died.signal]),
      report: { ...context.report, info() {} },
    };
    const settings = {
      credentials: {},
      dialTimeout: 2 * SECOND,
      commandTimeout: 5 * SECOND,
      idleTimeout: MINUTE,
    };
    const { members } = await withSocketPath(folder, CLIENT_SOCKET, (socket) => {
      const endpoints = [{ host: 'localhost', port: 0, socket }];
      return verifyLive(quiet, { ...settings, endpoints }, { wait: 10 * MINUTE, revision });
    });
    return members[0]?.hash ?? 0;
  } finally {
    etcd.kill('SIGKILL');
    await closed;
  }
}
