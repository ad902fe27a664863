// How fast `ui` and `serve` answer once a large past is open, and how much memory they take.
import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import pMap from 'p-map';
import { seeded } from '../local/data.ts';
import { Cluster } from '../local/etcd.ts';
import { apiServer } from '../local/kubernetes.ts';
import { Authority } from '../local/pki.ts';
import { Child, output, tempDir, waitFor } from '../local/processes.ts';
import { CLI } from '../local/stack.ts';
import { connectToUi, type UiClient } from '../local/ui.ts';
import { program } from '../scripts/programs.mjs';
import { HOUR, isoTime, SECOND } from '../shared/core/units.ts';
import { decodeKeyValue } from '../shared/snapshot/records.ts';
import { podOf, TEAMS } from './aged-history.ts';
import { measure, memoryOf, peakOf, quantile, verdict } from './measure.ts';
import type { Setting } from './setting.ts';
import {
  FIRST_PODS,
  type MadePast,
  makePast,
  NODE,
  OWNED,
  OWNERLESS,
  type PastSize,
  PRUNED,
} from './time-machine-past.ts';

const MAX_SECONDS = 0.3;
const MAX_MEMORY = 600;
const MOVES_PER_ROUND = 30;
const PUTS_AT_ONCE = 100;
const listOf = (team: number) => ['get', 'pods', '-n', `team-${team}`];
/** From here on, no namespace loses a Pod. */
const FIRST_WHOLE_TEAM = 4;

const lifeboat = (...args: string[]) => new Child(process.execPath, [CLI, ...args, '-w', 'json']);

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** It asks as the page does, since a question that waits for the opening could outlast its connection. */
async function open(ui: UiClient) {
  let slowest = 0;
  async function hasEnded() {
    slowest = Math.max(slowest, await secondsOf(() => ui.ask('overview')));
    const state = await ui.ask('state');
    return state.phase === 'reading' ? undefined : state;
  }
  const started = performance.now();
  const state = await waitFor('the past to open', hasEnded, HOUR, SECOND / 2);
  ok(state.period, JSON.stringify(state));
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.log(
    `  ${state.progress.records} versions opened in ${seconds} s. Meanwhile the overview took up to ${slowest.toFixed(2)} s.`,
  );
  return state.period;
}

async function timeViews(ui: UiClient, past: MadePast, anyTime: () => string, rounds: number): Promise<void> {
  const { items } = await ui.ask('deletions', { namespace: OWNERLESS });
  const [doomed] = items;
  deepStrictEqual([doomed?.object, doomed?.dependents], [`namespace/${OWNERLESS}`, { pod: past.doomed }]);
  const owned = (await ui.ask('deletions', { namespace: OWNED })).items[0];
  strictEqual(owned?.object, `namespace/${OWNED}`);
  const burst = (await ui.ask('deletions', { namespace: 'team-1' })).items[0];
  strictEqual(burst?.object, `${PRUNED} objects`);
  const { key: id } = podOf(0);
  const change = (await ui.ask('versions', { id: podOf(FIRST_PODS + TEAMS / 2).key })).items[0]?.undo;
  const planOf =
    (undo = change) =>
    async () =>
      strictEqual(undo && (await ui.ask('plan', undo)).refusal, null);

  let searches = 0;
  const views = {
    overview: () => ui.ask('overview'),
    timeline: () => ui.ask('timeline'),
    'timeline, zoomed and searched': () => ui.ask('timeline', { from: anyTime(), search: `object-${searches++}` }),
    events: () => ui.ask('events', { to: anyTime() }),
    deletions: () => ui.ask('deletions'),
    objects: () => ui.ask('objects', { at: anyTime() }),
    'objects, searched': () => ui.ask('objects', { at: anyTime(), search: `object-${searches++}` }),
    versions: () => ui.ask('versions', { id }),
    version: () => ui.ask('version', { id, at: anyTime() }),
    diff: () => ui.ask('diff', { id, from: anyTime(), to: anyTime() }),
    'command for a namespace': async () => ok(doomed && (await ui.ask('command', doomed.undo)).command),
    'plan of a change': planOf(),
    'plan of a burst': planOf(burst?.undo),
    'plan of a namespace': planOf(owned.undo),
    'plan of a namespace of ownerless Pods': planOf(doomed?.undo),
  };
  for (const [name, view] of Object.entries(views)) {
    const times: number[] = [];
    for (let round = 0; round < rounds; round++) times.push(await secondsOf(view));
    verdict(`ui: ${name}`, quantile(times, 0.5), 'at most', MAX_SECONDS, ' s');
  }
}

/** The highest memory over some moves, since the collector makes any one reading a matter of luck. */
async function moveThroughTime(ui: UiClient, anyTime: () => string, moves: number): Promise<number> {
  let highest = 0;
  for (let move = 0; move < moves; move++) {
    const at = anyTime();
    const { items } = await ui.ask('objects', { at, namespace: `team-${move % TEAMS}` });
    await ui.ask('version', { id: items[0]?.id ?? podOf(0).key, at });
    await ui.ask('timeline', { from: at });
    highest = Math.max(highest, memoryOf(ui.child.process.pid));
  }
  return highest;
}

