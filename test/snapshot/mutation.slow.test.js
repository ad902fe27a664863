// Whatever is done to a file, its reader either still reads it or says "corrupt": no hang, crash or wild allocation.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { fill, seeded } from '../../local/data.ts';
import { Cluster } from '../../local/etcd.ts';
import {
  compressSeekable,
  decompressSeekable,
  openSeekable,
  readSeekTable,
} from '../../shared/archive/codec/seekable.ts';
import { decompressFrame } from '../../shared/archive/codec/zstd.ts';
import { collect } from '../../shared/core/async.ts';
import { sha256 } from '../../shared/core/bytes.ts';
import { MiB } from '../../shared/core/units.ts';
import { unlzw } from '../../shared/import/lzw.ts';
import { unpackSingle } from '../../shared/import/single-snapshot.ts';
import { Bolt } from '../../shared/snapshot/bolt.ts';
import { checkStructure, hashes } from '../../shared/snapshot/check.ts';
import { describeDatabase, readExtent } from '../../shared/snapshot/extent.ts';
import { encodeMeta } from '../../shared/snapshot/page.ts';
import { toRecords } from '../../shared/snapshot/records.ts';
import { decodeSegment, encodeSegment } from '../../shared/snapshot/segment.ts';
import { PACKERS, tarOf, withChecksum } from '../support/archives.js';
import { scratch } from '../support/world.js';

const ROUNDS = Number(process.env.LIFEBOAT_MUTATIONS ?? 400);
const never = new AbortController().signal;

const [from, to] = [scratch('in'), scratch('out')];

let snapshot;
beforeAll(async () => {
  const cluster = await Cluster.start();
  const client = cluster.client();
  await fill(client, 150, { batch: 5, value: (index) => 'v'.repeat(index % 40 ? 100 : 6000) });
  await client.kv.put({ key: Buffer.from('leased'), lease: (await client.leaseClient.leaseGrant({ TTL: 600 })).ID });
  await client.delete().prefix('/registry/events/');
  await client.maintenance.defragment();
  const file = scratch();
  await cluster.ctl(['snapshot', 'save', file]);
  snapshot = readFileSync(file);
  await cluster.destroy();
});

/** Fails the test, rather than the reader, on a read outside the bytes. */
const sourceOf = (bytes) => ({
  size: bytes.length,
  async read(offset, length) {
    if (offset < 0 || offset + length > bytes.length)
      throw new Error(`A read of ${length} bytes at ${offset} is out of bounds.`);
    return bytes.subarray(offset, offset + length);
  },
});

/** Damage lands mostly where the lengths are: at the start of a page, or near either end. */
function mutate(original, random) {
  const below = (limit) => Math.floor(random() * limit);
  if (random() < 0.15) return original.subarray(0, below(original.length));
  const bytes = Buffer.from(original);
  for (let edits = 1 + below(3); edits > 0; edits--) {
    const spots = [
      below(bytes.length),
      below(100),
      bytes.length - 1 - below(100),
      (below(bytes.length) & ~4095) + below(80),
    ];
    const at = Math.max(0, Math.min(bytes.length - 4, spots[below(4)]));
    if (random() < 0.5) bytes[at] ^= 1 << below(8);
    else bytes.writeUInt32LE([0, 0xffffffff, 0x7fffffff, below(32)][below(4)], at);
  }
  return bytes;
}

async function survives(original, read, rounds = ROUNDS) {
  await read(original);
  let refused = 0;
  for (let seed = 0; seed < rounds; seed++) {
    const error = await read(mutate(original, seeded(seed))).then(
      () => undefined,
      (thrown) => thrown,
    );
    if (error)
      expect(error.code, `seed ${seed}: ${error.stack}`).toMatch(/^(corrupt|not-a-snapshot|format-unsupported)$/);
    refused += Boolean(error);
  }
  expect(refused).toBeGreaterThan(rounds / 5);
}

