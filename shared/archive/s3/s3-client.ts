import { S3Client } from '@aws-sdk/client-s3';
import { bucketRegionIn, clientConfig, endpointOf, usesPathStyle } from '../../core/aws/clients.ts';
import { routeConfig, type S3Route } from './s3-route.ts';

export interface BucketClient {
  client: S3Client;
  /** The bucket's region, once S3 has said that it is not the one that is set. */
  foundIn?: string;
}

/**
 * Moves the client to the region that S3 names, for good. The SDK's `followRegionRedirects` forgets the region after
 * each request, so every part of an upload would be sent twice, and a link would be signed for the wrong region.
 */
function followBucket(client: S3Client): BucketClient {
  const followed: BucketClient = { client };
  const configured = client.config.region;
  client.config.region = async () => followed.foundIn ?? configured();
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const asked = await client.config.region();
        try {
          return await next(args);
        } catch (error) {
          const region = bucketRegionIn(error);
          // A new bucket goes where the user said, or nowhere.
          if (!region || region === asked || commandName === 'CreateBucketCommand') throw error;
          followed.foundIn = region;
          return next(args);
        }
      },
    { step: 'initialize' },
  );
  return followed;
}

/** By the way to the bucket, and then by its name. They outlive a run, and so do their connections. */
const clients = new Map<S3Route | string | undefined, Map<string, BucketClient>>();

export function clientFor(bucket: string, route: S3Route | undefined): BucketClient {
  const way = route ?? endpointOf('S3');
  const byBucket = clients.get(way) ?? new Map<string, BucketClient>();
  clients.set(way, byBucket);
  const known = byBucket.get(bucket);
  if (known) return known;

  const client = new S3Client({
    ...clientConfig('S3'),
    forcePathStyle: usesPathStyle(),
    // Readers check their own SHA-256, which covers more.
    responseChecksumValidation: 'WHEN_REQUIRED',
    // Otherwise each part opens a connection of its own, and waits a round trip before it sends.
    expectContinueHeader: false,
    ...(route && routeConfig(route)),
  });
  const made = followBucket(client);
  byBucket.set(bucket, made);
  return made;
}
