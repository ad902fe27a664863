// The image: unpacked by umoci, and run by runc as the chart's pods say. The test plays the kubelet's part.
import { randomUUID } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Authority } from '../../local/pki.ts';
import { Child, output, tempDir } from '../../local/processes.ts';
import { IMAGE_CONFIG, IMAGE_NAME } from '../../scripts/image-contents.mjs';
import { program } from '../../scripts/programs.mjs';
import { renderChart } from '../support/chart.js';
import { Host } from '../support/kubeadm.js';
import { commandLine, etcd } from '../support/world.js';

const isRoot = process.getuid() === 0;
const lines = readFileSync('Containerfile', 'utf8').split('\n');
const wordsAfter = (instruction) =>
  lines.filter((line) => line.startsWith(`${instruction} `)).map((line) => line.split(' ').slice(1));
const cli = commandLine({});

/** A copy of only what the Containerfile copies, so that a build which needs more fails here too. */
function buildContext() {
  const source = tempDir('source');
  const copied = wordsAfter('COPY').filter(([first]) => !first.startsWith('--from'));
  for (const path of copied.flatMap((words) => words.slice(0, -1)))
    cpSync(path, join(source, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'));
  return source;
}

let layout, bundle;
beforeAll(async () => {
  const built = tempDir('image');
  const { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE } = process.env;
  await output(process.execPath, ['scripts/build-image.mjs', built], {
    env: { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE },
  });
  layout = tempDir('layout');
  await output('tar', ['-xf', join(built, 'lifeboat-image.tar'), '-C', layout]);
  bundle = join(tempDir(), 'bundle');
  // It checks every digest.
  const rootless = isRoot ? [] : ['--rootless'];
  await output(program('containers'), ['unpack', ...rootless, '--image', `${layout}:${IMAGE_NAME}`, bundle]);
}, 300_000);

test('the archive has the name that containerd reads, and holds one program, with licences', () => {
  const [{ annotations }] = JSON.parse(readFileSync(join(layout, 'index.json'))).manifests;
  expect(annotations['io.containerd.image.name']).toBe(IMAGE_NAME);
  const files = readdirSync(join(bundle, 'rootfs'), { recursive: true });
  expect(files.filter((file) => /bin\//.test(file))).toEqual(['usr/local/bin/lifeboat']);
  expect(files).toContain('usr/share/doc/lifeboat/copyright');
  expect(files.join()).toMatch(/LGPL|COPYING\.LIB/);
});

test('the Containerfile runs its image as the archive does', () => {
  const last = (instruction) => wordsAfter(instruction).at(-1);
  expect({
    Env: last('ENV'),
    User: last('USER').join(),
    WorkingDir: last('WORKDIR').join(),
    Entrypoint: JSON.parse(last('ENTRYPOINT').join(' ')),
  }).toEqual(IMAGE_CONFIG);
});

test("the Containerfile's build needs only what it copies, and gives the archive's files", async () => {
  const source = buildContext();
  const { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE } = process.env;
  for (const [, ...args] of wordsAfter('RUN').filter(([command]) => command === 'node'))
    await output(process.execPath, args, { cwd: source, env: { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE } });
  const taken = wordsAfter('COPY').at(-1)[1].replace('/source', source);
  const filesIn = (dir) => readdirSync(dir, { recursive: true }).sort();
  expect(filesIn(taken)).toEqual(filesIn(join(bundle, 'rootfs')));
}, 300_000);

test("a second build of the files replaces the first, and never a folder of the user's", async () => {
  const { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE } = process.env;
  const env = { LIFEBOAT_EXE_NODE, LIFEBOAT_HOST_NODE };
  const dir = tempDir('image');
  const build = () => output(process.execPath, ['scripts/build-image.mjs', '--files', dir], { env });
  const image = join(dir, 'image');
  mkdirSync(image);
  writeFileSync(join(image, 'photo'), '');
  await expect(build()).rejects.toThrow('holds files that no earlier build made');
  expect(readdirSync(dir, { recursive: true })).toEqual(['image', 'image/photo']);

  renameSync(image, join(dir, 'photos'));
  await build();
  writeFileSync(join(image, 'usr/outdated'), '');
  await build();
  expect(readdirSync(image, { recursive: true }).sort()).toEqual(
    readdirSync(join(bundle, 'rootfs'), { recursive: true }).sort(),
  );
}, 300_000);

function folderWith(files = {}) {
  const folder = tempDir('volume');
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o400 });
  return folder;
}

/** `sources` has the folder for a volume, under the name of its Secret or claim, or under its path on the node. */
async function mountsOf({ objects, pod }, sources) {
  const { volumes, containers, securityContext } = pod.spec;
  const mounts = [];
  for (const { name, mountPath, readOnly } of containers[0].volumeMounts) {
    const { configMap, hostPath, secret, persistentVolumeClaim } = volumes.find((volume) => volume.name === name);
    const files = objects.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === configMap?.name)?.data;
    const source =
      sources[hostPath?.path ?? secret?.secretName ?? persistentVolumeClaim?.claimName] ?? folderWith(files);
    if (securityContext.fsGroup) {
      await output('chgrp', ['-R', String(securityContext.fsGroup), source]);
      await output('chmod', ['-R', readOnly ? 'g+rX' : 'g+rwX', source]);
    }
    mounts.push({ destination: mountPath, type: 'bind', source, options: ['rbind', readOnly ? 'ro' : 'rw'] });
  }
  return mounts.sort((a, b) => a.destination.length - b.destination.length);
}

/** Starts the chart's pod. It shares this machine's network, to reach etcd on loopback. */
async function startPod(values, sources) {
  const chart = await renderChart(values);
  const { securityContext: user, containers, hostname = 'node-1' } = chart.pod.spec;
  const [{ args, env, securityContext }] = containers;
  const image = JSON.parse(readFileSync(join(bundle, 'config.json')));
  const added = (securityContext.capabilities.add ?? []).map((name) => `CAP_${name}`);
  const config = {
    ociVersion: image.ociVersion,
    hostname,
    root: { path: join(bundle, 'rootfs'), readonly: securityContext.readOnlyRootFilesystem },
    process: {
      cwd: image.process.cwd,
      args: [...image.process.args, ...args, '--listen', '127.0.0.1:0'],
      env: [...image.process.env, ...env.map(({ name, value }) => `${name}=${value}`)],
      user: { uid: user.runAsUser, gid: user.runAsGroup },
      capabilities: { bounding: added, effective: added, permitted: added },
      noNewPrivileges: true,
    },
    mounts: [
      ...image.mounts.filter(({ destination }) => ['/proc', '/dev'].includes(destination)),
      { destination: '/etc/hosts', type: 'bind', source: '/etc/hosts', options: ['bind', 'ro'] },
      ...(await mountsOf(chart, sources)),
    ],
    linux: { namespaces: ['pid', 'ipc', 'uts', 'mount'].map((type) => ({ type })) },
  };
  const [runc, id] = [program('containers', '../sbin/runc'), randomUUID()];
  const state = ['--root', tempDir('runc')];
  const child = new Child(runc, [
    ...state,
    'run',
    '--bundle',
    folderWith({ 'config.json': JSON.stringify(config) }),
    id,
  ]);
  onTestFinished(() => output(runc, [...state, 'delete', '--force', id]));
  const exec = (...command) => output(runc, [...state, 'exec', id, 'lifeboat', ...command]);
  return { child, exec };
}

async function keyPair() {
  const folder = tempDir('identity');
  const { recipient } = await cli.json('keygen', '-o', join(folder, 'identity'));
  return { folder, recipient };
}

// runc needs root for these namespaces and users.
describe.runIf(isRoot)("the chart's pod, with a read-only root", () => {
  test('as no root, journals an etcd that it finds by name, drills, and stops cleanly', async () => {
    const ca = await Authority.create();
    const [server, client] = await Promise.all([ca.issue('server'), ca.issue('client')]);
    const cluster = await etcd({ tls: { ca, server, client } });
    const files = { 'ca.crt': ca.cert, 'tls.crt': client.cert, 'tls.key': client.key };
    const tls = folderWith(Object.fromEntries(Object.entries(files).map(([name, file]) => [name, readFileSync(file)])));
    const keys = await keyPair();
    const endpoints = String(cluster.endpoints).replace('127.0.0.1', 'localhost');
    const { child, exec } = await startPod(
      {
        settings: { endpoints, recipients: keys.recipient, journalInterval: '1s' },
        claim: 'disk',
        tlsSecret: { name: 'tls' },
        identitySecret: { name: 'identity' },
      },
      { tls, identity: keys.folder },
    );
    await child.until(() => exec('show', 'latest'));
    await cluster.ctl(['put', 'after', 'the-backup']);
    await child.until(async () => (await exec('get', 'after', '--time', 'now')).includes('the-backup'));
    await exec('verify');

    child.process.kill('SIGTERM');
    expect((await child.finished).code, child.log).toBe(0);
  });

  test("under kubeadm, backs up the node's etcd, and reads all that its kit needs", async () => {
    const host = await Host.create('node-1');
    onTestFinished(() => host.child.stop());
    await host.join();
    const [keys, store] = [await keyPair(), tempDir('store')];
    // As on a hardened node, where the keys are not root's.
    await output('chown', ['-R', '1234', host.pki]);
    const { child, exec } = await startPod(
      { settings: { kubeadm: true, folder: '/mnt/backups', recipients: keys.recipient }, hostPaths: [host.pki] },
      { '/etc/kubernetes': host.kubeadmDir, [host.pki]: host.pki, '/mnt/backups': store },
    );
    await child.until(() => exec('show', 'latest'));
    await child.until(async () => (await exec('kit', 'list')).includes('node-1'));

    const out = join(tempDir(), 'kit');
    await cli.ok(
      'kit',
      'get',
      '--folder',
      store,
      '--identity',
      join(keys.folder, 'identity'),
      '--host=node-1',
      '-o',
      out,
    );
    expect(readFileSync(join(out, host.pki, 'sa.key'))).toEqual(readFileSync(join(host.pki, 'sa.key')));
    expect(readFileSync(join(out, 'etc/kubernetes/manifests/etcd.yaml'))).toEqual(readFileSync(host.manifest));

    // A recovery puts a new folder there, which only a new container sees.
    renameSync(host.kubeadmDir, `${host.kubeadmDir}.old`);
    expect((await child.finished).code, child.log).toBe(1);
    expect(child.log).toContain("The host's /etc/kubernetes has been moved or deleted");
  });
});