async function readDatabase(bytes) {
  const bolt = await Bolt.open(sourceOf(bytes));
  await describeDatabase(bolt, await readExtent(bolt), 'full');
  await checkStructure(bolt);
  await hashes(bolt);
}

async function unpack(bytes) {
  writeFileSync(from, bytes);
  rmSync(to, { force: true });
  return unpackSingle({ signal: never }, from, to, false);
}

test('bbolt', () => survives(snapshot, readDatabase, ROUNDS * 4));

test('the seek table and its frames', async () => {
  await survives(Buffer.concat(await collect(compressSeekable([snapshot]))), async (bytes) => {
    const plain = Buffer.concat(await collect(decompressSeekable([bytes], await readSeekTable(sourceOf(bytes)))));
    expect(sha256(plain)).toBe(sha256(snapshot));
    await (await openSeekable(sourceOf(bytes))).read(4096, 100);
  });
});

test('a journal segment, also under a checksum that matches the damage', async () => {
  const change = (modRevision) => ({
    key: Buffer.from('key'),
    value: Buffer.from('value'),
    modRevision,
    createRevision: 2n,
    version: 1n,
    lease: 0n,
  });
  const revisions = [2n, 3n, 4n].map((revision) => ({
    revision,
    records: toRecords([change(revision), change(revision)]),
  }));
  const header = {
    formatVersion: 1,
    timeline: 'a',
    clusterId: 'b',
    from: '2',
    to: '4',
    previousDigest: sha256(''),
    leases: { 1: 60 },
  };
  const segment = encodeSegment({ header, revisions });
  await survives(segment, async (bytes) => expect(decodeSegment(bytes)).toEqual({ header, revisions }));
  await survives(segment.subarray(0, -32), async (bytes) => decodeSegment(withChecksum(bytes)));
});

test.each(Object.keys(PACKERS))('a %s snapshot', (format) =>
  survives(
    PACKERS[format](snapshot),
    async (bytes) => expect((await unpack(bytes)).sha256).toBe(sha256(snapshot)),
    ROUNDS / 2,
  ),
);

test('a snapshot in a tar archive', async () =>
  survives(
    await tarOf({ 'snapshot.db': snapshot }),
    async (bytes) => expect((await unpack(bytes)).sha256).toBe(sha256(snapshot)),
    ROUNDS / 4,
  ));

test('LZW', () => survives(readFileSync('test/fixtures/squares.lzw'), (bytes) => collect(unlzw([bytes])), ROUNDS / 4));

test('a page cycle is refused', async () => {
  const bytes = Buffer.from(snapshot);
  const root = (await Bolt.open(sourceOf(bytes))).bucket('key');
  const children = bytes.readUInt16LE(root * 4096 + 10);
  bytes.writeUInt32LE(root, root * 4096 + children * 16 + 8);
  await expect(readDatabase(bytes)).rejects.toThrow(/cycle/);
  await expect(collect((await Bolt.open(sourceOf(bytes))).leaves(root))).rejects.toThrow(/cycle/);
});

test('decompression bombs are refused against their limits', async () => {
  const zeros = Buffer.alloc(80 * MiB);
  await expect(unpack(gzipSync(zeros))).rejects.toThrow(/not an etcd snapshot/);
  const claimsTerabytes = encodeMeta(0, { pageSize: 4096, root: 2, pageCount: 2 ** 30, txid: 1n });
  for (const head of [snapshot, claimsTerabytes])
    await expect(unpack(zstdCompressSync(Buffer.concat([head, zeros])))).rejects.toThrow(/limit of 64.0 MiB/);
  await expect(unpack(Buffer.from('28b52ffd00f8010000', 'hex'))).rejects.toThrow(/limit of 128 MiB/);
  await expect(decompressFrame(zstdCompressSync(zeros, { pledgedSrcSize: zeros.length }), MiB)).rejects.toThrow(
    /above its limit/,
  );
});
