// What `install` makes sure of before it changes anything: that an agent with these settings can do its work.
import { existsSync } from 'node:fs';
import type { Settings } from '../../config/settings.ts';
import { RETENTION_RULES } from '../../config/table/job-rows.ts';
import { collect } from '../../core/async.ts';
import { LifeboatError, usage } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import { countKeys } from '../../etcd/key-counts.ts';
import { withSnapshotStream } from '../../etcd/snapshot-stream.ts';
import { withSurvey } from '../../etcd/survey.ts';
import { planJournal } from '../../model/journal-retention.ts';
import { takenAt } from '../../model/marks.ts';
import { planRetention } from '../../model/retention.ts';
import { requireNoLeak } from '../../store/new-snapshot.ts';
import type { Store } from '../../store/store.ts';
import { OwnCluster } from '../agent/own-cluster.ts';
import { StoreMemory } from '../agent/store-memory.ts';
import { prefixesIn } from '../kit/kit-needs.ts';
import { hostKit, readKitFiles } from '../kit/put-kit.ts';
import { listKits } from '../kit/stored-kits.ts';
import { pruneOptions } from '../maintain/prune.ts';
import { checkStore } from '../setup/check-store.ts';
import { places } from './places.ts';

const isNewFolder = ({ folder }: Store) => folder !== undefined && !existsSync(folder);

/** Returns whether its data is Kubernetes'. */
export function checkEtcd(settings: Settings, signal: AbortSignal): Promise<boolean> {
  return withSurvey(settings.etcd(), signal, async (survey) => {
    if (survey.refusal) throw survey.refusal;
    const { connection, readRevision = 0n } = survey.member(survey.source);
    // Its first bytes prove the right to take one.
    await withSnapshotStream(connection, async () => {});
    const liveKeys = await countKeys(connection, String(readRevision));
    return (await prefixesIn(connection, readRevision, liveKeys)).length > 0;
  });
}

/** Returns how this etcd differs from the store's newest backup, if it does. */
export async function checkOwnStore(store: Store, settings: Settings): Promise<string | undefined> {
  await new StoreMemory(store, places().state).refuseEmptied(store, { isMissing: isNewFolder(store) });
  if (isNewFolder(store)) return undefined;
  const [{ problem }] = await checkStore(store, false);
  if (problem) throw LifeboatError.from(problem);
  await requireNoLeak(store);
  return new OwnCluster(async () => settings.etcd()).difference(store);
}

/** Kubernetes' data is no use without its keys, so someone must keep them. */
export async function checkKit(store: Store, settings: Settings, isKubernetes: boolean): Promise<void> {
  const kit = hostKit(settings);
  const elsewhere = 'If you keep them in another way, add --keys-elsewhere.';
  if (kit && !store.archive.codec.encrypts) {
    throw usage(
      "A recovery needs this host's CAs and keys, which are stored only encrypted, and no recipient is set.",
      `Run \`lifeboat keygen -o main.key\`, and give the public key that it prints as --recipient. ${elsewhere}`,
    );
  }
  if (kit) await readKitFiles(kit, store.report);
  if (kit || !isKubernetes || settings.isOn('keysElsewhere')) return;
  // An etcd on hosts of its own leaves the kit to the control plane's.
  if (!isNewFolder(store) && (await listKits(store)).length) return;
  throw usage(
    "This etcd holds Kubernetes' data, which is no use without the cluster's CAs and keys, and nothing says where they lie.",
    `Name them with --kit-paths, or first run \`lifeboat kit put\` on a control-plane host. ${elsewhere}`,
  );
}

/**
 * A rebuilt host has lost its rules of retention. If the last prune left snapshots that the defaults would have removed,
 * then those rules kept more, and the agent's first prune must not undo that unasked.
 */
export async function refuseShorterRetention(store: Store, settings: Settings): Promise<void> {
  if (isNewFolder(store) || RETENTION_RULES.some((rule) => settings.text(rule))) return;
  const { policy } = pruneOptions(settings);
  const prunedAt = Number((await store.runs.readNote('done#prune'))?.at ?? Date.now());
  const entries = (await collect(store.entries())).filter((entry) => takenAt(entry) <= prunedAt);
  const journal = (await store.journal.withInterims()).filter(({ time }) => time <= prunedAt);
  const { needed } = planJournal(entries, journal, policy.keepJournal, prunedAt);
  const removed = planRetention(entries, policy, prunedAt, needed).filter(({ keep }) => !keep);
  if (!removed.length) return;
  throw usage(
    `The store has kept ${plural(removed.length, 'snapshot')} that the agent would prune, since no rule of retention is set.`,
    '`lifeboat prune` shows them. Give the rules that you want, such as --keep-monthly 24, or add --force for the defaults.',
  );
}
