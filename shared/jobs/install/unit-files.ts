// The agent's unit, and the drop-in that lets it write to a folder outside its own.
import { accessSync, constants, existsSync, readFileSync, statSync } from 'node:fs';
import { COMMENT } from '../../config/environment-file.ts';
import { errno, LifeboatError, usage } from '../../core/errors.ts';
import { isWithin, nearestFolder, realPathOf } from '../../core/files.ts';
import { mountPoints, unescapePath } from '../../core/mounts.ts';
import { printable, shellWord } from '../../core/text.ts';
import { type FileChange, planText, textIfExists } from './file-changes.ts';
import { hostPath, places, UNIT_NAME } from './places.ts';
import UNIT from './unit-text.ts';

const READABLE = 0o644;
const DROP_IN_HEADING = '# `lifeboat install` writes this file. Put settings of your own in another.';

const linesOf = (text: string) =>
  text
    .replace(COMMENT, '')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

export async function planUnit(force: boolean): Promise<FileChange> {
  const { unit } = places();
  const ours = linesOf(UNIT);
  const added = linesOf((await textIfExists(unit)) ?? '').filter((line) => !ours.includes(line));
  // Only the names, since a value may be a secret.
  const names = [...new Set(added.map((line) => line.match(/^\w+=/)?.[0] ?? 'other lines'))].join(', ');
  if (added.length && !force) {
    throw new LifeboatError(
      'exists',
      `${unit} has settings that the new unit would drop: ${names}`,
      `Move them to a drop-in with \`systemctl edit ${UNIT_NAME}\`, or give the agent's flags to this command. Then add --force.`,
    );
  }
  return planText(unit, UNIT, READABLE, added.length ? [`drops your own ${names}`] : []);
}

function pointsInFstab(): string[] {
  const fstab = hostPath('/etc/fstab');
  const rows = existsSync(fstab) ? linesOf(readFileSync(fstab, 'utf8')) : [];
  const points = rows.map((row) => row.split(/\s+/)[1] ?? '').filter((point) => point.startsWith('/'));
  return points.map((point) => realPathOf(unescapePath(point)));
}

/** A pipe is read only once, and the unit has a /tmp and a /var/tmp of its own. */
export function refuseTemporary(what: string, path: string): void {
  const hint = 'Give a place that lasts.';
  if (path === '-' || statSync(path, { throwIfNoEntry: false })?.isFIFO())
    throw usage(`${what} is a pipe, which the agent cannot read again.`, hint);
  const temporary = ['/tmp', '/var/tmp'].map(hostPath).find((each) => isWithin(realPathOf(path), each));
  if (temporary) throw usage(`${what} lies in ${temporary}, which the agent cannot see.`, hint);
}

export async function requireUsableFolder(folder: string): Promise<void> {
  if (printable(folder) !== folder) throw usage(`A unit cannot name the folder ${folder}.`, 'Give a plainer name.');
  const mounted = await mountPoints();
  const absent = pointsInFstab().find(
    (point) => point !== '/' && isWithin(realPathOf(folder), point) && !mounted.includes(point),
  );
  if (absent) {
    throw new LifeboatError(
      'folder-missing',
      `${absent} is in /etc/fstab and is not mounted, so the backups would go to the disk under it.`,
      `Run \`mount ${shellWord(absent)}\`.`,
    );
  }
  const existing = await nearestFolder(folder);
  try {
    accessSync(`${existing}/`, constants.W_OK);
  } catch (cause) {
    const message = `The folder ${folder} cannot be written, because of ${existing} (${errno(cause)}).`;
    throw new LifeboatError('file-failed', message, 'Give a folder on a disk that is mounted for writing.', { cause });
  }
  refuseTemporary(`The folder ${folder}`, folder);
}

function settingsFor(folder: string): string[] {
  const quoted = `"${folder.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
  const isOthers = existsSync(folder) && statSync(folder).uid !== process.getuid?.();
  return [
    '[Unit]',
    `RequiresMountsFor=${quoted}`,
    '[Service]',
    `ReadWritePaths=${quoted}`,
    // Without this, root may not write in another user's folder.
    ...(isOthers ? ['CapabilityBoundingSet=CAP_DAC_OVERRIDE'] : []),
  ];
}

/** One that an earlier run wrote is emptied, or the agent would wait for a disk that it no longer uses. */
export async function planFolderDropIn(folder: string | undefined): Promise<FileChange[]> {
  const { folderDropIn, state } = places();
  const real = folder && realPathOf(folder);
  const lines = real && !isWithin(real, realPathOf(state)) ? settingsFor(real) : [];
  if (!lines.length && !existsSync(folderDropIn)) return [];
  const details = lines.filter((line) => !line.startsWith('['));
  return [await planText(folderDropIn, `${[DROP_IN_HEADING, ...lines].join('\n')}\n`, READABLE, details)];
}
