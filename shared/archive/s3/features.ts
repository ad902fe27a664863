// What `doctor` says of the parts of S3 that a store may lack.
import { LifeboatError } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';
import { wantsChecksums } from './dialect.ts';
import { probeConditions } from './put-object.ts';
import { listsVersions } from './versions.ts';

export interface Finding {
  detail: string;
  /** What the user must know, although the check has passed. */
  warning?: string;
}

/** Checks by name. `stored` is the key of a scratch object that exists; other scratch keys may start with it. */
export type FeatureChecks = Record<string, (stored: string) => Promise<Finding | string>>;

async function conditions(bucket: Bucket, stored: string): Promise<Finding> {
  const found = await probeConditions(bucket, `${stored}.probe`);
  if (found === 'enforced') return { detail: 'Conditional writes are enforced.' };
  return {
    detail: `Conditional writes (If-None-Match) are ${found}.`,
    warning: `This store has no conditional writes: they are ${found}. Locks are not strict, pin and prune rely on its listings being up to date, and \`restore --if-empty\` is refused for several members. See docs/reference/s3-compatible.md.`,
  };
}

async function checksums({ client, dialect }: Bucket): Promise<Finding> {
  if (!(await wantsChecksums(client)))
    return { detail: "AWS's settings turn checksum headers off. Writes carry Content-MD5." };
  if (dialect.refusesChecksums) return { detail: 'Checksum headers are refused. Writes carry Content-MD5.' };
  return { detail: 'Checksum headers are accepted.' };
}

async function versions(bucket: Bucket, stored: string): Promise<Finding> {
  const versionId = (await bucket.head(stored))?.versionId;
  const isVersioned = versionId && versionId !== 'null';
  const isListed = await listsVersions(bucket, stored);
  if (isVersioned && isListed) return { detail: 'Versions are kept, so a deletion can be undone.' };
  const consequence = isVersioned
    ? 'Prune cannot free the space of old versions in this bucket. Give it a lifecycle rule that does.'
    : 'This bucket shows no versions, so count on no undo period: what prune deletes may be gone at once.';
  return {
    detail: isListed ? 'The bucket shows no versions.' : 'The store lacks ListObjectVersions.',
    warning: consequence,
  };
}

async function sse(bucket: Bucket, stored: string): Promise<Finding> {
  const asked = bucket.dialect.sse.ServerSideEncryption;
  const applied = (await bucket.head(stored))?.encryption;
  if (asked && applied !== asked) {
    throw new LifeboatError(
      'store-unsupported',
      `The store ignores server-side encryption: --sse asks for ${asked}, and a new object shows ${applied ?? 'none'}.`,
      'Leave out --sse. To encrypt on this side, see docs/guides/encryption.md.',
    );
  }
  return {
    detail: `A new object shows ${applied ? `the server-side encryption ${applied}` : 'no server-side encryption'}.`,
  };
}

export const featureChecks = (bucket: Bucket): FeatureChecks => ({
  conditions: (stored) => conditions(bucket, stored),
  checksums: () => checksums(bucket),
  versions: (stored) => versions(bucket, stored),
  sse: (stored) => sse(bucket, stored),
});
