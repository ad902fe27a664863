// A folder with all that a host needs for a restore, when it has no network or no credentials.
import { createReadStream } from 'node:fs';
import { chmod, copyFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Codec } from '../../archive/codec/codec.ts';
import { LifeboatError } from '../../core/errors.ts';
import { makeFolders, publishFile, statIfExists } from '../../core/files.ts';
import { BUNDLED_EXECUTABLE, bundledSnapshot } from '../../datadir/member-script.ts';
import type { Point } from '../../history/choose-point.ts';
import { isEncrypted } from '../../points/point.ts';
import { PLAN_FILE, type SavedPlan, writePlan } from './plan-file.ts';

export async function requireEmptyFolder(dir: string): Promise<void> {
  const present = await statIfExists(dir, { follow: true });
  if (!present || (present.isDirectory() && !(await readdir(dir)).length)) return;
  const message = `${dir} is not ${present.isDirectory() ? 'empty' : 'a folder'}.`;
  throw new LifeboatError('exists', message, 'Name a new folder: files from two plans must never be mixed.');
}

export const makePrivateFolder = (dir: string) => makeFolders(dir, 0o700);

/**
 * What was encrypted in the store stays so in a copy, unless the user says otherwise. The recipients are the user's,
 * or those of the user's identities: a writer could have added its own to the ones that the store names.
 */
export async function codecForCopies(codec: Codec, point: Point): Promise<Codec> {
  if (!isEncrypted(point) || codec.noEncryption) return codec.writingTo([]);
  if (codec.encrypts) return codec;
  const own = (await codec.identities()).map(({ recipient }) => recipient);
  return codec.writingTo([...new Set(own)].sort());
}

/** A verified snapshot file, and how to pack it. */
export interface Cargo {
  path: string;
  codec: Codec;
}

/** Packs a snapshot file into `dir`, and returns its path there. */
export async function packSnapshot({ path: snapshot, codec }: Cargo, dir: string): Promise<string> {
  const path = join(dir, bundledSnapshot(codec.encrypts));
  const { encode } = await codec.newSnapshot();
  await publishFile(path, false, (draft) => writeFile(draft, encode(createReadStream(snapshot)), { mode: 0o600 }));
  return path;
}

/** The identity that a printed command names. The planner's own is of no use for a copy that is for other recipients. */
export const identityForCopies = async (codec: Codec, own: string | undefined) =>
  own && (await codec.canOpen(codec.recipients)) ? own : 'KEY';

function instructions(plan: SavedPlan): string {
  const program = `./${BUNDLED_EXECUTABLE}`;
  const identity = plan.recipients ? ' --identity KEY' : '';
  const secrecy = plan.recipients
    ? `${bundledSnapshot(true)} is encrypted. KEY below is a file with the identity of ${plan.recipients.join(' or ')}.`
    : `${bundledSnapshot(false)} holds every secret of the cluster. Keep it private.`;
  return `This restores etcd to revision ${plan.revision}, from snapshot ${plan.snapshot.id}.
${secrecy}

In this folder on each host, with NAME one of ${plan.members.map(({ name }) => name).join(', ')}:
  ${program} restore --plan ${PLAN_FILE} --name NAME${identity} --check
Stop etcd on every member. Then, on each:
  ${program} restore --plan ${PLAN_FILE} --name NAME${identity} --force
Start every member, and confirm:
  ${program} verify --live --wait --plan ${PLAN_FILE} --endpoints …
`;
}

export function copyExecutable(executable: string, dir: string): Promise<void> {
  return publishFile(join(dir, BUNDLED_EXECUTABLE), true, async (draft) => {
    await copyFile(executable, draft);
    await chmod(draft, 0o755);
  });
}

/** The plan is written last, so a bundle that has one is whole. */
export async function writeBundle(dir: string, plan: SavedPlan, snapshot: Cargo, executable: string) {
  await makePrivateFolder(dir);
  await packSnapshot(snapshot, dir);
  await copyExecutable(executable, dir);
  await writeFile(join(dir, 'README.txt'), instructions(plan));
  await writePlan(join(dir, PLAN_FILE), plan);
}
