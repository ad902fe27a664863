// `lifeboat install`: plans the agent's files, writes them, starts the agent, and checks its first work.
import { existsSync, realpathSync } from 'node:fs';
import { KitFolder } from '../../archive/kit-folder.ts';
import type { Settings } from '../../config/settings.ts';
import type { SettingValues } from '../../config/variables.ts';
import { sleep } from '../../core/async.ts';
import { hasCode, LifeboatError } from '../../core/errors.ts';
import { MINUTE } from '../../core/units.ts';
import { hasKeys } from '../../history/required-keys.ts';
import { openResets } from '../../history/resets.ts';
import { storeSource } from '../../history/store-source.ts';
import type { Store } from '../../store/store.ts';
import { agentOptions } from '../agent/agent-options.ts';
import { type FirstWork, isRequested, readFirstWork, requestFirstWork } from '../agent/first-work.ts';
import { kitState } from '../kit/kit-state.ts';
import { hostKit } from '../kit/put-kit.ts';
import { listKits } from '../kit/stored-kits.ts';
import { checkStoredSnapshot } from '../maintain/stored-bytes.ts';
import { readBack } from '../maintain/verify.ts';
import { planSettings, refuseDroppedRecipients, refuseTemporaryFiles } from './agent-settings.ts';
import { planVariables } from './agent-variables.ts';
import { applyChange, type FileChange, planCopy } from './file-changes.ts';
import { places, UNIT_NAME } from './places.ts';
import { checkEtcd, checkKit, checkOwnStore, refuseShorterRetention } from './preflight.ts';
import type { Variables } from './saved-variables.ts';
import { agentLog, agentProcess, systemctl } from './systemd.ts';
import { planFolderDropIn, planUnit, requireUsableFolder } from './unit-files.ts';

const POLL_MS = 500;
/** How long a started agent may take to see the request. Its backup then takes as long as it needs. */
const TIME_TO_START = 5 * MINUTE;
const CHECK_DROP_INS = `Check with \`systemctl cat ${UNIT_NAME}\` that no drop-in gives it another program or other settings.`;
const EXECUTABLE = 0o755;
const AWS_USERS = ['bucket', 'secret', 'identitySecret', 'discoveryTags', 'discoveryAsg'] as const;

export interface InstallOptions {
  /** What the agent's file is to hold. */
  values: SettingValues;
  /** The same, with what the host's files add, as the agent will see them. */
  settings: Settings;
  shell: Variables;
  /** The single executable. It may have to be built first. */
  executable(): Promise<string>;
  force: boolean;
}

export interface InstallPlan {
  files: FileChange[];
  storesKit: boolean;
  keysElsewhere: boolean;
  /** How this etcd differs from the store's newest backup. The agent's first backup then records a reset. */
  difference?: string;
}

async function planExecutable(source: () => Promise<string>): Promise<FileChange[]> {
  const { executable } = places();
  // As after `npm install -g`.
  const script = process.argv[1];
  if (script && [script, executable].every(existsSync) && realpathSync(script) === realpathSync(executable)) return [];
  return [await planCopy(executable, await source(), EXECUTABLE)];
}

/** It changes nothing, and throws if the agent could not work. */
export async function planInstall(store: Store, options: InstallOptions): Promise<InstallPlan> {
  const { values, settings, shell, force } = options;
  const usesAws = AWS_USERS.some((name) => settings.text(name) && !(name === 'bucket' && store.folder));
  await agentOptions(store.context, settings);
  if (store.folder) await requireUsableFolder(store.folder);
  refuseTemporaryFiles(values);
  if (!force) refuseDroppedRecipients(store.archive.codec.recipients);
  const settingsFile = await planSettings(values);
  const files = [
    ...(await planExecutable(options.executable)),
    settingsFile,
    ...(usesAws ? await planVariables(shell, force) : []),
    await planUnit(force),
    ...(await planFolderDropIn(store.folder)),
  ];

  const isKubernetes = await checkEtcd(settings, store.signal);
  const difference = await checkOwnStore(store, settings);
  await checkKit(store, settings, isKubernetes);
  if (settingsFile.change === 'create' && !force) await refuseShorterRetention(store, settings);
  return {
    files,
    storesKit: hostKit(settings) !== undefined,
    keysElsewhere: settings.isOn('keysElsewhere'),
    difference,
  };
}

