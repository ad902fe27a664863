import { KitFolder } from '../../archive/kit-folder.ts';
import { sha256 } from '../../core/bytes.ts';
import { timeOfId } from '../../model/ids.ts';
import { expiredKits } from '../../model/kit-choice.ts';
import type { Kit } from '../../model/kit-document.ts';
import type { Transfer } from './transfer.ts';

/** The archive goes first, since the document is what lists a kit. */
async function copyKit(transfer: Transfer, kit: Kit): Promise<boolean> {
  const document = await transfer.read(`kits/${kit.id}.json`);
  if (!document) return false;
  await transfer.write(`kits/${kit.id}.tar.age`, await new KitFolder(transfer.from.archive).read(kit));
  await transfer.write(`kits/${kit.id}.json`, document);
  return true;
}

async function readBack(transfer: Transfer, kit: Kit): Promise<void> {
  const path = `kits/${kit.id}.tar.age`;
  const stored = await transfer.read(path, transfer.to);
  if (!stored || sha256(stored) !== kit.object.sha256) throw transfer.differs(path);
}

/** `oldestKept` is the destination's oldest snapshot, if it is pruned. The kits that it would drop again are left out. */
export async function copyKits(transfer: Transfer, oldestKept: string | undefined) {
  const source = new KitFolder(transfer.from.archive);
  const destination = new KitFolder(transfer.to.archive);
  const ours: Kit[] = [];
  for (const id of await source.ids()) {
    const kit = await transfer.isolated(`kits/${id}`, () => source.document(id));
    if (kit) ours.push(kit);
  }
  const theirs = await destination.list(transfer.to.report);
  const isThere = (kit: Kit) => theirs.some(({ id }) => id === kit.id);
  const together = [...theirs, ...ours.filter((kit) => !isThere(kit))];
  const expired = expiredKits(together, oldestKept === undefined ? undefined : timeOfId(oldestKept));

  const counts = { copied: 0, present: 0, pruned: 0 };
  for (const kit of ours) {
    if (isThere(kit) && (await destination.hasArchive(kit))) {
      counts.present++;
      await transfer.checkPresent(`kits/${kit.id}.tar.age`, () => readBack(transfer, kit));
    } else if (expired.includes(kit)) counts.pruned++;
    else if (await transfer.isolated(`kits/${kit.id}`, () => copyKit(transfer, kit))) counts.copied++;
  }
  return counts;
}
