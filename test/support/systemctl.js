// Stands in for systemctl and journalctl, under LIFEBOAT_INSTALL_ROOT. It really starts the unit's command, with only the
// unit's own variables. It has none of systemd's sandbox.
import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseEnv } from 'node:util';

const [tool, ...args] = process.argv.slice(2);
const at = (path) => join(process.env.LIFEBOAT_INSTALL_ROOT, path);
const read = (path) => (existsSync(at(path)) ? readFileSync(at(path), 'utf8') : '');

/** 0 once it has ended, even if nothing has reaped it. */
function mainPid() {
  const pid = Number(read('run/pid'));
  try {
    return /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')) ? 0 : pid;
  } catch {
    return 0;
  }
}

async function stop() {
  if (mainPid()) process.kill(mainPid(), 'SIGTERM');
  while (mainPid()) await setTimeout(50);
}

function start(name) {
  const unit = read(`etc/systemd/system/${name}`);
  const setting = (key) => unit.match(new RegExp(`^${key}=-?(.*)`, 'm'))[1];
  const [command, ...words] = setting('ExecStart')
    .split(' ')
    .map((word) => (word.startsWith('/') ? at(word) : word));
  const state = at(`var/lib/${setting('StateDirectory')}`);
  mkdirSync(state, { recursive: true });
  const env = {
    PATH: dirname(process.execPath),
    HOME: at('root'),
    STATE_DIRECTORY: state,
    AWS_EC2_METADATA_DISABLED: 'true',
    ...JSON.parse(read('run/environment.json') || '{}'),
    ...parseEnv(read(setting('EnvironmentFile'))),
  };
  const log = openSync(at('run/log'), 'w');
  const child = spawn(command, words, { env, cwd: '/', detached: true, stdio: ['ignore', log, log] });
  writeFileSync(at('run/pid'), String(child.pid));
  child.unref();
}

if (tool === 'journalctl') process.stdout.write(read('run/log'));
else if (args[0] === 'show') console.log(`MainPID=${mainPid()}`);
else {
  appendFileSync(at('run/calls'), `${args.join(' ')}\n`);
  if (args[0] === 'restart' || args[0] === 'stop') await stop();
  if (args[0] === 'restart') start(args[1]);
}
