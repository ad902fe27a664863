// A host for `lifeboat install`: a root folder of its own, with stand-ins for systemd's tools.
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { output } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';
import { writeTree } from './kits.js';
import { commandLine } from './world.js';

const STAND_IN = fileURLToPath(new URL('./systemctl.js', import.meta.url));
const tool = (name) => [`#!/bin/sh\nexec '${process.execPath}' '${STAND_IN}' ${name} "$@"\n`, 0o755];

/** `unitEnv` is what systemd itself would give the unit. With `linked`, the CLI is there as after `npm install -g`. */
export function systemdHost({ unitEnv = {}, linked = true } = {}) {
  const root = writeTree({
    'bin/systemctl': tool('systemctl'),
    'bin/journalctl': tool('journalctl'),
    'run/environment.json': JSON.stringify(unitEnv),
  });
  const at = (path) => join(root, path);
  for (const dir of ['run/systemd/system', 'usr/local/bin']) mkdirSync(at(dir), { recursive: true });
  if (linked) symlinkSync(CLI, at('usr/local/bin/lifeboat'));
  const env = {
    ...unitEnv,
    LIFEBOAT_INSTALL_ROOT: root,
    PATH: at('bin'),
    HOME: at('root'),
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  const stop = () => output(at('bin/systemctl'), ['stop'], { env });
  onTestFinished(stop);
  const read = (path) => (existsSync(at(path)) ? readFileSync(at(path), 'utf8') : undefined);
  return {
    root,
    at,
    read,
    stop,
    cli: commandLine(env, { warm: false }),
    settings: () => JSON.parse(read('etc/lifeboat/agent.json')),
  };
}
