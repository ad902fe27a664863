// What a person cannot edit in a live object of each built-in kind: what the cluster decides, and what is immutable.
import { type Draft, fieldOf, listAt } from '../../kubernetes/object.ts';
import { JOB_LABELS, SERVER_ANNOTATIONS } from '../../kubernetes/portable.ts';
import { DEFINITIONS, NODES } from '../../kubernetes/resources.ts';
import { CLAIMS, SERVICES, type Stored, VOLUMES } from './objects.ts';

/** These have no status and no bindings, so their old bytes are their old content. */
export const ONLY_DATA = ['secrets', 'configmaps'];

/** Sets a field, or removes it. A path that leads nowhere changes nothing. */
export function setField(draft: unknown, path: string[], value: unknown): void {
  const holder = fieldOf(draft, ...path.slice(0, -1));
  if (typeof holder === 'object' && holder !== null) Reflect.set(holder, path.at(-1) ?? '', value);
}

/** Each of these takes something from the live object into the old one. */
type Keep = (old: Draft, live: Draft) => void;

const keep =
  (...paths: string[]): Keep =>
  (old, live) => {
    for (const path of paths.map((each) => each.split('.'))) setField(old, path, fieldOf(live, ...path));
  };

/** The same for some entries of a map, such as the annotations. */
function keepEntries(old: Draft, live: Draft, path: string[], isKept: (name: string) => boolean): void {
  const entriesOf = (draft: Draft) => Object.entries(fieldOf(draft, ...path) ?? {});
  const entries = [
    ...entriesOf(old).filter(([name]) => !isKept(name)),
    ...entriesOf(live).filter(([name]) => isKept(name)),
  ];
  setField(old, path, entries.length ? Object.fromEntries(entries) : undefined);
}

const hasClusterIp = (service: Draft) => !['', 'None'].includes(String(fieldOf(service, 'spec', 'clusterIP') ?? ''));

function keepAddresses(old: Draft, live: Draft): void {
  if (hasClusterIp(old) && hasClusterIp(live))
    keep('spec.clusterIP', 'spec.clusterIPs', 'spec.ipFamilies', 'spec.ipFamilyPolicy')(old, live);
  if ([old, live].every((service) => fieldOf(service, 'spec', 'healthCheckNodePort')))
    keep('spec.healthCheckNodePort')(old, live);

  const livePorts = listAt(live, 'spec', 'ports').filter((port) => fieldOf(port, 'nodePort'));
  const alike = (port: unknown, ...fields: string[]) =>
    livePorts.find((other) => fields.every((field) => fieldOf(other, field) === fieldOf(port, field)));
  for (const port of listAt(old, 'spec', 'ports').filter((each) => fieldOf(each, 'nodePort'))) {
    const current = alike(port, 'port', 'protocol') ?? alike(port, 'name');
    if (current) setField(port, ['nodePort'], fieldOf(current, 'nodePort'));
  }
}

/** A Job that was made again has a selector that holds its new UID. */
function keepJobSelector(old: Draft, live: Draft): void {
  if (fieldOf(live, 'spec', 'manualSelector')) return;
  keep('spec.selector')(old, live);
  for (const holder of [[], ['spec', 'template']])
    keepEntries(old, live, [...holder, 'metadata', 'labels'], (name) => JOB_LABELS.includes(name));
}

function keepNodeState(old: Draft, live: Draft): void {
  keep('spec.podCIDR', 'spec.podCIDRs', 'spec.providerID')(old, live);
  const isCondition = (taint: unknown) =>
    /^node\.(cloudprovider\.)?kubernetes\.io\//.test(String(fieldOf(taint, 'key')));
  const liveTaints = listAt(live, 'spec', 'taints');
  const taints = [
    ...listAt(old, 'spec', 'taints').filter((taint) => !isCondition(taint)),
    ...liveTaints.filter(isCondition),
  ];
  setField(old, ['spec', 'taints'], taints.length ? taints : undefined);
}

const keepIf =
  (test: (draft: Draft) => unknown, ...paths: string[]): Keep =>
  (old, live) => {
    if (test(old) && test(live)) keep(...paths)(old, live);
  };

const DECIDED: Record<string, Keep> = {
  [SERVICES]: keepAddresses,
  [CLAIMS]: keep('spec.volumeName'),
  [VOLUMES]: keep('spec.claimRef', 'spec.capacity'),
  [NODES]: keepNodeState,
  jobs: keepJobSelector,
  pods: keep('spec.nodeName', 'spec.ephemeralContainers', 'spec.schedulingGates'),
  namespaces: keep('spec'),
  clusterroles: keepIf((role) => role.aggregationRule, 'rules'),
  secrets: keepIf(({ type }) => type === 'kubernetes.io/service-account-token', 'data'),
  configmaps: keepIf((map) => fieldOf(map, 'metadata', 'name') === 'kube-root-ca.crt', 'data'),
};

