// The kinds that the campaign makes and watches, and what their objects refer to.
import type { Json } from '../../local/template.ts';

/** Objects as the API server gives them, by their key in etcd. */
export type State = Map<string, Json>;

export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Its place under /registry/. */
  folder: string;
  short?: string;
  clusterWide?: boolean;
}

export const CRD = 'CustomResourceDefinition';
export const CLAIM = 'PersistentVolumeClaim';
export const VOLUME = 'PersistentVolume';

function kindOf(apiVersion: string, kind: string, rest?: Partial<Kind>): Kind {
  const plural = `${kind.toLowerCase()}s`;
  return { apiVersion, kind, plural, folder: plural, ...rest };
}

export const KINDS = [
  kindOf('v1', 'Namespace', { short: 'ns', clusterWide: true }),
  kindOf('v1', 'Node', { folder: 'minions', clusterWide: true }),
  kindOf('v1', VOLUME, { short: 'pv', clusterWide: true }),
  kindOf('v1', CLAIM, { short: 'pvc' }),
  kindOf('v1', 'ConfigMap', { short: 'cm' }),
  kindOf('v1', 'Secret'),
  kindOf('v1', 'ServiceAccount', { short: 'sa' }),
  kindOf('v1', 'Service', { short: 'svc', folder: 'services/specs' }),
  kindOf('v1', 'Pod'),
  kindOf('apps/v1', 'Deployment', { short: 'deploy' }),
  kindOf('apps/v1', 'ReplicaSet', { short: 'rs' }),
  kindOf('apps/v1', 'StatefulSet', { short: 'sts' }),
  kindOf('apps/v1', 'ControllerRevision'),
  kindOf('batch/v1', 'Job'),
  kindOf('apiextensions.k8s.io/v1', CRD, {
    short: 'crd',
    folder: 'apiextensions.k8s.io/customresourcedefinitions',
    clusterWide: true,
  }),
];

export const widgetKind = (apiVersion: string) =>
  kindOf(apiVersion, 'Widget', { folder: `${apiVersion.split('/')[0]}/widgets` });

export const kindFor = ({ apiVersion, kind }: Json) =>
  KINDS.find((each) => each.kind === kind) ?? widgetKind(apiVersion);

const keyAt = ({ folder, clusterWide }: Kind, namespace: string | undefined, name: string) =>
  `/registry/${folder}/${clusterWide ? '' : `${namespace}/`}${name}`;

export const keyOf = (object: Json) => keyAt(kindFor(object), object.metadata.namespace, object.metadata.name);

export const listPath = ({ apiVersion, plural }: Kind, namespace?: string) =>
  `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${namespace ? `namespaces/${namespace}/` : ''}${plural}`;

export const pathOf = (object: Json) =>
  `${listPath(kindFor(object), object.metadata.namespace)}/${object.metadata.name}`;

export const uidOf = (object?: Json): string | undefined => object?.metadata.uid;
export const ownersOf = (object: Json): Json[] => object.metadata.ownerReferences ?? [];

/** Controllers make and remove these as they see fit. */
export const isDerived = ({ kind }: Json) => ['Pod', 'ReplicaSet', 'ControllerRevision'].includes(kind);

export const isFinished = ({ status }: Json): boolean =>
  status?.phase === 'Succeeded' || !!status?.conditions?.some(({ type }: Json) => type === 'Complete');

export const definitionKey = ({ apiVersion, kind }: Json) =>
  kind === 'Widget'
    ? `/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.${apiVersion.split('/')[0]}`
    : undefined;

const claimKey = (namespace: string, name: string) => `/registry/persistentvolumeclaims/${namespace}/${name}`;

/** The keys of a workload's claims. Every StatefulSet here has one replica. */
export const claimsOf = ({ metadata: { namespace, name }, spec }: Json): string[] =>
  [
    ...(spec?.template?.spec.volumes ?? []).map((volume: Json) => volume.persistentVolumeClaim.claimName),
    ...(spec?.volumeClaimTemplates ?? []).map(({ metadata }: Json) => `${metadata.name}-${name}-0`),
  ].map((claim) => claimKey(namespace, claim));

/** The key of a claim's volume, or of a volume's claim. */
export function partnerOf({ spec }: Json): string | undefined {
  if (spec?.volumeName) return `/registry/persistentvolumes/${spec.volumeName}`;
  return spec?.claimRef && claimKey(spec.claimRef.namespace, spec.claimRef.name);
}

/** What the cluster has handed out to the object, and to no other. */
export function holdingsOf({ kind, spec }: Json): string[] {
  if (kind === 'Node') return [`pod range ${spec.podCIDR}`];
  if (kind === CLAIM && spec.volumeName) return [`volume ${spec.volumeName}`];
  if (kind !== 'Service') return [];
  const ports = spec.ports.flatMap(({ nodePort }: Json) => (nodePort ? [`node port ${nodePort}`] : []));
  return [`cluster IP ${spec.clusterIP}`, ...ports];
}

/** All but `status`, and the bookkeeping that controllers do in the metadata. */
export function substanceOf({ apiVersion: _, status: __, metadata, ...rest }: Json): Json {
  const { uid, labels, ownerReferences, deletionTimestamp } = metadata;
  return { uid, labels, ownerReferences, deletionTimestamp, ...rest };
}

const DECIDED = ['uid', 'clusterIP', 'clusterIPs', 'nodePort', 'claimRef', 'suspend'];

/** What a person wrote, without what the cluster decided. A Job may come back suspended. */
export const contentOf = (object: Json): Json =>
  JSON.parse(JSON.stringify(substanceOf(object), (name, value) => (DECIDED.includes(name) ? undefined : value)));
