// The run book of a store that has a table.
import { lockHolder, tryLock } from '../catalog/locks.ts';
import { expiresIn, type Row, type Table } from '../catalog/table.ts';
import { parseDocument } from '../model/document.ts';
import { RUN_LIFETIME, type Run, runSchema, settled } from '../model/run.ts';
import type { RunBook } from './run-book.ts';

const toRun = (row: Row) => parseDocument(runSchema, row.run, `The table's row for run ${row.sk}`);

async function putRun(table: Table, run: Run): Promise<void> {
  await table.put('runs', run.id, { run, ttl: expiresIn(RUN_LIFETIME) });
}

export function runBookIn(table: Table): RunBook {
  const read = (id: string) => table.get('runs', id).then((row) => row && toRun(row));
  const settle = (run: Run) => settled(run, { lockHolder: book.lockHolder, read });
  const book: RunBook = {
    tryLock: (job, holder) => tryLock(table, job, holder),
    lockHolder: (job) => lockHolder(table, job),
    recordStart: (run) => putRun(table, run),
    recordEnd: (run) => putRun(table, run),
    get: (id) => read(id).then((run) => run && settle(run)),
    async *newestFirst(before, expected) {
      for await (const row of table.newestFirst('runs', before, expected)) yield settle(toRun(row));
    },
    async *since(id) {
      for await (const run of book.newestFirst()) {
        if (run.id <= id) return;
        yield run;
      }
    },
    readNote: (name) => table.get('state', name),
    async writeNote(name, note, lifetime) {
      await table.put('state', name, lifetime ? { ...note, ttl: expiresIn(lifetime) } : note);
    },
    // DynamoDB does it, by each row's `ttl`.
    expire: async () => 0,
  };
  return book;
}
