// `lifeboat kit put`: stores this host's kit, unless the store has it already.

import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { encryptBytes } from '../../age/age.ts';
import { KitFolder } from '../../archive/kit-folder.ts';
import { DISTRIBUTION_NAMES, type DistributionName } from '../../config/distributions/names.ts';
import { DISTRIBUTIONS } from '../../config/distributions/table.ts';
import type { Settings } from '../../config/settings.ts';
import { sha256 } from '../../core/bytes.ts';
import { isDamage, usage } from '../../core/errors.ts';
import { holdsAgeKey } from '../../core/redact.ts';
import type { Reporter } from '../../core/reporter.ts';
import { someOf } from '../../core/text.ts';
import { isoTime } from '../../core/units.ts';
import { ENCRYPTED_FORMAT } from '../../model/document.ts';
import { newId } from '../../model/ids.ts';
import { type Kit, seriesOf } from '../../model/kit-document.ts';
import type { Store } from '../../store/store.ts';
import { type Gathered, gather } from './gather.ts';
import { encryptionKeysIn, factsOf, stampOf, textsOf } from './kit-facts.ts';
import { packEntries } from './kit-tar.ts';

export interface PutOptions {
  host: string;
  distribution?: DistributionName;
  paths: string[];
}

/** The kit that an agent with these settings keeps, if any. */
export function hostKit(settings: Settings): PutOptions | undefined {
  const distribution = DISTRIBUTION_NAMES.find((name) => settings.isOn(name) && !DISTRIBUTIONS[name].isEtcdOnly?.());
  const paths = settings.text('kitPaths')?.split(',').filter(Boolean) ?? [];
  if (settings.isOn('keysElsewhere') || !(distribution || paths.length)) return undefined;
  return { host: hostname(), distribution, paths };
}

export async function readKitFiles({ distribution, paths }: PutOptions, report: Reporter): Promise<Gathered[]> {
  const found = distribution && DISTRIBUTIONS[distribution].kitFiles();
  // It would take the place of a whole kit as the host's newest.
  if (found?.unseen?.length) {
    throw usage(
      `The control plane's settings name ${someOf(found.unseen)}, which cannot be found.`,
      "No kit is stored without them. Put them back. In a container, mount them at the same paths, as the chart's hostPaths does.",
    );
  }
  const named = paths.map((path) => ({ path }));
  if (found?.unplacedEncryption && !textsOf(await gather(named, report)).some(encryptionKeysIn)) {
    throw usage(found.unplacedEncryption, 'Add the path of that file on this host. Without it no Secret can be read.');
  }
  const entries = await gather([...(found?.wanted ?? []), ...named], report);
  // A kit that is no use must not become the newest one, least of all on a timer.
  if (distribution && !factsOf(entries).authorities.length) {
    throw usage(
      `The files of ${distribution} on this host hold no CA, so a kit of them could not bring a control plane back.`,
      'Run this as root, on a host whose certificates are in place. The earlier kits are still stored.',
    );
  }
  if (entries.some(({ content }) => content)) return entries;
  throw usage('There is no file to store.', 'Give --kubeadm, --k3s, --rke2, --k0s, or paths that hold files.');
}

/** Whether `kit` has these files for these recipients, and is still sound. */
async function isCurrent(store: Store, kit: Kit, entries: Gathered[], recipients: string[]): Promise<boolean> {
  if (kit.encryption.recipients.join() !== recipients.join()) return false;
  if (kit.stamp.sha256 !== stampOf(entries, kit.id).sha256) return false;
  try {
    await new KitFolder(store.archive).read(kit);
    return true;
  } catch (error) {
    if (!isDamage(error)) throw error;
    store.report.warn(`${error.message} The kit is stored again.`);
    return false;
  }
}

export async function putKit(store: Store, options: PutOptions) {
  const { archive, report } = store;
  const recipients = [...new Set(archive.codec.recipients)].sort();
  if (!recipients.length) {
    throw usage(
      'A kit holds private keys, so it is always encrypted, and no recipient is set.',
      'Give --recipient, or --stack for a stack that has recipients. `lifeboat keygen` makes one.',
    );
  }
  const entries = await readKitFiles(options, report);
  if (textsOf(entries).some(holdsAgeKey))
    report.warn('The kit holds an age identity. If that is the one that opens it, keep another copy elsewhere.');
  const asked = [options.distribution ?? [], options.paths.map((path) => resolve(path))].flat();
  const origin = { host: options.host, sources: [...new Set(asked)].sort() };
  const paths = entries.filter(({ content }) => content).map(({ name }) => `/${name}`);

  const folder = new KitFolder(archive);
  const previous = (await folder.list(report)).find((kit) => seriesOf(kit) === seriesOf(origin));
  if (previous && (await isCurrent(store, previous, entries, recipients)))
    return { stored: false, kit: previous, paths };

  // Whatever this host's clock says, the kit must sort after the one that it replaces.
  const time = Math.max(Date.now() + archive.clockLag(), previous ? Date.parse(previous.createdAt) + 1 : 0);
  const id = newId(time);
  const encrypted = await encryptBytes(await packEntries(entries), recipients);
  const kit: Kit = {
    formatVersion: ENCRYPTED_FORMAT,
    id,
    createdAt: isoTime(time),
    ...origin,
    object: { size: encrypted.length, sha256: sha256(encrypted) },
    encryption: { recipients },
    stamp: stampOf(entries, id),
    ...factsOf(entries),
  };
  await folder.add(kit, encrypted);
  return { stored: true, kit, paths };
}
