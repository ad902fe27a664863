import { usage } from '../core/errors.ts';

export const FOLDERS = ['snapshots', 'marks', 'journal'] as const;
/** Where empty members agree on a plan. It lies inside `marks`, so that no further name is reserved. */
export const RECOVERY_FOLDER = 'marks/recovery';
export const DEFAULT_CLUSTER = 'default';

const reserved = (name: string) => FOLDERS.some((folder) => folder === name);

function isSafeFolder(name: string): boolean {
  const onlyDots = /^\.+$/.test(name);
  return /^[\w.=@-]+$/.test(name) && !onlyDots && !reserved(name);
}

/** `[<prefix>/]<cluster>`: the start of a cluster's object keys and partition keys. */
export function rootOf(cluster: string, prefix = ''): string {
  if (!/^[a-z0-9][a-z0-9-]{0,62}$/.test(cluster) || reserved(cluster)) {
    throw usage(
      `"${cluster}" cannot be a cluster name.`,
      `Use up to 63 lowercase letters, digits and "-", starting with a letter or digit; ${FOLDERS.join(', ')} are reserved.`,
    );
  }
  // A reserved name or a wildcard in a prefix would put one cluster inside another's grants.
  const parts = prefix.split('/').filter(Boolean);
  if (!parts.every(isSafeFolder)) {
    throw usage(
      `"${prefix}" cannot be a store prefix.`,
      `Use folders of letters, digits and "._=@-"; ${FOLDERS.join(', ')} are reserved.`,
    );
  }
  return [...parts, cluster].join('/');
}

/** A bucket may be written as the AWS CLI has it: `s3://name/`. */
export const bucketName = (text: string) => text.replace(/^s3:\/\/|\/+$/g, '');

export const clusterOf = (root: string) => root.slice(root.lastIndexOf('/') + 1);

export const storePrefixOf = (root: string) => root.split('/').slice(0, -1).join('/');

/** The kinds of rows that each cluster has in the table. */
export const PARTITIONS = ['snapshots', 'runs', 'locks', 'state'] as const;

export type Partition = (typeof PARTITIONS)[number];

export const partitionKey = (root: string, partition: Partition) => `${root}#${partition}`;

/** The table's attribute names, shared by `lifeboat init` and the construct. */
export const TABLE = { partitionKey: 'pk', sortKey: 'sk', ttl: 'ttl' } as const;

/** How scratch objects start. Among the marks, readers pass over what is not a snapshot's, and an operator may delete it. */
export const SCRATCH_PREFIX = 'marks/doctor-';

export const scratchPathOf = (id: string) => `${SCRATCH_PREFIX}${id}.`;
