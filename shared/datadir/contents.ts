// Which entries of a directory are etcd's. A restore moves only those: k3s, for one, keeps its settings beside them.
import { SCRATCH_PREFIX } from '../core/files.ts';
import { idPrefix } from '../model/ids.ts';

/** In the name of the folder that takes the data which a restore displaces. */
const ASIDE = '.before-restore-';

export const asideSuffix = () => `${ASIDE}${idPrefix(Date.now())}`;

/** etcd refuses to start on a directory that has both of these. */
export const isMemberData = (name: string) => name === 'member' || name === 'proxy';

/** A log's files, those that etcd has made ahead, and those that it has kept from a repair. */
export const isLogData = (name: string) => /\.wal(\.broken)?$|^\d+\.tmp$/.test(name);

/** What the file system or an earlier restore has put there. */
export const isHousekeeping = (name: string) =>
  name === 'lost+found' || name.startsWith(SCRATCH_PREFIX) || name.includes(ASIDE);
