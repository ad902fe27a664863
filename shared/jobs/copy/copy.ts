// `lifeboat copy`: brings one cluster's backups up to date in another store. It only ever adds to them.
import { KitFolder } from '../../archive/kit-folder.ts';
import { isSamePlace } from '../../archive/same-place.ts';
import { corrupt, LifeboatError, usage } from '../../core/errors.ts';
import { isWithin, realPathOf } from '../../core/files.ts';
import { plural } from '../../core/text.ts';
import type { Store } from '../../store/store.ts';
import { reindex } from '../maintain/reindex.ts';
import { checkJournal, copyJournal, deliveredUpTo, missedRollUp, planEntries } from './copy-journal.ts';
import { copyKits } from './copy-kits.ts';
import { CopyRecord } from './copy-record.ts';
import { refuseDatedAhead, refuseOtherHistory, refusePlain } from './copy-refusals.ts';
import { checkSnapshots, copySnapshot, MarkCopier, planSnapshots, warnOfLostManifests } from './copy-snapshots.ts';
import { readSide, type Side } from './side.ts';
import { type Failure, Transfer } from './transfer.ts';

export interface CopyOptions {
  /** Plain backups may go into a destination whose backups are encrypted. */
  allowPlain: boolean;
  /** What the destination already has is not read. */
  sizeOnly: boolean;
}

/** A roll-up or a prune overtakes one pass. One that overtakes this many is working off a long backlog. */
const MAX_PASSES = 5;

export type Copied = Awaited<ReturnType<typeof copy>>;

async function refuseItself({ archive: ours }: Store, { archive: theirs }: Store): Promise<void> {
  if (await isSamePlace(ours, theirs))
    throw usage(`${theirs.address} is the source itself.`, 'Name another folder or bucket to copy to.');
}

/** Whatever removes or moves the cluster's folder would take the copy along. */
function refuseInside(source: Store, destination: Store): void {
  if (!source.folder || !destination.folder) return;
  const outer = realPathOf(source.archive.address);
  const inner = realPathOf(destination.archive.address);
  if (inner !== outer && isWithin(inner, outer))
    throw usage(`${inner} lies inside the source, ${outer}.`, 'Name a folder outside it, best on another disk.');
}

/** A mistyped --cluster must not pass for a copy that is up to date. */
async function requireBackups({ store, manifests, unreadable }: Side): Promise<void> {
  if (manifests.length || unreadable.length || (await new KitFolder(store.archive).ids()).length) return;
  const message = `There is no backup in ${store.archive.address} to copy.`;
  throw new LifeboatError('no-backup', message, 'Check --cluster and --store-prefix.');
}

async function copyRecipients(transfer: Transfer, from: Side, to: Side): Promise<void> {
  const there = await to.store.recipients.sets();
  const missing = from.recipientSets.filter((name) => !there[name]);
  const sound = missing.length ? await from.store.recipients.sets() : {};
  for (const name of missing) {
    const path = `marks/recipients/${name}.json`;
    await transfer.isolated(path, async () => {
      const body = await transfer.read(path);
      if (!body || !sound[name]) throw corrupt('This record of recipients is damaged.');
      await transfer.write(path, body);
    });
  }
}

function destinationHint({ code, details, hint }: LifeboatError): string | undefined {
  if ('profile' in details) return hint;
  if (hint.includes('--folder')) return 'Check --to-folder, and that its disk is mounted.';
  if ('bucketRegion' in details) {
    const region = details.bucketRegion ?? 'REGION';
    return `Give --to-region ${region}, and a --to-endpoint that serves it: for AWS, https://s3.${region}.amazonaws.com.`;
  }
  if (!['aws-denied', 'bucket-missing', 's3-unavailable'].includes(code)) return undefined;
  return 'Check --to-bucket, --to-endpoint, --to-region and --to-profile. `lifeboat init` creates a bucket.';
}

/** The usual hints name the flags and variables of the source. */
const blameDestination = (destination: Store) => (cause: unknown) => {
  if (!(cause instanceof LifeboatError)) throw cause;
  const hint = destinationHint(cause);
  if (!hint) throw cause;
  throw new LifeboatError(cause.code, `In the destination, ${destination.archive.address}: ${cause.message}`, hint, {
    cause,
  });
};

