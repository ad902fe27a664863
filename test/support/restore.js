import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Cluster } from '../../local/etcd.ts';
import { tempDir } from '../../local/processes.ts';
import { CLI } from '../../local/stack.ts';

/** Members that have names and ports, and no data yet. */
export async function emptyHosts(options) {
  const cluster = await Cluster.plan(options);
  onTestFinished(() => cluster.destroy());
  return cluster;
}

/** Runs `lifeboat restore` for a new single member, and starts it. Unless asked to bump, it keeps the revision. */
export async function restoreInto(cli, flags = [], options = {}) {
  const cluster = await emptyHosts(options);
  const result = await cli.json(
    'restore',
    '--data-dir',
    cluster.member(0).dataDir,
    '--initial-cluster',
    cluster.initialCluster,
    ...(flags.includes('--kubernetes') || flags.includes('--bump-revision') ? [] : ['--no-bump']),
    ...flags,
  );
  return { cluster: await cluster.start(), result };
}

/** A folder for PATH that holds one shell script. */
export function fakeTool(name, body) {
  const dir = tempDir();
  writeFileSync(join(dir, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return dir;
}

/** The variable that gives `plan` a stand-in for the single executable, which takes long to build. It runs the same code. */
export const standIn = () => ({
  LIFEBOAT_EXECUTABLE: join(fakeTool('lifeboat', `exec '${process.execPath}' '${CLI}' "$@"`), 'lifeboat'),
});
