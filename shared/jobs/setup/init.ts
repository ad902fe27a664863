import { createTable } from '../../catalog/create-table.ts';
import { configureTable } from '../../catalog/table-settings.ts';
import type { SetupOutcome } from '../../core/aws/setup.ts';
import type { Store } from '../../store/store.ts';

export interface Prepared {
  name: string;
  created: boolean;
  /** What this run added to one that existed. */
  turnedOn?: string[];
  /** The settings that are off, or are not known to be on. */
  off?: string[];
}

function summary(name: string, created: boolean, outcome?: SetupOutcome): Prepared {
  const prepared: Prepared = { name, created };
  if (!created && outcome?.turnedOn.length) prepared.turnedOn = outcome.turnedOn;
  if (outcome?.off.length) prepared.off = outcome.off;
  return prepared;
}

/** Creates the bucket, and the table if one is named, or finishes what an earlier run began. */
export async function init(store: Store): Promise<Partial<Record<'folder' | 'bucket' | 'table', Prepared>>> {
  const { location } = store.archive;
  const made = await store.archive.setUp(store.report);
  const place = summary(location.name, made.created, made.outcome);
  if (!store.hasTable) return { [location.kind]: place };

  const { name } = store.table;
  const table = await createTable(name, store.signal);
  const outcome = await configureTable(name, table, store);
  return { bucket: place, table: summary(name, table.created, outcome) };
}
