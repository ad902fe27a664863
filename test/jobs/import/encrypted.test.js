import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { awsEnv } from '../../../local/aws.ts';
import { run, tempDir } from '../../../local/processes.ts';
import { CLI } from '../../../local/stack.ts';
import { program } from '../../../scripts/programs.mjs';
import { sha256 } from '../../../shared/core/bytes.ts';
import { PACKERS } from '../../support/archives.js';
import { commandLine, etcd, flipped, s3, scratch, servers } from '../../support/world.js';

const TMPDIR = tempDir();
const Bucket = `talos-${randomUUID()}`;
let cli;

beforeAll(async () => {
  const name = `imported-${randomUUID()}`;
  cli = commandLine({ ...awsEnv(servers), LIFEBOAT_BUCKET: name, LIFEBOAT_TABLE: name, TMPDIR });
  await cli.ok('init');
  await s3.createBucket({ Bucket });
});

/** A key from the stock program, and a way to encrypt to it. */
function stockKey() {
  const path = scratch('key.txt');
  execFileSync(program('age', 'age-keygen'), ['-o', path], { stdio: 'ignore' });
  const recipient = readFileSync(path, 'utf8').match(/age1\w+/)[0];
  return { path, recipient, encrypt: (input) => execFileSync(program('age'), ['-r', recipient], { input }) };
}

async function saveAfterWriting(cluster, key) {
  await cluster.ctl(['put', key, 'value']);
  const file = scratch();
  await cluster.ctl(['snapshot', 'save', file]);
  return readFileSync(file);
}

test("talos-backup's age files need their identity, and leave no plain file behind", async () => {
  const cluster = await etcd();
  const older = await saveAfterWriting(cluster, 'one');
  const newer = await saveAfterWriting(cluster, 'two');
  const oldKey = stockKey();
  const newKey = stockKey();
  const objects = {
    'prod/prod-2024-05-01T10:00:00Z.snap.age': oldKey.encrypt(older),
    'prod/prod-2024-05-02T12:00:00+02:00.snap.zst.age': newKey.encrypt(PACKERS.zstd(newer)),
    'prod/secrets.yaml.age': stockKey().encrypt('no backup'),
  };
  for (const [Key, Body] of Object.entries(objects)) await s3.putObject({ Bucket, Key, Body });
  const source = `s3://${Bucket}/prod`;

  expect(await cli.error('import', source)).toMatchObject({
    exit: 6,
    code: 'no-identity',
    message: expect.stringMatching(/^2 files could not.*no identity was given/),
    imported: [],
  });
  expect(await cli.error('import', source, '--identity', newKey.path)).toMatchObject({
    exit: 2,
    code: 'encryption-required',
    imported: [],
  });
  expect(await cli.json('list')).toEqual([]);
  expect(await cli.error('import', source, '--identity', newKey.path, '--no-encryption')).toMatchObject({
    exit: 6,
    message: expect.stringMatching(`^1 file could not.*snap.age: .*not to ${newKey.recipient}`),
    imported: [expect.stringMatching(/^20240502T100000/)],
  });

  const bothKeys = scratch('keys.txt');
  writeFileSync(bothKeys, Buffer.concat([readFileSync(oldKey.path), readFileSync(newKey.path)]));
  const { stdout } = await cli.ok('import', source, '--identity', bothKeys, '--no-encryption', '-w', 'json');
  expect(JSON.parse(stdout)).toMatchObject([
    { createdAt: '2024-05-02T10:00:00.000Z', sha256: sha256(newer), liveKeys: 2 },
    { createdAt: '2024-05-01T10:00:00.000Z', sha256: sha256(older), liveKeys: 1 },
  ]);

  // The encryption may lie inside another layer.
  const packed = scratch('snapshot.gz');
  writeFileSync(packed, PACKERS.gzip(oldKey.encrypt(older)));
  const inner = await cli.error('import', packed, '--cluster', 'inner', '--identity', oldKey.path);
  expect(inner).toMatchObject({ code: 'encryption-required' });

  // From a disk, under a name that says nothing, into a store that is encrypted to another key.
  const file = scratch('copy');
  const flags = ['--cluster', 'sealed', '--identity', oldKey.path, '--recipient', newKey.recipient];
  writeFileSync(file, flipped(oldKey.encrypt(older)));
  expect(await cli.error('import', file, ...flags)).toMatchObject({ exit: 5, code: 'corrupt' });
  writeFileSync(file, oldKey.encrypt(older));
  // Node 20 may be the host's.
  const onHost = await run(process.env.LIFEBOAT_HOST_NODE ?? process.execPath, [CLI, 'import', file, ...flags], {
    env: cli.env,
  });
  expect(onHost.code, onHost.stderr).toBe(0);
  expect(onHost.stderr).not.toMatch(/experimental/i);
  const fetched = scratch();
  await cli.ok('fetch', '--cluster', 'sealed', '--identity', newKey.path, '-o', fetched);
  expect(sha256(readFileSync(fetched))).toBe(sha256(older));

  expect(readdirSync(TMPDIR)).toEqual([]);
});
