// A digest that says nothing of any key's name or value. It ties the runs of a writer that encrypts.
import { sha256 } from '../core/bytes.ts';
import { type Digests, OUTLINE_LENGTH } from '../model/digests.ts';
import type { Item } from './page.ts';
import { decodeKeyValue, digestOf, revisionOf } from './records.ts';

/** A sum of hashes, so that the order does not count: etcd lists and deletes keys in the order of their names. */
export class Outline {
  #sum = 0n;

  add(line: string): this {
    this.#sum += BigInt(`0x${sha256(line).slice(0, OUTLINE_LENGTH)}`);
    return this;
  }

  digest(): string {
    return this.#sum.toString(16).padStart(OUTLINE_LENGTH, '0').slice(-OUTLINE_LENGTH);
  }
}

/** Both digests of one revision's records. */
export function digestsOf(records: Iterable<Item>): Required<Digests> {
  const outline = new Outline();
  // In one pass, since the records of a watch are decoded as they are asked for.
  function* outlined() {
    for (const record of records) {
      const { key, value, createRevision, version, lease } = decodeKeyValue(record.value);
      outline.add(`${key.length} ${value.length} ${createRevision} ${revisionOf(record.key)} ${version} ${lease}\n`);
      yield record;
    }
  }
  const full = digestOf(outlined());
  return { full, outline: outline.digest() };
}