/** Beside those that an export removes: what binds a volume, and what the kubelet says of its node. */
const CLUSTER_ANNOTATION = /^(pv|volumes?|csi\.volume|node\.alpha)\.kubernetes\.io\//;

/** Puts into the old object what the cluster has decided for the live one. */
export function keepDecided(folder: string, old: Draft, live: Draft): void {
  const { labels, annotations, managedFields } = old.metadata as Draft;
  old.metadata = { ...(live.metadata as Draft), labels, annotations, managedFields };
  keep('apiVersion', 'status')(old, live);
  const isClusters = (name: string) => SERVER_ANNOTATIONS.includes(name) || CLUSTER_ANNOTATION.test(name);
  keepEntries(old, live, ['metadata', 'annotations'], isClusters);
  if (Object.hasOwn(DECIDED, folder)) DECIDED[folder]?.(old, live);
}

const only = (...paths: string[]) => new RegExp(`^(${paths.join('|')})($|[.[])`);
const specExcept = (...paths: string[]) => new RegExp(`^spec\\.(?!(${paths.join('|')})($|[.[]))`);

/** Each tests a path as `changedFields` gives it. */
const IMMUTABLE: Record<string, RegExp> = {
  [CLAIMS]: specExcept('volumeAttributesClassName'),
  [DEFINITIONS]: only('spec.scope', 'spec.names.kind'),
  [SERVICES]: only('spec.clusterIP'),
  [VOLUMES]: specExcept(
    'accessModes',
    'mountOptions',
    'persistentVolumeReclaimPolicy',
    'storageClassName',
    'volumeAttributesClassName',
  ),
  certificatesigningrequests: only('spec'),
  clusterrolebindings: only('roleRef'),
  clustertrustbundles: only('spec.signerName'),
  controllerrevisions: only('data'),
  csidrivers: only('spec.attachRequired', 'spec.volumeLifecycleModes'),
  daemonsets: only('spec.selector'),
  deployments: only('spec.selector'),
  endpointslices: only('addressType'),
  ingressclasses: only('spec.controller'),
  ipaddresses: only('spec'),
  jobs: specExcept(
    'parallelism',
    'activeDeadlineSeconds',
    'backoffLimit',
    'maxFailedIndexes',
    'podReplacementPolicy',
    'suspend',
    'ttlSecondsAfterFinished',
  ),
  pods: specExcept('(initC|c)ontainers\\[[^\\]]+\\].image'),
  priorityclasses: only('value', 'preemptionPolicy'),
  replicasets: only('spec.selector'),
  resourceclaims: only('spec'),
  resourceclaimtemplates: only('spec'),
  resourcequotas: only('spec.scopes', 'spec.scopeSelector'),
  rolebindings: only('roleRef'),
  runtimeclasses: only('handler'),
  secrets: only('type'),
  servicecidrs: only('spec'),
  statefulsets: only('spec.selector', 'spec.serviceName', 'spec.volumeClaimTemplates', 'spec.podManagementPolicy'),
  storageclasses: only('provisioner', 'parameters', 'reclaimPolicy', 'volumeBindingMode'),
  volumeattachments: only('spec'),
  volumeattributesclasses: only('driverName', 'parameters'),
};

/** A CRD makes a field immutable with the rule `self == oldSelf`, or with `self.name == oldSelf.name` one level up. */
function frozenBySchema(schema: unknown, path: string): string[] {
  const rules = listAt(schema, 'x-kubernetes-validations').map((each) =>
    String(fieldOf(each, 'rule')).replace(/\s/g, ''),
  );
  const own = rules.flatMap((rule) => {
    const match = rule.match(/^self([.\w]*)==oldSelf\1$/) ?? rule.match(/^oldSelf([.\w]*)==self\1$/);
    return match ? [path + match[1]] : [];
  });
  const properties = Object.entries(fieldOf(schema, 'properties') ?? {});
  return [...own, ...properties.flatMap(([name, inner]) => frozenBySchema(inner, `${path}.${name}`))];
}

/** Those of the fields that the API server would not let anyone change in the live object. */
export function immutableAmong(fields: string[], live: Stored, version?: unknown): string[] {
  const { folder } = live.place;
  const patterns = Object.hasOwn(IMMUTABLE, folder) ? [IMMUTABLE[folder]] : [];
  // A Service gains or loses its address along with the type ExternalName.
  if (folder === SERVICES && fields.includes('spec.externalName')) return [];
  if (ONLY_DATA.includes(folder) && live.object?.immutable) patterns.push(only('data', 'binaryData', 'immutable'));
  const frozen = frozenBySchema(fieldOf(version, 'schema', 'openAPIV3Schema'), '');
  const isFrozen = (field: string) => frozen.some((path) => `.${field}.`.replaceAll('[', '.').startsWith(`${path}.`));
  return fields.filter((field) => isFrozen(field) || patterns.some((pattern) => pattern?.test(field)));
}