async function page(past: MadePast, { hours }: PastSize, rounds: number): Promise<void> {
  const ui = await connectToUi(lifeboat('ui', '--no-open', '--since', `${hours + 1}h`, ...past.flags));
  try {
    const period = await open(ui);
    const [from, to, random] = [Date.parse(period.from), Date.parse(period.to), seeded(1)];
    const anyTime = () => isoTime(from + random() * (to - from));
    const moves = rounds * MOVES_PER_ROUND;
    const early = await moveThroughTime(ui, anyTime, moves);
    await moveThroughTime(ui, anyTime, moves);
    const late = await moveThroughTime(ui, anyTime, moves);
    console.log(`  Memory: ${Math.round(early)} MB in the first ${moves} moves, ${Math.round(late)} MB in the third.`);
    verdict('ui: memory, late in moving through time against early', late / early, 'at most', 1.05);
    await timeViews(ui, past, anyTime, rounds);
    verdict('ui: peak memory', peakOf(ui.child.process.pid), 'at most', MAX_MEMORY, ' MB');
  } finally {
    await ui.child.stop('SIGINT');
  }
}

/** A real API server, on an etcd that holds the past's last state. */
async function realServer({ atEnd }: MadePast) {
  const ca = await Authority.create();
  const [server, client] = await Promise.all([ca.issue('etcd'), ca.issue('client')]);
  const cluster = await Cluster.start({ tls: { ca, server, client }, flags: [`--quota-backend-bytes=${2 ** 33}`] });
  const { kv } = cluster.client();
  const starts = Array.from({ length: Math.ceil(atEnd.length / PUTS_AT_ONCE) }, (_, at) => at * PUTS_AT_ONCE);
  function put(start: number) {
    const values = atEnd.slice(start, start + PUTS_AT_ONCE).map(({ value }) => decodeKeyValue(value));
    // It cannot read the made-up Leases' times, and would try again and again.
    const readable = values.filter(({ key }) => !key.includes('/leases/'));
    return kv.txn({ success: readable.map(({ key, value }) => ({ request_put: { key, value } })) });
  }
  await pMap(starts, put, { concurrency: 4 });
  const api = await apiServer(cluster);
  await api.start(HOUR);
  // Until its cache is full, it would be timed at its worst.
  const fromCache = () => api.kubectl('get', '--raw', '/api/v1/pods?resourceVersion=0&labelSelector=app%3Dnone');
  await waitFor("the API server's cache", fromCache, HOUR, SECOND);
  return { kubeconfig: api.kubeconfig, stop: () => api.stop().then(() => cluster.destroy()) };
}

async function kubectl(past: MadePast, { race, rounds }: Setting): Promise<void> {
  const serve = lifeboat('serve', '--time', 'now', ...past.flags);
  const printed = () => serve.log.match(/"kubeconfig": "(.+)"/)?.[1];
  await waitFor('serve', () => !serve.running || printed(), HOUR);
  const served = printed() ?? '';
  ok(served, serve.log);
  const real = await realServer(past);
  try {
    const [path, env] = [program('kubernetes', 'kubectl'), { HOME: tempDir('home') }];
    const run = (kubeconfig: string, args: string[]) => measure(path, ['--kubeconfig', kubeconfig, ...args], env);
    const textOf = (kubeconfig: string, args: string[]) => output(path, ['--kubeconfig', kubeconfig, ...args], { env });
    const namesIn = async (kubeconfig: string) => (await textOf(kubeconfig, listOf(0))).match(/^\S+/gm);
    // This also gives kubectl the kinds of both.
    deepStrictEqual(await namesIn(served), await namesIn(real.kubeconfig));

    async function compare(what: string, argsOf: (round: number) => string[], times = rounds): Promise<number> {
      function side(kubeconfig: string) {
        let round = 0;
        return () => run(kubeconfig, argsOf(round++));
      }
      const [ours, theirs] = [`${what}: serve`, `${what}: API server`];
      const seconds = await race({ [ours]: side(served), [theirs]: side(real.kubeconfig) }, times);
      return (seconds[ours] ?? Number.NaN) / (seconds[theirs] ?? Number.NaN);
    }
    // `serve` keeps its latest answers, so a first list needs another namespace each time.
    const first = await compare('first list', (round) => listOf(FIRST_WHOLE_TEAM + round));
    verdict("serve: a namespace's first list against a real API server's", first, 'at most', 1);
    verdict('serve: the same list again', await compare('repeated list', () => listOf(0)), 'at most', 1);
    await compare('describe node', () => ['describe', 'node', NODE], 1);
    // A real server ends a request after a minute, which this may need on a busy machine.
    await race({ 'all Pods, unpaged: serve': () => run(served, ['get', 'pods', '-A', '--chunk-size=0']) }, 1);
    verdict('serve: peak memory', peakOf(serve.process.pid), 'at most', MAX_MEMORY, ' MB');
  } finally {
    await Promise.all([serve.stop('SIGINT'), real.stop()]);
  }
}

export async function timeMachine(setting: Setting, size: PastSize): Promise<void> {
  console.log(`  ${size.objects} Pods in ${TEAMS} namespaces, and ${size.hours} hours of journal.`);
  const past = await makePast(size);
  await page(past, size, setting.rounds);
  await kubectl(past, setting);
}
