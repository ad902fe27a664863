// A question about "now" is answered from the store, which ends at the last backup or journal run.
import { isoTime } from '../../core/units.ts';
import type { History } from '../../history/history.ts';
import { NOW } from '../../history/locate.ts';
import type { ViewRequest } from '../../points/view.ts';

export const MAY_BE_TOO_NEW = 'What changed since the last backup or journal run is not stored: run `lifeboat backup`.';

/** False for a request that names a fixed point, a file or a timeline. */
export const mayReachNow = ({ id = 'latest', file, revision, timeline }: ViewRequest) =>
  id === 'latest' && file === undefined && revision === undefined && timeline === undefined;

/** Says where the store ends, unless `time` lies before that. */
export function storedEndNote(history: History, time = NOW): string | undefined {
  const end = history.end();
  if (!end || end.base.imported || time <= end.asOf) return undefined;
  return `Changes after revision ${end.revision} (${isoTime(end.asOf)}) are not stored; run \`lifeboat backup\` to see them.`;
}
