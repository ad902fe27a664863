// What Kubernetes leaves in etcd.

import { startsWith } from '../core/bytes.ts';
import type { Bolt } from '../snapshot/bolt.ts';
import { eachRecord } from '../snapshot/keyspace.ts';
import { decodeFields } from '../snapshot/records.ts';

/** A colon ends the key's name, unless it is part of a time of day: k3s names its keys after one. */
const ENCRYPTION_PREFIX = /^k8s:enc:(\w+:v\d+:(?:[^:\p{Cc}\ufffd]|(?<=\d\d):(?=\d\d[:Z+-]))+):/u;
export const MAX_ENCRYPTION_PREFIX = 256;

/** The provider and key that a value is encrypted with, such as `aescbc:v1:key1`. */
export function encryptionOf(value: Buffer): string | undefined {
  const head = value.toString('utf8', 0, MAX_ENCRYPTION_PREFIX);
  return head.match(ENCRYPTION_PREFIX)?.[1];
}

export interface ValueKind {
  kind?: string;
  apiVersion?: string;
  encryptedWith?: string;
}

export const PROTOBUF_MAGIC = Buffer.from('k8s\0');
export const JSON_START = Buffer.from('{');

/** After the magic comes an envelope. Its field 1 is a message with the API version (1) and the kind (2). */
function describeProtobuf(value: Buffer): ValueKind {
  const envelope = decodeFields(value.subarray(PROTOBUF_MAGIC.length));
  const typeMeta = decodeFields(envelope.bytes[1] ?? Buffer.alloc(0));
  return { kind: typeMeta.bytes[2]?.toString(), apiVersion: typeMeta.bytes[1]?.toString() };
}

function describeJson(value: Buffer): ValueKind {
  const { kind, apiVersion } = JSON.parse(value.toString());
  if (typeof kind !== 'string' || typeof apiVersion !== 'string') return {};
  return { kind, apiVersion };
}

/** What a value is, if Kubernetes wrote it: built-in types as protobuf, custom resources as JSON. */
export function describeValue(value: Buffer): ValueKind {
  const encryptedWith = encryptionOf(value);
  if (encryptedWith) return { encryptedWith };
  try {
    if (startsWith(value, PROTOBUF_MAGIC)) return describeProtobuf(value);
    return startsWith(value, JSON_START) ? describeJson(value) : {};
  } catch {
    // Any program may store a value that only begins like one of Kubernetes'.
    return {};
  }
}

/** The "self-described" tag, with which Kubernetes begins all its CBOR. */
export const CBOR_MAGIC = Buffer.from([0xd9, 0xd9, 0xf7]);

/** Whether an API server wrote the value, even if we cannot read it. */
export function isKubernetes(value: Buffer): boolean {
  const { kind, encryptedWith } = describeValue(value);
  return Boolean(kind ?? encryptedWith) || startsWith(value, CBOR_MAGIC);
}

/** The encryption keys that the live values need. */
export async function encryptionKeys(bolt: Bolt): Promise<string[]> {
  const byKey = new Map<string, string>();
  await eachRecord(bolt, (name, { value, deleted }) => {
    const needed = !deleted && encryptionOf(value);
    if (needed) byKey.set(name, needed);
    else byKey.delete(name);
  });
  return [...new Set(byKey.values())].sort();
}
