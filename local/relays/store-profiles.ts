// Imitations of other S3 servers, for a relay in front of MinIO.
// docs/reference/s3-compatible.md gives the sources.
import { type Call, type Intercept, type Reply, refusal } from './aws.ts';

type Answer = [status: number, code: string];
/** A header is left to MinIO, dropped without a word, or answered with an error. */
type Treatment = 'kept' | 'ignored' | Answer;

export interface Profile {
  conditionalPut?: Treatment;
  conditionalComplete?: Treatment;
  checksums?: Treatment;
  sse?: Treatment;
  /** The operations that are answered with 501. */
  lacks?: string[];
  /** Whether every part but the last must have the same size. */
  equalParts?: boolean;
}

const NOT_IMPLEMENTED: Answer = [501, 'NotImplemented'];
const NO_VERSIONS = ['PutBucketVersioning', 'ListObjectVersions', 'PutBucketPolicy'];

/** Where a store's releases differ, its profile has the least that was reported. */
export const PROFILES = {
  b2: {
    conditionalPut: NOT_IMPLEMENTED,
    conditionalComplete: NOT_IMPLEMENTED,
    checksums: [400, 'InvalidArgument'],
    lacks: ['PutBucketLifecycleConfiguration', 'PutBucketPolicy'],
  },
  ceph: { conditionalComplete: 'ignored', checksums: 'ignored' },
  garage: { conditionalPut: 'ignored', conditionalComplete: 'ignored', sse: 'ignored', lacks: NO_VERSIONS },
  r2: {
    conditionalComplete: 'ignored',
    checksums: NOT_IMPLEMENTED,
    sse: NOT_IMPLEMENTED,
    lacks: NO_VERSIONS,
    equalParts: true,
  },
  google: {
    conditionalPut: 'ignored',
    conditionalComplete: 'ignored',
    checksums: [403, 'SignatureDoesNotMatch'],
    sse: 'ignored',
    lacks: [...NO_VERSIONS, 'PutBucketLifecycleConfiguration'],
  },
} satisfies Record<string, Profile>;

const CHECKSUM_HEADER = /^x-amz-(sdk-)?checksum-/;
const CHECKSUM_ELEMENT = /<Checksum\w+>[^<]*<\/Checksum\w+>/g;

function treatmentOf(profile: Profile, { operation }: Call, header: string): Treatment | undefined {
  if (CHECKSUM_HEADER.test(header)) {
    // MinIO, behind the imitation, fails these without a checksum.
    const needsOne = ['PutBucketLifecycleConfiguration', 'DeleteObjects'].includes(operation);
    return needsOne && profile.checksums === 'ignored' ? undefined : profile.checksums;
  }
  if (header.startsWith('x-amz-server-side-encryption')) return profile.sse;
  if (header !== 'if-none-match') return undefined;
  return operation === 'PutObject' ? profile.conditionalPut : profile.conditionalComplete;
}

export function imitate(profile: Profile): Intercept {
  const partSizes = new Map<string, number[]>();

  function refuseUnequalParts(call: Call): Reply | undefined {
    const uploadId = call.query.get('uploadId') ?? '';
    const sizes = partSizes.get(uploadId) ?? [];
    if (call.operation === 'UploadPart') {
      sizes[Number(call.query.get('partNumber')) - 1] = call.body.length;
      partSizes.set(uploadId, sizes);
    }
    const areUnequal = call.operation === 'CompleteMultipartUpload' && new Set(sizes.slice(0, -1)).size > 1;
    return areUnequal ? refusal(call, 400, 'InvalidPart') : undefined;
  }

  return (call, forward) => {
    if (profile.lacks?.includes(call.operation)) return refusal(call, ...NOT_IMPLEMENTED);
    const refused = profile.equalParts && refuseUnequalParts(call);
    if (refused) return refused;

    const headers = { ...call.headers };
    for (const name of Object.keys(headers)) {
      const treatment = treatmentOf(profile, call, name);
      if (Array.isArray(treatment)) return refusal(call, ...treatment);
      if (treatment === 'ignored') delete headers[name];
    }
    const dropsChecksums = profile.checksums === 'ignored' && call.operation === 'CompleteMultipartUpload';
    if (dropsChecksums) return forward({ headers, body: Buffer.from(String(call.body).replace(CHECKSUM_ELEMENT, '')) });
    const isChanged = Object.keys(headers).length < Object.keys(call.headers).length;
    return forward(isChanged ? { headers, body: call.body } : undefined);
  };
}
