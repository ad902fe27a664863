// The six guarantees, checked from outside with stock tools against the ledger.
// The chronicle checks at each look that nothing is overwritten, and that nothing good is lost.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ALL_KEYS } from '../local/etcd.ts';
import { output, tempDir } from '../local/processes.ts';
import type { Json } from '../local/template.ts';
import { program } from '../scripts/programs.mjs';
import { messageOf } from '../shared/core/errors.ts';
import type { Point, Snapshot } from './model/story.ts';
import { succeeded } from './product.ts';
import type { Season } from './season.ts';
import { manifestKey, objectKey } from './shelves.ts';

export interface Outcome {
  rule: string;
  /** What etcd had acknowledged when it began. */
  floor: number;
  result?: Json;
  error?: Error;
}

const FILE = join(tempDir(), 'snapshot.db');

const hashOf = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

export async function guarantee(name: string, check: () => unknown): Promise<void> {
  try {
    await check();
  } catch (cause) {
    throw new Error(`"${name}" is broken: ${messageOf(cause)}`, { cause });
  }
}

/** As `age -d | zstd -d` does, through files. */
async function unpack({ shelves, keyring, count }: Season, manifest: Json): Promise<void> {
  const { id, sha256, encryption, revisionDigest, liveKeysDigest } = manifest;
  const stored = await shelves.read(objectKey(id, Boolean(encryption)));
  if (encryption) {
    writeFileSync(`${FILE}.zst.age`, stored);
    await output(program('age'), ['-d', '-i', keyring.identityFile, '-o', `${FILE}.zst`, `${FILE}.zst.age`]);
    count('snapshots opened with stock age');
  } else writeFileSync(`${FILE}.zst`, stored);
  await output(program('zstd'), ['-d', '-f', `${FILE}.zst`]);
  const bytes = readFileSync(FILE);
  const shown = [sha256, revisionDigest, liveKeysDigest].join();
  if (encryption) assert.doesNotMatch(shown, /[0-9a-f]{64}/, `${id} is encrypted, and shows a full digest`);
  else assert.equal(hashOf(bytes), sha256, `${id} does not match its manifest`);
  const checksum = bytes.subarray(-32).toString('hex');
  assert.equal(hashOf(bytes.subarray(0, -32)), checksum, `${id} does not match etcd's checksum`);
}

/** Starts a real etcd on a file, and compares its keys with the ledger. */
export function expectExact({ spare, chronicle }: Season, file: string, point: Point): Promise<void> {
  return guarantee('Exact', async () => {
    await spare.restore(file);
    const { kvs, header } = await spare.client().kv.range(ALL_KEYS);
    await spare.destroy();
    assert.equal(Number(header.revision), point.revision);
    chronicle.ledgerOf(point).expectStateAt(point.revision, kvs);
  });
}

/** Restores a snapshot from the bucket alone, with stock tools alone. */
export async function restoreWithStockTools(season: Season, snapshot: Snapshot): Promise<void> {
  await guarantee('No lock-in', async () => {
    const manifest = JSON.parse(String(await season.shelves.read(manifestKey(snapshot.id))));
    await unpack(season, manifest);
  });
  await expectExact(season, FILE, snapshot);
  season.count('snapshots restored with stock tools');
}

export async function checkOutcomes(season: Season, outcomes: Outcome[]): Promise<void> {
  const { chronicle, product, readBack } = season;
  const listed: Json[] = succeeded(await product.get('/v1/snapshots', { limit: '1000' })).items;
  await chronicle.look();
  const done = (rule: string) => outcomes.filter((each) => each.rule === rule && each.result && !each.result.busy);

  await guarantee('No silent failure', () => {
    for (const { result } of done('Backup')) {
      const isListed = listed.some(({ id }) => id === result.id);
      assert(isListed || chronicle.isPruned(result.id), `${result.id} was reported, and is not listed`);
    }
    for (const { error } of outcomes)
      assert.notEqual(error?.name, 'internal', `A failure had no cause: ${error?.message}`);
  });
  await guarantee('Never stale', () => {
    for (const { result, floor } of [...done('Backup'), ...done('Journal')])
      assert(Number(result.revision) >= floor, `${JSON.stringify(result)} lacks revision ${floor}`);
  });
  await guarantee('Listed means restorable', async () => {
    for (const manifest of listed) {
      const { id, flags = [] } = manifest;
      if (chronicle.damaged.has(id) && flags.includes('corrupt')) continue;
      assert(chronicle.objects.has(chronicle.objectKey(id)), `${id} is listed without its object`);
      if (readBack.has(id)) continue;
      await unpack(season, manifest);
      readBack.add(id);
      season.count('snapshots read back');
    }
  });
}
