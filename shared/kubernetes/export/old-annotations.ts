// Annotations that changed how an object ran, and that Kubernetes no longer reads.
import { fieldOf, isRecord, type Placed } from '../object.ts';
import { containersOf, podOf } from '../workloads.ts';

/** API servers make this from 1.27 on. Such a cluster read none of these annotations either. */
export const SIGN_OF_1_27 = {
  folder: 'configmaps',
  namespace: 'kube-system',
  name: 'kube-apiserver-legacy-service-account-token-tracking',
};

const POD_SECCOMP = 'seccomp.security.alpha.kubernetes.io/pod';
const CONTAINER_SECCOMP = 'container.seccomp.security.alpha.kubernetes.io/';
const SYSCTLS = ['security.alpha.kubernetes.io/sysctls', 'security.alpha.kubernetes.io/unsafe-sysctls'];
const CRITICAL = 'scheduler.alpha.kubernetes.io/critical-pod';
const UNREADY = 'service.alpha.kubernetes.io/tolerate-unready-endpoints';

const unread = (name: string, field: string) => `Kubernetes no longer reads the annotation ${name}. Use ${field}.`;

function seccompProfileOf(text: string) {
  if (text === 'unconfined') return { type: 'Unconfined' };
  if (text === 'runtime/default' || text === 'docker/default') return { type: 'RuntimeDefault' };
  const [, localhostProfile] = text.match(/^localhost\/(.+)$/) ?? [];
  return localhostProfile ? { type: 'Localhost', localhostProfile } : undefined;
}

/** `holder` is a Pod's spec or a container. Where it has the field too, that is what counted. */
function moveSeccomp(annotations: Record<string, unknown>, name: string, holder: Record<string, unknown>) {
  if (!annotations[name]) return undefined;
  const context = isRecord(holder.securityContext) ? holder.securityContext : {};
  const seccompProfile = context.seccompProfile ?? seccompProfileOf(String(annotations[name]));
  if (!seccompProfile) return unread(name, 'securityContext.seccompProfile');
  holder.securityContext = { ...context, seccompProfile };
  delete annotations[name];
}

/** For a built-in kind. Changes the object in place, or says why it cannot. */
export function toCurrentAnnotations(placed: Placed): string | undefined {
  const { place, object } = placed;
  if (place.folder === 'services/specs') {
    const reliesOnIt =
      object.metadata.annotations?.[UNREADY] === 'true' && !fieldOf(object.spec, 'publishNotReadyAddresses');
    return reliesOnIt ? unread(UNREADY, 'publishNotReadyAddresses') : undefined;
  }

  const { metadata, spec } = podOf(placed) ?? {};
  const annotations = fieldOf(metadata, 'annotations');
  if (!isRecord(annotations) || !isRecord(spec)) return undefined;
  // Kubernetes dropped these long before 1.27, so the old cluster may have ignored them too.
  const sysctls = SYSCTLS.find((name) => annotations[name]);
  if (sysctls && !fieldOf(spec, 'securityContext', 'sysctls')) return unread(sysctls, 'securityContext.sysctls');
  if (annotations[CRITICAL] === '' && place.namespace === 'kube-system' && !spec.priorityClassName)
    return unread(CRITICAL, 'priorityClassName');
  return [
    moveSeccomp(annotations, POD_SECCOMP, spec),
    ...containersOf(spec).map((container) => moveSeccomp(annotations, CONTAINER_SECCOMP + container.name, container)),
  ].find(Boolean);
}
