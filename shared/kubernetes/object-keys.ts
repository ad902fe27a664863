// Where an object lies in etcd, and which object a key is. Each `prefix` comes from prefix.ts, and has a slash at both ends.
import { BUILT_IN } from './built-in.ts';

/** An object's place, as its key tells it. */
export interface ObjectKey {
  /** Such as `services/specs` or `example.com/widgets`. */
  folder: string;
  group: string;
  plural: string;
  /** Absent for an object that belongs to the whole cluster. */
  namespace?: string;
  name: string;
}

/** The API server's own bookkeeping, which kubectl never shows. */
const NOT_OBJECTS = ['masterleases', 'peerserverleases', 'ranges'];

const BY_FOLDER = new Map(BUILT_IN.map((resource) => [resource.folder, resource]));

export const builtInAt = ({ folder }: ObjectKey) => BY_FOLDER.get(folder);

/** Undefined for a key that is no Kubernetes object. A kind that this release does not know still gets its place. */
export function parseObjectKey(prefix: string, key: Buffer | string): ObjectKey | undefined {
  const text = key.toString();
  if (!text.startsWith(prefix)) return undefined;
  const parts = text.slice(prefix.length).split('/');
  const [first = '', second = ''] = parts;
  if (NOT_OBJECTS.includes(first)) return undefined;

  // A custom resource lies under its group, whose name always has a dot.
  const isGroup = first.includes('.');
  const folderLength = isGroup || first === 'services' ? 2 : 1;
  const folder = parts.slice(0, folderLength).join('/');
  const rest = parts.slice(folderLength);
  const name = rest.at(-1);
  if (!name || rest.length > 2) return undefined;

  const { group, plural } =
    BY_FOLDER.get(folder) ?? (isGroup ? { group: first, plural: second } : { group: '', plural: first });
  return { folder, group, plural, namespace: rest.length === 2 ? rest[0] : undefined, name };
}

/** The start of the keys of a resource, or of those in one namespace. */
export const folderPrefix = (prefix: string, folder: string, namespace?: string) =>
  `${prefix}${folder}/${namespace ? `${namespace}/` : ''}`;

export const objectKey = (
  prefix: string,
  { folder, namespace, name }: Pick<ObjectKey, 'folder' | 'namespace' | 'name'>,
) => folderPrefix(prefix, folder, namespace) + name;

/** A resource's name as kubectl takes it: `deployment` for a built-in one, and `widgets.example.com` for any other. */
export function resourceName({ folder, group, plural }: ObjectKey): string {
  const builtIn = BY_FOLDER.get(folder);
  if (builtIn) return builtIn.kind.toLowerCase();
  return group ? `${plural}.${group}` : plural;
}

/** Such as `deployment/web`. Every command takes this form. */
export const objectName = (key: ObjectKey) => `${resourceName(key)}/${key.name}`;

/** The name that the CRD of a custom resource has. */
export const definitionName = ({ plural, group }: ObjectKey) => `${plural}.${group}`;
