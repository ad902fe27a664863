// `lifeboat plan` for a distribution that restores by itself: one point, a bumped snapshot, and that distribution's steps.
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SNAPSHOT_FILE, type Step } from '../../config/distributions/distribution.ts';
import type { DistributionName } from '../../config/distributions/names.ts';
import { DISTRIBUTIONS } from '../../config/distributions/table.ts';
import { LifeboatError } from '../../core/errors.ts';
import { publishFile } from '../../core/files.ts';
import { printable, shellWord } from '../../core/text.ts';
import { asideSuffix } from '../../datadir/contents.ts';
import { bundledSnapshot } from '../../datadir/member-script.ts';
import type { Point, PointRequest } from '../../history/choose-point.ts';
import { pointToRestore } from '../../history/restore-point.ts';
import type { Source } from '../../history/source.ts';
import { encryptionKeys } from '../../kubernetes/values.ts';
import { isEncrypted, type SnapshotFile, withPointFile } from '../../points/point.ts';
import { withDatabase } from '../../snapshot/database-file.ts';
import type { Store } from '../../store/store.ts';
import { kitsForPlan } from '../kit/kits-for-plan.ts';
import { adviceFor } from './advice.ts';
import { writeBump } from './bump.ts';
import { codecForCopies, identityForCopies, makePrivateFolder, packSnapshot, requireEmptyFolder } from './bundle.ts';

export interface DistributionPlanOptions {
  distribution: DistributionName;
  /** False declines the bump. */
  bump?: boolean;
  /** A folder for the snapshot and the steps. */
  bundle?: string;
  /** The path of the identity, for the commands that are printed. */
  identity?: string;
  kitStore?: Store;
  /** Adds this run's store to one of our own commands. */
  withStore(command: string): string;
}

const pointWords = ({ base, revision }: Point) =>
  String(revision) === base.revision ? base.id : `${base.id} --revision ${revision}`;

function identityWords(point: Point, { identity = 'KEY' }: DistributionPlanOptions): string {
  return isEncrypted(point) ? ` --identity ${shellWord(identity)}` : '';
}

function fetchStep(point: Point, options: DistributionPlanOptions): Step {
  const flags = `${point.compact ? ' --compact' : ''}${options.bump === false ? '' : ' --kubernetes'}`;
  const command = `lifeboat fetch ${pointWords(point)}${flags} -o ${SNAPSHOT_FILE}${identityWords(point, options)}`;
  return {
    says: ['On the first server, in a new directory. Stay there for its later steps.'],
    commands: [options.withStore(command)],
  };
}

/** Writes the snapshot into the bundle, and returns the step that opens and checks it. */
async function bundleSnapshot(
  source: Source,
  point: Point,
  snapshot: SnapshotFile & { path: string },
  dir: string,
  options: DistributionPlanOptions,
) {
  const { path, ...stored } = snapshot;
  const file = options.bump === false ? { ...stored, bumpRevision: null } : await writeBump(source, path);
  const codec = await codecForCopies(source.codec, point);
  const step: Step = {
    says: [`Copy ${dir} to the first server, and keep it private. Run that server's steps in it.`],
    commands: [`echo '${file.sha256}  ${SNAPSHOT_FILE}' | sha256sum -c`],
  };
  await makePrivateFolder(dir);
  if (!codec.encrypts) {
    await publishFile(join(dir, SNAPSHOT_FILE), false, (draft) =>
      writeFile(draft, createReadStream(path), { mode: 0o600 }),
    );
    return { step, file };
  }
  await packSnapshot({ path, codec }, dir);
  const paths = (await identityForCopies(codec, options.identity)).split(',');
  const identities = paths.map((each) => `-i ${shellWord(each)}`).join(' ');
  step.says.push(
    `It needs age, zstd and the identity of ${codec.recipients.join(' or ')}. Plan with --no-encryption to need none.`,
  );
  step.commands.unshift(`(umask 077; age -d ${identities} ${bundledSnapshot(true)} | zstd -d > ${SNAPSHOT_FILE})`);
  return { step, file };
}

/** Before the others give up their data, and while k0s's one member can still be reached. */
function confirmStep(point: Point, options: DistributionPlanOptions): Step {
  const command = `lifeboat verify --live --wait ${pointWords(point)} --${options.distribution}`;
  return {
    says: ['On the first server, if it reaches the store, confirm the data:'],
    commands: [options.withStore(command + identityWords(point, options))],
  };
}

/** A shell can take each step as it stands. */
export function describeSteps(steps: Step[]): string {
  const described = steps.map(({ says, commands }, index) => {
    const comments = says.map((line, row) => `# ${row ? '  ' : `${index + 1}.`} ${printable(line)}`);
    return [...comments, commands.join(' &&\n  ')].join('\n');
  });
  return described.join('\n\n');
}

export async function distributionPlan(source: Source, request: PointRequest, options: DistributionPlanOptions) {
  const { distribution, bundle, kitStore } = options;
  const own = DISTRIBUTIONS[distribution].ownRestore?.(asideSuffix());
  if (!own) throw new LifeboatError('internal', `${distribution} has no restore of its own.`, 'Report this.');
  if (bundle) await requireEmptyFolder(bundle);
  const { point, notes } = await pointToRestore(source, request);

  return withPointFile(source, point, async (path, stored) => {
    const found = await withDatabase(path, source.signal, async (bolt) => {
      const keys = await encryptionKeys(bolt);
      const kitAdvice = kitStore && (await kitsForPlan(kitStore, bolt, point, keys));
      const warnings = [...(await adviceFor(bolt, options)), ...notes, ...(kitAdvice?.warnings ?? [])];
      return { encryptionKeys: keys, kits: kitAdvice?.kits ?? null, warnings };
    });
    for (const warning of found.warnings) source.report.warn(warning);

    const bundled = bundle ? await bundleSnapshot(source, point, { path, ...stored }, bundle, options) : undefined;
    const supply = bundled?.step ?? fetchStep(point, options);
    const steps = [supply, own.stop, own.restore, confirmStep(point, options), ...own.rejoin];
    if (bundle) {
      const title = `# This restores ${distribution} to revision ${point.revision}, from snapshot ${point.base.id}.`;
      await writeFile(join(bundle, 'README.txt'), `${title}\n\n${describeSteps(steps)}\n`);
    }
    return {
      distribution,
      snapshotId: point.base.id,
      createdAt: point.base.createdAt,
      snapshotRevision: point.base.revision,
      revision: String(point.revision),
      bundleDir: bundle ?? null,
      file: bundled?.file ?? null,
      ...found,
      steps,
    };
  });
}
