import type { Codec } from '../../archive/codec/codec.ts';
import type { JournalFolder } from '../../archive/journal-folder.ts';

/** What the steps of one roll-up run share. */
export interface Rolling {
  journal: JournalFolder;
  codec: Codec;
  /** Gives undefined for an object that is damaged, which is noted, or that a prune has just removed. */
  ifSound<T>(reading: Promise<T>): Promise<T | undefined>;
}
