// The made-up past of a large cluster: steady changes, a prune halfway through, and two deleted namespaces at the end.
import { join } from 'node:path';
import { objectValue } from '../local/data.ts';
import { tempDir } from '../local/processes.ts';
import { encodeMessage } from '../shared/core/protobuf.ts';
import { HOUR, isoTime, MINUTE } from '../shared/core/units.ts';
import { sortedObject } from '../shared/kubernetes/decode/plain-data.ts';
import { openValue } from '../shared/kubernetes/encode/drafts.ts';
import { PROTOBUF_MAGIC } from '../shared/kubernetes/values.ts';
import { type Edit, History, podOf, TEAMS, TICKS_PER_HOUR } from './aged-history.ts';
import { makeLongStore } from './aged-stores.ts';

export interface PastSize {
  objects: number;
  hours: number;
}

/** Beside the Pod and the two Leases that change in every tick of five seconds. */
const EDITS_PER_TICK = 4;
/** The history makes these by itself, and keeps rewriting them. */
export const FIRST_PODS = 100;
export const PRUNED = 20;
const [PRUNED_TEAM, OWNERLESS_TEAM, OWNED_TEAM] = [1, 2, 3];
/** Both are deleted. No Pod of the first has a controller, so each would come back. Those of the second have one, as is usual. */
export const [OWNERLESS, OWNED] = [`team-${OWNERLESS_TEAM}`, `team-${OWNED_TEAM}`];
const CONTROLLER = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'workers', uid: 'workers', controller: true };
export const NODE = 'node-0';

function namespace(name: string, deletionTimestamp?: string) {
  const object = { kind: 'Namespace', apiVersion: 'v1', metadata: { name, uid: name, deletionTimestamp } };
  return { key: `/registry/namespaces/${name}`, value: Buffer.from(JSON.stringify(object)) };
}

/** A message of texts, whose fields are numbered from 1. */
const texts = (...values: string[]) => encodeMessage(values.map((value, at) => [at + 1, Buffer.from(value)]));

const EMPTY_POD = Buffer.concat([
  PROTOBUF_MAGIC,
  encodeMessage([
    [1, texts('v1', 'Pod')],
    [2, Buffer.alloc(0)],
  ]),
]);

/** The names of all fields in a value, as an API server records who set them. */
function fieldsIn(value: unknown): object {
  if (typeof value !== 'object' || !value) return {};
  const keyOf = ({ name, type, ip }: Record<string, unknown>) => `k:${JSON.stringify({ name, type, ip })}`;
  if (Array.isArray(value)) return sortedObject(value.map((item) => [keyOf(item), fieldsIn(item)]));
  return sortedObject(Object.entries(value).map(([name, inner]) => [`f:${name}`, fieldsIn(inner)]));
}

const managedBy = (manager: string, fields: object) => ({
  manager,
  operation: 'Update',
  apiVersion: 'v1',
  fieldsType: 'FieldsV1',
  fieldsV1: texts(JSON.stringify(fieldsIn(fields))),
});

const { metadata, spec } = JSON.parse(objectValue(0));
const MADE_BY = managedBy('kubectl-create', { metadata, spec });

/** Every Pod of a real cluster has these, and they are about half of it. The kubelet's name the Pod's address, so no two are alike. */
function managedFields(index: number, status: object) {
  const podIPs = [{ ip: `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}` }];
  return [MADE_BY, { ...managedBy('kubelet', { status: { ...status, podIPs } }), subresource: 'status' }];
}

/** In protobuf, as an API server stores it. */
function storedPod(index: number) {
  const pod = JSON.parse(objectValue(index));
  for (const { resources } of pod.spec.containers)
    for (const amounts of [resources.limits, resources.requests])
      for (const name of Object.keys(amounts)) amounts[name] = texts(amounts[name]);
  pod.metadata.managedFields = managedFields(index, pod.status);
  if (index % TEAMS === OWNED_TEAM) pod.metadata.ownerReferences = [CONTROLLER];
  const { draft, toBytes } = openValue(EMPTY_POD);
  Object.assign(draft, pod);
  return { key: podOf(index, '').key, value: toBytes() };
}

/** The new limit is as long as the old, so the Pod need not be encoded again. */
function withCpuLimit({ key, value }: Required<Edit>, tick: number): Edit {
  const changed = Buffer.from(value);
  changed.write(`${100 + (tick % 900)}m`, value.indexOf('500m'));
  return { key, value: changed };
}

function* startingObjects(pods: Required<Edit>[]) {
  const node = { kind: 'Node', apiVersion: 'v1', metadata: { name: NODE, uid: NODE } };
  yield { key: `/registry/minions/${NODE}`, value: Buffer.from(JSON.stringify(node)) };
  yield namespace('kube-system');
  for (let team = 0; team < TEAMS; team++) yield namespace(`team-${team}`);
  yield* pods.slice(FIRST_PODS);
}

export async function makePast({ objects, hours }: PastSize) {
  const pods = Array.from({ length: objects }, (_, index) => storedPod(index));
  const history = new History(Date.now() - hours * HOUR - MINUTE, startingObjects(pods));
  const ticks = hours * TICKS_PER_HOUR;
  const removals = (team: number) =>
    Array.from({ length: Math.ceil((objects - team) / TEAMS) }, (_, at) => ({ key: podOf(team + at * TEAMS, '').key }));

  function namespaceDeletion(team: number): Edit[] {
    const marked = namespace(`team-${team}`, isoTime(history.time));
    return [marked, ...removals(team), { key: marked.key }];
  }

  function editsAt(tick: number): Edit[] {
    if (tick === ticks / 2) return removals(PRUNED_TEAM).slice(-PRUNED);
    if (tick === ticks - 1) return [OWNERLESS_TEAM, OWNED_TEAM].flatMap(namespaceDeletion);
    const first = (tick * EDITS_PER_TICK) % objects;
    return pods
      .slice(first, first + EDITS_PER_TICK)
      .filter((_, at) => (first + at) % TEAMS !== PRUNED_TEAM)
      .map((pod) => withCpuLimit(pod, tick));
  }

  const folder = join(tempDir('past'), 'backups');
  await makeLongStore({ folder, cluster: 'past' }, history, hours, editsAt);
  return {
    flags: ['--folder', folder, '--cluster', 'past'],
    atEnd: history.liveRecords(),
    doomed: removals(OWNERLESS_TEAM).length,
  };
}

export type MadePast = Awaited<ReturnType<typeof makePast>>;
