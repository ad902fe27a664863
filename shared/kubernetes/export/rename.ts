// Moves exported objects to another namespace, together with their references to their own.
import { fieldOf, isRecord, type KubeObject, type Placed, recordsAt } from '../object.ts';

const NAME_LABEL = 'kubernetes.io/metadata.name';
const NAMING_FIELDS = ['namespace', 'namespaces', NAME_LABEL, 'meta.helm.sh/release-namespace'];
/** Their keys are the author's own words, so `namespace` may mean anything there. */
const FREE_MAPS = ['annotations', 'data', 'labels', 'matchLabels', 'nodeSelector', 'selector', 'volumeAttributes'];

function renameFields(value: unknown, from: string, to: string, holder = ''): void {
  if (Array.isArray(value)) for (const item of value) renameFields(item, from, to);
  if (!isRecord(value)) return;
  const swap = (name: unknown) => (name === from ? to : name);
  for (const [field, inner] of Object.entries(value)) {
    const isFree = FREE_MAPS.includes(holder) && !field.includes('/');
    const names = (NAMING_FIELDS.includes(field) && !isFree) || (field === 'values' && value.key === NAME_LABEL);
    if (names) value[field] = Array.isArray(inner) ? inner.map(swap) : swap(inner);
    renameFields(value[field], from, to, field);
  }
}

/** A service account is also a user, and its namespace a group. */
const AS_USER_OR_GROUP = /^(system:serviceaccounts?:)([^:]+)/;

export const namespaceOfSubject = (subject: unknown) =>
  fieldOf(subject, 'namespace') ?? String(fieldOf(subject, 'name')).match(AS_USER_OR_GROUP)?.[2];

/** Changes the object in place. */
export function moveToNamespace({ place, object }: Placed, from: string, to: string): void {
  if (place.folder === 'namespaces' && place.name === from) object.metadata.name = to;
  else if (place.folder === 'clusterrolebindings') {
    const own = recordsAt(object, 'subjects').filter((subject) => namespaceOfSubject(subject) === from);
    if (!own.length) return;
    // Under its old name it would take the rights away from the original, if that is in the same cluster.
    object.metadata.name = `${place.name}-${to}`;
    object.subjects = own;
  } else if (place.namespace === undefined) return;

  if (place.folder.endsWith('rolebindings')) {
    for (const subject of recordsAt(object, 'subjects'))
      if (namespaceOfSubject(subject) === from)
        subject.name = String(subject.name).replace(AS_USER_OR_GROUP, `$1${to}`);
  }
  renameFields(object, from, to);
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/**
 * Whether its text holds a DNS name in that namespace: `db.shop.svc`, or `db.shop` if `db` is one of `services`.
 * That is not rewritten, since a certificate or a signature may depend on it.
 */
export function namesServiceIn(object: KubeObject, namespace: string, services: string[]): boolean {
  const encoded = textsIn(object.kind === 'Secret' ? object.data : object.binaryData);
  const texts = [...textsIn(object), ...encoded.map((value) => Buffer.from(value, 'base64').toString())];
  const isNameInside = (name: string) =>
    name.includes(`.${namespace}.svc.`) || services.some((service) => name.endsWith(`.${service}.${namespace}.`));
  const words = texts.flatMap((text) => text.toLowerCase().match(/[a-z\d-]+(\.[a-z\d-]+)*/g) ?? []);
  return words.some((word) => isNameInside(`.${word}.`));
}
