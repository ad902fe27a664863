// Fields that Kubernetes stored once and has since removed, from release 1.8 on. The API server passes over them.

/** By message and number. A name marks a field that changed how an object ran; the others can go with no harm. */
export const REMOVED_FIELDS: Record<string, Record<number, string | null>> = {
  'core.v1.EphemeralVolumeSource': { 2: 'readOnly' },
  'core.v1.EventSeries': { 3: null },
  'core.v1.NodeConfigSource': { 1: null },
  'core.v1.PersistentVolumeClaimStatus': { 6: null },
  'core.v1.PodResourceClaim': { 2: 'source' },
  'core.v1.PodSpec': { 42: 'workloadRef' },
  'core.v1.ServiceSpec': { 15: null, 16: 'topologyKeys' },
  'core.v1.VolumeResourceRequirements': { 3: null },
  'events.v1beta1.EventSeries': { 3: null },
  'extensions.v1beta1.NetworkPolicy': { 3: null },
  'meta.v1.ManagedFieldsEntry': { 5: null },
  'meta.v1.ObjectMeta': { 15: null, 16: null },
  'networking.v1.NetworkPolicy': { 3: null },
  'networking.v1alpha1.ParentReference': { 5: null },
};
