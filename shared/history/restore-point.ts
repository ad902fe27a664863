// The point that `restore`, `plan` and `fetch` take. With none given, that is the newest stored state.
import { LifeboatError } from '../core/errors.ts';
import type { Listed } from '../model/manifest.ts';
import { mayUse } from '../model/uses.ts';
import { choosePoint, journalHoldsMore, type Point, type PointRequest } from './choose-point.ts';
import { NOW } from './locate.ts';
import type { Source } from './source.ts';

/** Whether a snapshot shows the cluster at a later state than the point. */
export const isBeyond = ({ timeline, revision, createdAt }: Listed, point: Point) =>
  timeline === point.base.timeline ? BigInt(revision) > point.revision : Date.parse(createdAt) > (point.asOf ?? 0);

/** A salvage holds later writes, but was taken without quorum. Only a person can weigh that. */
async function refuseOlderThanSalvage(source: Source, point: Point): Promise<void> {
  const { base, revision } = point;
  for await (const snapshot of source.list()) {
    if (snapshot.id <= base.id && !base.imported) return;
    if (snapshot.grade !== 'salvage' || !mayUse(snapshot, 'copy') || !isBeyond(snapshot, point)) continue;
    throw new LifeboatError(
      'ambiguous-revision',
      `Snapshot ${snapshot.id} was salvaged without quorum at revision ${snapshot.revision}. The newest state that was stored with quorum is revision ${revision}.`,
      `For the later writes, name ${snapshot.id}. For the proved state, give ${base.id} --revision ${revision}.`,
      { details: { salvage: snapshot.id, before: String(revision) } },
    );
  }
}

async function isNewest(source: Source, base: Listed): Promise<boolean> {
  for await (const snapshot of source.list()) {
    if (snapshot.id === base.id || mayUse(snapshot, 'history')) return snapshot.id === base.id;
  }
  return true;
}

/** `notes` are for the user. */
export async function pointToRestore(source: Source, asked: PointRequest): Promise<{ point: Point; notes: string[] }> {
  const namesNothing = asked.id === undefined && asked.revision === undefined && asked.time === undefined;
  const request = namesNothing ? { ...asked, time: NOW } : asked;
  const point = await choosePoint(source, request);
  const { id = 'latest', time, timeline } = request;
  if (time === undefined || timeline) return { point, notes: await journalHoldsMore(source, request, point) };
  const meansNewest = time === NOW && id === 'latest';
  if (meansNewest) await refuseOlderThanSalvage(source, point);
  // A later backup has judged the journal after any other snapshot, and has held that snapshot if many keys went.
  const isUnjudged =
    meansNewest || (time === NOW && point.base.flags?.includes('held')) || (await isNewest(source, point.base));
  return { point: { ...point, refusesLoss: isUnjudged }, notes: [] };
}
