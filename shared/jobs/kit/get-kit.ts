// `lifeboat kit get`: chooses a kit, opens it, and writes its files.
import { decryptBytes } from '../../age/age.ts';
import { damagedKit, KitFolder } from '../../archive/kit-folder.ts';
import { distributionFolders } from '../../config/distributions/table.ts';
import { hasCode, LifeboatError, usage } from '../../core/errors.ts';
import { groupBy } from '../../core/order.ts';
import { ID_PATTERN } from '../../model/ids.ts';
import { type Kit, seriesOf } from '../../model/kit-document.ts';
import type { Store } from '../../store/store.ts';
import { unpackEntries } from './kit-tar.ts';
import { type PlaceOptions, placeFiles } from './place-files.ts';

export interface GetOptions extends PlaceOptions {
  id?: string;
  host?: string;
  output: string;
}

const notFound = (message: string) =>
  new LifeboatError('not-found', message, '`lifeboat kit list` shows the ids and hosts. Give one, or check --cluster.');

async function namedKit({ archive }: Store, id: string, host: string | undefined): Promise<Kit> {
  const kit = ID_PATTERN.test(id) ? await new KitFolder(archive).document(id) : undefined;
  if (!kit) throw notFound(`There is no kit ${id}.`);
  if (host && kit.host !== host)
    throw usage(`The kit ${id} is from ${kit.host}, not ${host}.`, 'Give only one of the two.');
  return kit;
}

/** A host that was set up anew goes on storing kits, which are no use for the backups from before. */
function checkOtherKeys({ report }: Store, newest: Kit, series: Kit[], isAskedFor: boolean): void {
  const keysOf = (kit: Kit) => [...kit.authorities.map((each) => each.publicKeySha256), ...kit.encryptionKeys];
  const other = series.find((kit) => keysOf(kit).some((key) => !keysOf(newest).includes(key)));
  if (!other) return;
  const doubt = `The earlier kit ${other.id} has a CA or an encryption key that the newest, ${newest.id}, lacks.`;
  const hint = '`lifeboat plan` names the kit that fits a backup.';
  if (!isAskedFor) throw usage(doubt, `Give an id, or "latest". ${hint}`);
  report.warn(`${doubt} ${hint}`);
}

/** Each host has certificates of its own, so no host's kit is taken for another's unasked. */
async function newestKit(store: Store, { id, host }: GetOptions): Promise<Kit> {
  const all = await new KitFolder(store.archive).list(store.report);
  const kits = all.filter((kit) => !host || kit.host === host);
  const [newest] = kits;
  if (!newest) throw notFound(`There is no kit of ${store.root}${host ? ` from ${host}` : ''}.`);
  const heads = groupBy(kits, seriesOf).flatMap((series) => series.slice(0, 1));
  if (heads.length > 1) {
    const choices = heads.map((kit) => `${kit.id} (${kit.host}: ${kit.sources.join(' ')})`);
    const hint = heads.every((kit) => kit.host === newest.host)
      ? 'They hold different files of one host. Get each one that you need by its id.'
      : 'Give the id that `lifeboat plan` names for this host, or --host.';
    throw usage(`Several kits could be meant: ${choices.join(', ')}.`, hint);
  }
  checkOtherKeys(store, newest, kits, id === 'latest');
  return newest;
}

async function openKit({ archive }: Store, kit: Kit): Promise<Buffer> {
  await archive.codec.requireIdentity(`The kit ${kit.id}`, kit.encryption.recipients);
  const stored = await new KitFolder(archive).read(kit);
  const plain = await decryptBytes(stored, await archive.codec.identities()).catch((error) => {
    throw hasCode(error, 'corrupt') ? damagedKit(`The kit ${kit.id} cannot be opened. ${error.message}`, error) : error;
  });
  if (!plain) throw damagedKit(`The kit ${kit.id} is not encrypted to the recipients that its document names.`);
  return plain;
}

export async function getKit(store: Store, options: GetOptions) {
  const { id, host, output } = options;
  const kit = id && id !== 'latest' ? await namedKit(store, id, host) : await newestKit(store, options);
  const entries = await unpackEntries(await openKit(store, kit), kit.id);
  const allow = [...distributionFolders(), ...(options.allow ?? [])];
  const files = await placeFiles(output, entries, { ...options, allow });
  return { written: !options.check, kit, files };
}