async function agentStopped({ signal, report }: Store, startedAt: number): Promise<LifeboatError> {
  const log = await agentLog(signal, startedAt);
  for (const line of log) report.info(`agent: ${line}`);
  const reason = log.findLast((line) => line.startsWith('error: '))?.slice('error: '.length) ?? log.at(-1);
  return new LifeboatError(
    'tool-failed',
    `The agent is installed, but it stopped before its first backup. ${reason ?? 'Its log is empty.'}`,
    `Mend that, and run this command again. \`journalctl -u ${UNIT_NAME}\` has its log. systemd keeps trying to start it.`,
    { details: { log } },
  );
}

async function startAgent(store: Store): Promise<FirstWork> {
  const { signal, report } = store;
  await systemctl(signal, 'daemon-reload');
  await systemctl(signal, 'enable', UNIT_NAME);
  await requestFirstWork(places().state);
  const startedAt = Date.now();
  await systemctl(signal, 'restart', UNIT_NAME).catch(async (error) => {
    throw hasCode(error, 'tool-failed') && (await agentLog(signal, startedAt)).length
      ? await agentStopped(store, startedAt)
      : error;
  });
  report.info('The agent has been started. Waiting for its first backup.');

  // systemd starts a failed agent again, so one that fails shows as another process, or as none.
  const started = await agentProcess(signal);
  for (;;) {
    const isRunning = started !== undefined && (await agentProcess(signal)) === started;
    if (!isRunning) throw await agentStopped(store, startedAt);
    const work = await readFirstWork(places().state);
    if (work) return work;
    if (Date.now() - startedAt > TIME_TO_START && (await isRequested(places().state)))
      throw new LifeboatError(
        'deadline',
        'The unit runs, but the agent has not begun its first backup.',
        CHECK_DROP_INS,
      );
    await sleep(POLL_MS, signal);
  }
}

/** From this process, so it also proves that the agent wrote to the store that was meant. */
async function checkFirstWork(store: Store, { snapshotId, kitId, problem }: FirstWork, plan: InstallPlan) {
  if (problem || !snapshotId) {
    const { code = 'internal', message = '', hint = '' } = problem ?? {};
    throw LifeboatError.from({
      code,
      message: `The agent runs, but could not store its ${snapshotId ? 'kit' : 'first backup'}. ${message}`,
      hint: `${hint} Then run this command again. \`journalctl -u ${UNIT_NAME}\` has its log.`,
    });
  }
  const source = storeSource(store);
  const { manifest } = await store.entry(snapshotId);
  if (await hasKeys(source, [manifest])) await readBack(source, manifest);
  else await checkStoredSnapshot(source, manifest);

  const kits = new KitFolder(store.archive);
  const kit = kitId ? await kits.document(kitId) : undefined;
  if (kit) await kits.read(kit);
  if (plan.storesKit && !kit)
    throw new LifeboatError('check-failed', 'The agent has stored a backup, but no kit.', CHECK_DROP_INS);
  const gap = (await kitState(manifest, () => listKits(store), plan))?.problem;
  if (gap) {
    const hint = 'Add the file that has it with --kit-paths. If you keep it in another way, add --keys-elsewhere.';
    throw new LifeboatError('no-kit', `The agent runs, and has stored a backup. ${gap.message}`, hint);
  }
  return { snapshotId, revision: manifest.revision, kitId: kit?.id ?? null };
}

export async function applyInstall(store: Store, plan: InstallPlan) {
  await store.createIfFolder();
  for (const file of plan.files) {
    const previous = await applyChange(file);
    if (previous) store.report.info(`The old ${file.path} is kept as ${previous}.`);
  }
  const stored = await checkFirstWork(store, await startAgent(store), plan);
  return { ...stored, hasOpenReset: (await openResets(store)).length > 0 };
}
