// Parts of the store go missing. The bucket and the table never lose the same fact, since nothing could survive that.
import assert from 'node:assert/strict';
import type { Dice } from '../dice.ts';
import { ownSnapshots } from '../model/story.ts';
import { succeeded } from '../product.ts';
import { ask, askAround, askCli } from '../questions.ts';
import { backUp, runJournal, type Season, writeOnce } from '../season.ts';
import { idOf, manifestKey, marksFolder } from '../shelves.ts';
import { pinSnapshot } from './chores.ts';
import { wipe } from './rebuilds.ts';

/** A prune is also what repairs the store. */
async function prune({ product, chronicle }: Season): Promise<void> {
  await product.fire('Prune');
  chronicle.notePrune();
  await chronicle.look();
}

async function lose({ shelves, chronicle }: Season, id: string, key: string): Promise<void> {
  chronicle.damaged.add(id);
  await shelves.lose(key);
  await chronicle.look();
}

/** A mirror gets the marks of another store's prune. The model then finds out whether a snapshot that must stay has gone. */
export async function mirrorDeletion(season: Season): Promise<void> {
  const { id } = await backUp(season);
  await writeOnce(season);
  await backUp(season);
  const seq = season.chronicle.marksOf(id).length + 1;
  const mark = { formatVersion: 1, seq, kind: 'deleting', at: new Date().toISOString(), by: 'another store' };
  await season.shelves.write(`${marksFolder(id)}${String(seq).padStart(6, '0')}.json`, JSON.stringify(mark));
  await prune(season);
}

export async function loseSnapshot(season: Season): Promise<void> {
  const { chronicle, product } = season;
  // The one before it then says all that the lost one said about resets.
  await backUp(season);
  await writeOnce(season);
  const { id } = await backUp(season);
  chronicle.story.snapshots = chronicle.story.snapshots.filter((snapshot) => snapshot.id !== id);
  await lose(season, id, chronicle.objectKey(id));

  const { refusal, text } = await product.cli(['verify', id]);
  assert(refusal === 'object-missing' || refusal === 'corrupt', `A snapshot without its object passed: ${text}`);
  await prune(season);
}

export async function loseManifest(season: Season, dice: Dice): Promise<void> {
  await writeOnce(season);
  const { id } = await backUp(season);
  await lose(season, id, manifestKey(id));
  await askAround(season, dice);
  await prune(season);
}

export async function wipeWithoutManifests(season: Season, dice: Dice): Promise<void> {
  await prune(season);
  for (const { id } of ownSnapshots(season.chronicle.story)) await lose(season, id, manifestKey(id));
  await wipe(season, dice);
  await prune(season);
}

export async function loseMark(season: Season, { pick }: Dice): Promise<void> {
  const { chronicle } = season;
  // After a prune, the table knows every mark.
  await prune(season);
  await pinSnapshot(season, await backUp(season));
  const protectedByOne = chronicle.story.snapshots.filter(({ id }) =>
    /^(pin|hold)$/.test(chronicle.marksOf(id).join()),
  );
  const { id } = pick(protectedByOne);
  await lose(season, id, `${marksFolder(id)}000001.json`);
  await prune(season);
}

export async function loseJournalFile(season: Season, { pick }: Dice): Promise<void> {
  const { chronicle, shelves } = season;
  await writeOnce(season);
  await runJournal(season);
  await chronicle.look();
  const files = chronicle.journal.files.filter(({ kind }) => kind !== 'gap');
  const rollUps = files.filter(({ rollUp }) => rollUp);
  const file = pick(pick([files, rollUps])) ?? pick(files);
  if (!file) return;
  await shelves.lose(file.key);
  await chronicle.look({ journalLost: true });
  if (file.rollUp) season.count(`roll-ups lost: ${file.rollUp}`);
  await ask(season, { revision: file.to });
  await ask(season, { time: file.time });
}

export async function rollTableBack(season: Season, dice: Dice): Promise<void> {
  const { chronicle, shelves, product } = season;
  await writeOnce(season);
  await backUp(season);
  const earlier = dice.pick([...season.earlierTables, []]);
  const onlyInTable = chronicle.rows.filter((row) => chronicle.damaged.has(idOf(row)));
  await shelves.replaceRows([...earlier.filter((row) => !chronicle.damaged.has(idOf(row))), ...onlyInTable]);
  await chronicle.look();

  await askAround(season, dice);
  if (dice.pick([true, false, false])) await askCli(season, {});
  if (dice.pick([true, false, false])) succeeded(await product.cli(['reindex']));
  await prune(season);
}
