// The server of `lifeboat ui`. It answers at once, and reads the past meanwhile.
import { basename } from 'node:path';
import { unwatched } from '../../core/async.ts';
import { LifeboatError, type Problem, toLifeboatError, withHint } from '../../core/errors.ts';
import { choosePoint } from '../../history/choose-point.ts';
import { noGoodBackup, type PointQuery, type Source } from '../../history/source.ts';
import { type LocalServer, type Reply, type Request, serveLocally } from '../../server/local-server.ts';
import type { Expected } from '../conditions/reading.ts';
import { namesPoint } from '../deleted/period.ts';
import { deletions } from './deletions.ts';
import { objects } from './objects.ts';
import { diff, version, versions } from './one-object.ts';
import { type OpenedPast, openPast, periodOf, type Reading } from './opened-past.ts';
import { overviewReader } from './overview.ts';
import pageFiles from './page-files.ts';
import { plan, undoCommand } from './plan.ts';
import { isRoute, type Query, readQuery } from './queries.ts';
import { Recorder } from './recorder.ts';
import type { Backups, Opening, Routes } from './routes.ts';
import { events, timeline } from './timeline.ts';
import { withValueFile } from './value-file.ts';

const API = '/api/';
const PAGE_POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export interface UiOptions {
  port?: number;
  expected: Expected;
}

export interface Ui extends Pick<LocalServer, 'url' | 'token'> {
  /** It rejects if the past cannot be opened. The overview is served even then. */
  opened: Promise<unknown>;
}

type Answerers = { [Name in keyof Routes]: (query: Query<Name>) => Promise<Routes[Name]['answer']> };

const answerWith = <Name extends keyof Routes>(answerers: Answerers, name: Name, { searchParams }: URL) =>
  answerers[name](readQuery(name, searchParams));

async function reply(answerers: Answerers, { method, url }: Request): Promise<Reply> {
  if (method !== 'GET')
    throw new LifeboatError('method-not-allowed', 'This server only reads.', 'To undo, run the command of a plan.');
  const name = url.pathname.startsWith(API) ? url.pathname.slice(API.length) : '';
  if (isRoute(name)) return { body: JSON.stringify(await answerWith(answerers, name, url)) };
  const file = pageFiles[url.pathname];
  if (!file) throw new LifeboatError('no-route', 'There is nothing at that path.', 'Open the URL that was printed.');
  return { ...file, headers: { 'content-security-policy': PAGE_POLICY } };
}

/** Begins to read the past. `state` says at any time how far that has come. */
function startOpening(given: Reading, log: Recorder, name: string) {
  const { viewer, request, paste } = given;
  const state: Omit<Opening, 'progress'> = {
    name,
    showsSecrets: request.showSecrets === true,
    phase: 'reading',
    period: null,
    warnings: [],
    error: null,
  };
  function warn(message: string): void {
    state.warnings.push(paste.text(message));
    viewer.report.warn(message);
  }
  const report = { ...viewer.report, warn };
  const source = async () => ({ ...(await viewer.source()), report });
  let allSteps: number | undefined;

  async function open(): Promise<OpenedPast> {
    try {
      const past = await openPast({ ...given, viewer: { ...viewer, report, source } }, log, (steps) => {
        allSteps = steps;
      });
      Object.assign(state, { phase: 'open', period: periodOf(past) });
      return past;
    } catch (cause) {
      const error = toLifeboatError(cause);
      Object.assign(state, { phase: 'failed', error: pasted(given, error.problem) });
      if (!viewer.signal.aborted) viewer.report.warn(`The past cannot be opened. ${withHint(error)}`);
      throw error;
    }
  }
  const progress = () => ({ records: log.count, share: allSteps ? Math.min(1, log.steps / allSteps) : null });
  return { opened: unwatched(open()), state: (): Opening => ({ ...state, progress: progress() }) };
}

const pasted = ({ paste }: Reading, { code, message, hint }: Problem) => ({
  code,
  message: paste.text(message),
  hint: paste.text(hint),
});

/** A mistyped cluster or point leaves nothing to show. Without a backup, failed runs still say why there is none. */
async function requireSomethingToShow(source: Source, request: PointQuery, backups: Backups): Promise<void> {
  if (!backups.snapshots.length && !backups.failures.length) throw noGoodBackup(source);
  // The reading says what there is to say of the point.
  const report = { ...source.report, info() {}, warn() {} };
  if (namesPoint(request)) await choosePoint({ ...source, report }, request);
}

/** Serves for as long as `use` runs. A store that cannot be read fails before anything listens. */
export async function withUi<T>(given: Reading, options: UiOptions, use: (ui: Ui) => Promise<T>): Promise<T> {
  const { editor, request, paste } = given;
  const source = request.file ? undefined : await given.viewer.source();
  const overview = source && overviewReader(source, options.expected, paste);
  if (source && overview) await requireSomethingToShow(source, request, await overview());

  return withValueFile(async (file) => {
    const closing = new AbortController();
    const viewer = { ...given.viewer, signal: AbortSignal.any([given.viewer.signal, closing.signal]) };
    const log = new Recorder(file, editor, viewer.signal);
    const { opened, state } = startOpening({ ...given, viewer }, log, source?.name ?? basename(request.file ?? ''));
    const answerers: Answerers = {
      state: async () => state(),
      overview: async () => ({ backups: (await overview?.()) ?? null }),
      timeline: async (query) => timeline(await opened, query),
      events: async (query) => events(await opened, query),
      deletions: async (query) => deletions(await opened, query),
      objects: async (query) => objects(await opened, query),
      versions: async (query) => versions(await opened, query),
      version: async (query) => version(await opened, query),
      diff: async (query) => diff(await opened, query),
      command: async (query) => undoCommand(await opened, query),
      plan: async (query) => plan(await opened, query),
    };
    let server: LocalServer | undefined;
    try {
      server = await serveLocally({
        port: options.port,
        report: viewer.report,
        isPublic: (path) => !path.startsWith(API),
        answer: (asked) => reply(answerers, asked),
        describe: (failure) => ({ error: pasted(given, failure) }),
      });
      return await use({ url: server.url, token: server.token, opened });
    } finally {
      server?.close();
      // The reading must end before its file is closed.
      closing.abort(new LifeboatError('interrupted', 'The server has closed.', 'Run the command again.'));
      await opened.catch(() => {});
    }
  });
}