/** Lists both stores, and copies what the destination lacks. */
async function copyOnce(transfer: Transfer, options: CopyOptions) {
  const { from: source, to: destination } = transfer;
  transfer.isOvertaken = false;
  const from = await readSide(source);
  await requireBackups(from);
  await destination.createIfFolder().catch(blameDestination(destination));
  const to = await readSide(destination).catch(blameDestination(destination));
  await refuseItself(source, destination);
  refuseOtherHistory(from, to);
  await refuseDatedAhead(from, to);

  const record = await CopyRecord.read(from, to);
  const snapshots = await planSnapshots(from, to, record);
  const journal = await planEntries(from, to, record);
  if (!options.allowPlain) refusePlain(from, to, snapshots.missing, journal.missing);

  for (const id of from.unreadable) transfer.fail(id, corrupt('Its manifest or its marks cannot be read.'));
  // In this order, the destination can be restored from wherever the copy stops.
  await copyRecipients(transfer, from, to);
  const marks = new MarkCopier(transfer, from, to, snapshots.missing);
  await marks.copyAllButAccepts();

  const arrived: string[] = [];
  for (const manifest of snapshots.missing) {
    const { id } = manifest;
    await marks.revive(manifest);
    if (await transfer.isolated(id, () => copySnapshot(transfer, from, manifest))) arrived.push(id);
  }
  warnOfLostManifests(from);
  const entries = await copyJournal(transfer, journal.missing);
  await marks.copyAccepts();
  const [oldest] = [...to.holdings.keys(), ...arrived].sort();
  const kits = await copyKits(transfer, record.isEverPruned ? oldest : undefined);
  await checkSnapshots(transfer, from, to, snapshots.present);
  await checkJournal(transfer, journal);

  if (await missedRollUp(from)) transfer.isOvertaken = true;
  if (!transfer.isOvertaken) {
    await record.save({
      present: [...snapshots.present.map(({ id }) => id), ...arrived].sort(),
      pruned: snapshots.pruned,
      journal: deliveredUpTo(from.journal, new Set(journal.missing.filter((entry) => !entries.has(entry)))),
    });
  }
  return {
    snapshots: { copied: arrived.length, present: snapshots.present.length, pruned: snapshots.pruned.length },
    journal: { copied: entries.size, present: journal.present.length, pruned: journal.pruned.length },
    kits,
    marks: { copied: marks.copied },
  };
}

type Counts = Awaited<ReturnType<typeof copyOnce>>;

/** What an earlier pass has copied was not there already. */
function addUp(earlier: Counts, later: Counts): Counts {
  const add = (kind: 'snapshots' | 'journal' | 'kits') => ({
    copied: earlier[kind].copied + later[kind].copied,
    present: Math.max(0, later[kind].present - earlier[kind].copied),
    pruned: later[kind].pruned,
  });
  const marks = { copied: earlier.marks.copied + later.marks.copied };
  return { snapshots: add('snapshots'), journal: add('journal'), kits: add('kits'), marks };
}

/** The result lists what could not be copied. `copyFailure` makes an error of that. */
export async function copy(source: Store, destination: Store, options: CopyOptions) {
  refuseInside(source, destination);
  const transfer = new Transfer(source, destination, options.sizeOnly);
  let counts = await copyOnce(transfer, options);
  for (let pass = 1; transfer.isOvertaken && pass < MAX_PASSES; pass++)
    counts = addUp(counts, await copyOnce(transfer, options));
  if (transfer.isOvertaken) {
    const message = `A roll-up or a prune overtook this copy ${MAX_PASSES} times.`;
    transfer.fail('part of the journal', new LifeboatError('conflict', message, 'Copy again once that has ended.'));
  }
  if (destination.hasTable) await reindex(destination);
  const { bytes, failures: failed } = transfer;
  return { from: source.archive.address, to: destination.archive.address, ...counts, bytes, failed };
}

/** It takes the first failure's code, so that damage in the source exits 5. */
export function copyFailure([first, ...others]: Failure[]): LifeboatError | undefined {
  if (!first) return undefined;
  const what = others.length ? `${first.name} and ${plural(others.length, 'other')}` : first.name;
  const message = `The copy lacks ${what}, and has all the rest. ${first.message}`;
  const inSource = 'The damage is in the source: run `lifeboat verify` there. What the destination has can be used.';
  return LifeboatError.from({ ...first, message, hint: first.code === 'corrupt' ? inSource : first.hint });
}
