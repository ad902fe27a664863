import type { KeyValue } from './changes.ts';
/** One key, or every key that starts with it. */
export interface KeyRange {
  key: Buffer;
  prefix: boolean;
}

/** A test for keys that are held as latin1 strings. The empty key never matches, because no client can write it. */
export function matcher({ key, prefix }: KeyRange): (name: string) => boolean {
  const text = key.toString('latin1');
  return (name) => name !== '' && (prefix ? name.startsWith(text) : name === text);
}

/** etcd's `range_end`: the first key after the range. A single zero byte means that the range has no end. */
export function rangeEnd({ key, prefix }: KeyRange): Buffer {
  if (!prefix) return Buffer.concat([key, Buffer.alloc(1)]);
  const last = key.findLastIndex((byte) => byte < 0xff);
  if (last < 0) return Buffer.alloc(1);
  const nextByte = key.readUInt8(last) + 1;
  return Buffer.from([...key.subarray(0, last), nextByte]);
}

/** The keys at one revision, whether a backup or the running cluster holds them. */
export interface State {
  revision: bigint;
  /**
   * The keys in a range, in order. `wanted` sees each key as latin1 text, and spares reading the values of the others.
   * `unwanted` is a part of the range that holds no wanted key, so that a running cluster need not list it.
   */
  read(range: KeyRange, wanted?: (name: string) => boolean, unwanted?: KeyRange): AsyncIterable<KeyValue>;
}
