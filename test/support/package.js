// What the package must do, however it was installed.
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { fill } from '../../local/data.ts';
import { Cluster, stateOf } from '../../local/etcd.ts';
import { output, tempDir } from '../../local/processes.ts';
import { emptyHosts } from './restore.js';
import { deploy } from './world.js';

// The Node that `npm test` was started with is the oldest at hand: 20, in CI.
const NODES = [...new Set([process.env.LIFEBOAT_HOST_NODE ?? process.execPath, process.execPath])];
const npmEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_ENV|VITEST)/.test(name)),
);
export const npm = (cwd, ...args) =>
  output('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], { cwd, env: npmEnv });

/** The working tree, with nothing built. */
export async function checkout() {
  const dir = tempDir();
  const files = (await output('git', ['ls-files', '--cached', '--others', '--exclude-standard'])).trim().split('\n');
  for (const file of files.filter(existsSync)) cpSync(file, join(dir, file));
  return dir;
}

/** `make` returns what to give to `npm install`. */
export function testPackage(make) {
  let app, cluster, world;
  beforeAll(async () => {
    cluster = await Cluster.start();
    await fill(cluster.client(), 1500);
    world = await deploy(cluster);
    app = tempDir();
    writeFileSync(join(app, 'package.json'), '{}');
    await npm(app, 'install', await make());
  });

  test.each(NODES)('npx lifeboat backs up and restores without aws-cdk-lib, on %s', async (node) => {
    expect(existsSync(join(app, 'node_modules/aws-cdk-lib'))).toBe(false);
    const env = { ...world.cli.env, PATH: `${dirname(node)}:${world.cli.env.PATH}` };
    const lifeboat = (...args) => output('npx', ['--offline', 'lifeboat', ...args], { cwd: app, env });
    const { id } = JSON.parse(await lifeboat('backup', '-w', 'json'));
    // Each zstd reads what the other wrote.
    await world.fetch(id);
    await world.backup();
    const host = await emptyHosts();
    await lifeboat(
      'restore',
      '--no-bump',
      '--url',
      world.stack.url,
      '--data-dir',
      host.member(0).dataDir,
      '--initial-cluster',
      host.initialCluster,
    );
    expect(await stateOf((await host.start()).client())).toEqual(await stateOf(cluster.client()));
  });

  test('its bundle holds a lifeboat that runs without Node', async () => {
    await world.backup();
    const env = { ...world.cli.env, PATH: `${dirname(NODES[0])}:${world.cli.env.PATH}` };
    await output('npx', ['--offline', 'lifeboat', 'plan', '--bundle', 'restore'], { cwd: app, env });
    const check = ['restore', '--plan', 'restore/plan.json', '--data-dir', 'data', '--check'];
    expect(await output(join(app, 'restore/lifeboat'), check, { cwd: app, env: { PATH: '' } })).toContain(
      'check passed',
    );
  });

  test('it carries the licence notices and the source maps', () => {
    const dist = join(app, 'node_modules/etcd-lifeboat/dist');
    expect(readFileSync(join(dist, 'THIRD-PARTY-LICENSES.txt'), 'utf8')).toContain('Zstandard');
    expect(existsSync(join(dist, 'cli/main.js.map'))).toBe(true);
  });

  test('another CDK app imports the constructs, as ESM and as CommonJS, with their types', async () => {
    for (const peer of ['aws-cdk-lib', 'constructs'])
      symlinkSync(resolve('node_modules', peer), join(app, 'node_modules', peer));
    const body = `const app = new cdk.App({ outdir: 'out' });
      new EtcdBackup(new cdk.Stack(app, 'Mine'), 'Etcd', { endpoints: ['etcd.example.test'] });
      app.synth();`;
    const esm = `import * as cdk from 'aws-cdk-lib'; import { EtcdBackup } from 'etcd-lifeboat'; ${body}`;
    const sources = {
      'app.mjs': esm,
      'app.cjs': `const cdk = require('aws-cdk-lib'), { EtcdBackup } = require('etcd-lifeboat'); ${body}`,
    };
    for (const [file, source] of Object.entries(sources)) {
      writeFileSync(join(app, file), source);
      for (const node of NODES) await output(node, [file], { cwd: app, env: { CDK_VALIDATION: 'false' } });
      expect(readFileSync(join(app, 'out/Mine.template.json'), 'utf8')).toContain('nodejs24.x');
    }
    const typed = `${esm}\n// @ts-expect-error\nnew EtcdBackup(app, 'Wrong', { endpoints: 1 });`;
    for (const file of ['app.mts', 'app.cts']) writeFileSync(join(app, file), typed);
    await output(
      resolve('node_modules/.bin/tsc'),
      ['--noEmit', '--strict', '--lib', 'esnext', '--module', 'node16', 'app.mts', 'app.cts'],
      { cwd: app },
    );
  });
}
