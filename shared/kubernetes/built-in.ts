// The resources that Kubernetes itself stores, under the names that kubectl gives them.

export interface Resource {
  /** Empty for the core group. */
  group: string;
  plural: string;
  kind: string;
  namespaced: boolean;
  shortNames: string[];
  /** Where its keys lie, below the prefix. */
  folder: string;
}

type Row = [kind: string, plural: string, shortNames?: string];

const NAMESPACED: Record<string, Row[]> = {
  '': [
    ['ConfigMap', 'configmaps', 'cm'],
    ['Endpoints', 'endpoints', 'ep'],
    ['Event', 'events', 'ev'],
    ['LimitRange', 'limitranges', 'limits'],
    ['PersistentVolumeClaim', 'persistentvolumeclaims', 'pvc'],
    ['Pod', 'pods', 'po'],
    ['PodTemplate', 'podtemplates'],
    ['ReplicationController', 'replicationcontrollers', 'rc'],
    ['ResourceQuota', 'resourcequotas', 'quota'],
    ['Secret', 'secrets'],
    ['Service', 'services', 'svc'],
    ['ServiceAccount', 'serviceaccounts', 'sa'],
  ],
  apps: [
    ['ControllerRevision', 'controllerrevisions'],
    ['DaemonSet', 'daemonsets', 'ds'],
    ['Deployment', 'deployments', 'deploy'],
    ['ReplicaSet', 'replicasets', 'rs'],
    ['StatefulSet', 'statefulsets', 'sts'],
  ],
  autoscaling: [['HorizontalPodAutoscaler', 'horizontalpodautoscalers', 'hpa']],
  batch: [
    ['CronJob', 'cronjobs', 'cj'],
    ['Job', 'jobs'],
  ],
  'coordination.k8s.io': [
    ['Lease', 'leases'],
    ['LeaseCandidate', 'leasecandidates'],
  ],
  'discovery.k8s.io': [['EndpointSlice', 'endpointslices']],
  'networking.k8s.io': [
    ['Ingress', 'ingresses', 'ing'],
    ['NetworkPolicy', 'networkpolicies', 'netpol'],
  ],
  policy: [['PodDisruptionBudget', 'poddisruptionbudgets', 'pdb']],
  'rbac.authorization.k8s.io': [
    ['Role', 'roles'],
    ['RoleBinding', 'rolebindings'],
  ],
  'resource.k8s.io': [
    ['ResourceClaim', 'resourceclaims'],
    ['ResourceClaimTemplate', 'resourceclaimtemplates'],
  ],
  'storage.k8s.io': [['CSIStorageCapacity', 'csistoragecapacities']],
};

const CLUSTER_WIDE: Record<string, Row[]> = {
  '': [
    ['Namespace', 'namespaces', 'ns'],
    ['Node', 'nodes', 'no'],
    ['PersistentVolume', 'persistentvolumes', 'pv'],
  ],
  'admissionregistration.k8s.io': [
    ['MutatingAdmissionPolicy', 'mutatingadmissionpolicies'],
    ['MutatingAdmissionPolicyBinding', 'mutatingadmissionpolicybindings'],
    ['MutatingWebhookConfiguration', 'mutatingwebhookconfigurations'],
    ['ValidatingAdmissionPolicy', 'validatingadmissionpolicies'],
    ['ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings'],
    ['ValidatingWebhookConfiguration', 'validatingwebhookconfigurations'],
  ],
  'apiextensions.k8s.io': [['CustomResourceDefinition', 'customresourcedefinitions', 'crd crds']],
  'apiregistration.k8s.io': [['APIService', 'apiservices']],
  'certificates.k8s.io': [
    ['CertificateSigningRequest', 'certificatesigningrequests', 'csr'],
    ['ClusterTrustBundle', 'clustertrustbundles'],
  ],
  'flowcontrol.apiserver.k8s.io': [
    ['FlowSchema', 'flowschemas'],
    ['PriorityLevelConfiguration', 'prioritylevelconfigurations'],
  ],
  'networking.k8s.io': [
    ['IngressClass', 'ingressclasses'],
    ['IPAddress', 'ipaddresses', 'ip'],
    ['ServiceCIDR', 'servicecidrs'],
  ],
  'node.k8s.io': [['RuntimeClass', 'runtimeclasses']],
  'rbac.authorization.k8s.io': [
    ['ClusterRole', 'clusterroles'],
    ['ClusterRoleBinding', 'clusterrolebindings'],
  ],
  'resource.k8s.io': [
    ['DeviceClass', 'deviceclasses'],
    ['ResourceSlice', 'resourceslices'],
  ],
  'scheduling.k8s.io': [['PriorityClass', 'priorityclasses', 'pc']],
  'storage.k8s.io': [
    ['CSIDriver', 'csidrivers'],
    ['CSINode', 'csinodes'],
    ['StorageClass', 'storageclasses', 'sc'],
    ['VolumeAttachment', 'volumeattachments'],
    ['VolumeAttributesClass', 'volumeattributesclasses', 'vac'],
  ],
};

/** The resources whose folder is not their plural. */
const FOLDERS: Record<string, string> = {
  apiservices: 'apiregistration.k8s.io/apiservices',
  customresourcedefinitions: 'apiextensions.k8s.io/customresourcedefinitions',
  endpoints: 'services/endpoints',
  ingresses: 'ingress',
  nodes: 'minions',
  replicationcontrollers: 'controllers',
  services: 'services/specs',
};

const toResources = (groups: Record<string, Row[]>, namespaced: boolean): Resource[] =>
  Object.entries(groups).flatMap(([group, rows]) =>
    rows.map(([kind, plural, shortNames]) => ({
      group,
      plural,
      kind,
      namespaced,
      shortNames: shortNames?.split(' ') ?? [],
      folder: FOLDERS[plural] ?? plural,
    })),
  );

export const BUILT_IN: Resource[] = [...toResources(NAMESPACED, true), ...toResources(CLUSTER_WIDE, false)];
