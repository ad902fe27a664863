// The plain document beside each recovery kit. It holds nothing secret. docs/internals/storage.md describes each field.

import * as z from 'zod';
import { count, digest, ENCRYPTED_FORMAT, time } from './document.ts';
import { ID_PATTERN } from './ids.ts';

const authoritySchema = z.object({
  subject: z.string(),
  /** Of the public key, so that a CA stays the same one when its certificate is renewed. */
  publicKeySha256: digest,
});

export const kitSchema = z.object({
  formatVersion: z.literal(ENCRYPTED_FORMAT),
  id: z.string().regex(ID_PATTERN),
  createdAt: time,
  host: z.string().min(1),
  /** What was asked for, sorted: `kubeadm`, `k3s`, and full paths. */
  sources: z.array(z.string()),
  files: count,
  object: z.object({ size: count, sha256: digest }),
  encryption: z.object({ recipients: z.array(z.string()).min(1) }),
  /** Tells a writer, which cannot open the kit, whether the files have changed. */
  stamp: z.object({ of: z.string(), sha256: digest }),
  authorities: z.array(authoritySchema),
  /** As stored values name them, such as `aescbc:v1:key1`. */
  encryptionKeys: z.array(z.string()),
});

export type Kit = z.infer<typeof kitSchema>;
export type Authority = z.infer<typeof authoritySchema>;

type Origin = Pick<Kit, 'host' | 'sources'>;

/** A kit takes the place only of one that the same host made from the same sources. */
export const seriesOf = ({ host, sources }: Origin) => JSON.stringify([host, sources]);
