// One loss of every member, and what must hold once they have healed.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stateOf } from '../../local/etcd.ts';
import { type Finished, waitFor } from '../../local/processes.ts';
import type { Json } from '../../local/template.ts';
import type { Dice } from '../dice.ts';
import type { Host, Hosts } from './hosts.ts';

/** A supervisor starts a failed run again. No fault here lasts for so many. */
const MAX_RUNS = 8;
const PATIENCE = 180_000;
/** About how many requests a run makes once all members are there. */
const REQUESTS_IN_A_RUN = 30;

function succeeded({ code, stdout, stderr }: Finished): Json {
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

const hasDeclared = ({ link }: Host) => link.calls.some(({ operation }) => operation === 'PutObject');

const isRestoring = ({ member }: Host) => existsSync(join(member.dataDir, '.lifeboat-restoring'));

async function supervise(host: Host): Promise<Json> {
  for (let runs = 1; ; runs++) {
    const finished = await host.heal().finished;
    if (finished.code === 0 || runs === MAX_RUNS) return succeeded(finished);
    assert.doesNotMatch(finished.stderr, /"code": ?"(internal|etcd-running|exists)"/);
  }
}

/** Kills the first run as it downloads what the plan names, or before that at the given request after all have arrived. */
async function killMidway(host: Host, when: 'download' | number, allHaveArrived: () => boolean): Promise<void> {
  const run = host.heal();
  let requests = 0;
  host.link.intercept = async ({ operation, key }, forward) => {
    const reply = await forward();
    if (allHaveArrived()) requests++;
    const isDownload = operation === 'GetObject' && key.endsWith('.db.zst');
    if (when === requests || (isDownload && isRestoring(host))) await run.stop();
    return reply;
  };
  const { code, stderr } = await run.finished;
  host.link.intercept = undefined;
  assert.notEqual(code, 0, `A run that was to be killed restored without a download: ${stderr}`);
}

/** Cuts the host off after one of its writes, whose reply is lost, or else as it restores, until its run has failed. */
async function cutOff(host: Host, afterWrites: number): Promise<Json> {
  let writes = 0;
  host.link.intercept = async ({ operation }, forward) => {
    if (writes >= afterWrites || isRestoring(host)) return 'drop';
    const reply = await forward();
    if (operation === 'PutObject') writes++;
    return writes >= afterWrites ? 'drop' : reply;
  };
  const { code } = await host.heal().finished;
  host.link.intercept = undefined;
  assert.notEqual(code, 0, 'A member that was cut off from the store let etcd start.');
  return supervise(host);
}

/** Takes a backup that is in the bucket only once `land` is called, as if it were still being replicated. */
async function backUpSlowly({ operator, s3, bucket: Bucket }: Hosts) {
  const { id, cluster } = succeeded(await operator('backup'));
  const held = new Map<string, Uint8Array | undefined>();
  for (const Key of [`${cluster}/snapshots/${id}.db.zst`, `${cluster}/snapshots/${id}.json`]) {
    const { Body } = await s3.getObject({ Bucket, Key });
    held.set(Key, await Body?.transformToByteArray());
    await s3.deleteObject({ Bucket, Key });
  }
  return async function land() {
    for (const [Key, Body] of held) await s3.putObject({ Bucket, Key, Body });
  };
}

/** Leaves two backups, of which the second has not landed. Returns the keys of each, by revision. */
async function prepare(world: Hosts, round: number) {
  const { cluster, operator } = world;
  await cluster.start();
  const client = cluster.client();
  const keysAt = new Map<string, unknown>();
  async function write(key: string): Promise<void> {
    await client.put(`/registry/configmaps/default/${key}`).value(String(round));
    const { revision, kvs } = await stateOf(client);
    keysAt.set(revision, kvs);
  }

  await write(`early-${round}`);
  succeeded(await operator('backup'));
  // The last round's restore is a reset, and would hold this one's back.
  if (round > 1) succeeded(await operator('accept'));
  await write(`late-${round}`);
  return { keysAt, land: await backUpSlowly(world) };
}

/** Returns what happened, in words. */
export async function playRound(world: Hosts, dice: Dice, round: number): Promise<string> {
  const { cluster, hosts } = world;
  const { keysAt, land } = await prepare(world, round);
  await cluster.destroy();
  const alone = await world.operator('restore', '--if-empty', '--no-table', '--data-dir', cluster.member(0).dataDir);
  assert.match(alone.stderr, /a cluster with 3 members/);

  const late = dice.pick(hosts);
  const killed = dice.pick(hosts.filter((host) => host !== late));
  const cut = dice.pick(hosts.filter((host) => host !== late && host !== killed));
  const killAt = dice.pick(['download' as const, 1 + Math.floor(dice.random() * REQUESTS_IN_A_RUN)]);
  const cutAfter = dice.pick([1, 2, 3]);
  const lands = dice.pick(['during the roll call', 'after the plan']);
  for (const { link } of hosts) link.calls.length = 0;

  // Each etcd starts as soon as its own host is ready, so the others may finish beside a live peer.
  const thenStart = async (host: Host, healing: Promise<Json>) => {
    const healed = await healing;
    await cluster.start([host.member]);
    return healed;
  };
  const arriveLate = async () => {
    await waitFor('the others to declare', async () => hasDeclared(killed) && hasDeclared(cut));
    return supervise(late);
  };
  const landInBetween = async () => {
    const hasPlan = (host: Host) => isRestoring(host) || existsSync(join(host.member.dataDir, 'member'));
    const isDue = async () => (lands === 'after the plan' ? hosts.some(hasPlan) : hasDeclared(late));
    await waitFor(`the moment ${lands}`, isDue, PATIENCE);
    await land();
  };
  const landing = landInBetween();
  const dieAndReturn = async () => {
    await killMidway(killed, killAt, () => hasDeclared(late));
    // It must finish the plan that it began, although a newer backup is there by then.
    if (isRestoring(killed)) await landing;
    return supervise(killed);
  };
  const [, ...results] = await Promise.all([
    landing,
    thenStart(killed, dieAndReturn()),
    thenStart(cut, cutOff(cut, cutAfter)),
    thenStart(late, arriveLate()),
  ]);

  const points = new Set(results.map((each) => `${each.snapshotId} ${each.revision} ${each.bumpRevision}`));
  assert.equal(points.size, 1, `The members started from different points: ${[...points].join('; ')}.`);
  const { revision, bumpRevision } = results[0];
  assert(bumpRevision, "Kubernetes' data was not bumped.");
  const clusterIds = new Set<string>();
  for (const member of cluster.members) {
    const client = cluster.client(member);
    const state = await stateOf(client);
    assert.deepEqual(state.kvs, keysAt.get(revision), `${member.name} has other data.`);
    assert.equal(BigInt(state.revision), BigInt(revision) + BigInt(bumpRevision), `${member.name} has another bump.`);
    const drafts = readdirSync(dirname(member.dataDir), { encoding: 'utf8', recursive: true });
    assert(!drafts.some((name) => name.includes('.lifeboat-')), `A draft is left on ${member.name}.`);
    clusterIds.add((await client.maintenance.status()).header.cluster_id);
  }
  assert.equal(clusterIds.size, 1, 'There are two clusters.');

  await loseOneAgain(world, dice.pick(hosts));
  return `${late.member.name} late, ${killed.member.name} killed (${killAt}), ${cut.member.name} cut off, a backup ${lands}; revision ${revision}`;
}

/** The plan is still the newest in the store, and must not be carried out a second time. */
async function loseOneAgain({ cluster }: Hosts, { member, heal }: Host): Promise<void> {
  const { dataDir } = member;
  const kept = `${dataDir}.kept`;
  await cluster.stop([member]);
  renameSync(dataDir, kept);
  const { stderr } = await heal().finished;
  assert.match(stderr, /"code": ?"etcd-running"/, `${member.name} was not refused beside its live peers.`);
  rmSync(dataDir, { recursive: true });
  renameSync(kept, dataDir);
}
