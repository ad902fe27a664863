// A value that changes, in a place where nothing is overwritten. Each change creates the next numbered object.
import * as z from 'zod';
import { collect, inParallel } from '../core/async.ts';
import { encodeDocument, FORMAT_VERSION, formatVersion, parseUnlessDamaged } from '../model/document.ts';
import type { ObjectStore } from './object-store.ts';

/** The numbers count down, so that the newest is listed first, even where the older ones may not be deleted. */
const FIRST_NUMBER = 9_999_999_999;
const NUMBERED = /^(\d{10})\.json$/;
/** How many older objects one change removes. */
const SWEPT_AT_ONCE = 8;

const recordSchema = z.object({ formatVersion, value: z.record(z.string(), z.unknown()) });

type Value = Record<string, unknown>;

export interface Reading {
  /** Of the next change. */
  next: number;
  value?: Value;
  /** By the store's clock. */
  modified?: number;
}

export class Register {
  readonly #objects: ObjectStore;
  readonly #prefix: string;

  /** Its objects are `<name>.<number>.json`. */
  constructor(objects: ObjectStore, name: string) {
    this.#objects = objects;
    this.#prefix = `${name}.`;
  }

  /** A damaged object counts as no value, so that it never stops a backup. */
  async read(): Promise<Reading> {
    let vanished: number | undefined;
    for (;;) {
      const [newest] = await collect(this.#numbers(), 1);
      if (newest === undefined) return { next: FIRST_NUMBER };
      const next = newest - 1;
      if (newest === vanished) return { next };
      const key = this.#keyOf(newest);
      const stored = await this.#objects.get(key);
      const value = stored && parseUnlessDamaged(recordSchema, stored.body, key)?.value;
      if (stored) return { next, value, modified: stored.modified };
      // It was replaced between the listing and the read.
      vanished = newest;
    }
  }

  /** Makes the change that follows a reading. False means that another change came first. */
  async write(number: number, value: Value): Promise<boolean> {
    const key = this.#keyOf(number);
    const body = encodeDocument({ formatVersion: FORMAT_VERSION, value });
    if (!(await this.#objects.create(key, body, 'application/json'))) return false;

    // The number may have been free only because a later change had removed its first object.
    const [newest = number, ...older] = await collect(this.#numbers(), SWEPT_AT_ONCE + 1);
    await inParallel(older, (each) => this.#objects.discard(this.#keyOf(each)));
    return newest >= number;
  }

  #keyOf(number: number): string {
    return `${this.#prefix}${String(number).padStart(String(FIRST_NUMBER).length, '0')}.json`;
  }

  async *#numbers(): AsyncGenerator<number> {
    for await (const { key } of this.#objects.list(this.#prefix)) {
      const number = key.slice(this.#prefix.length).match(NUMBERED)?.[1];
      if (number) yield Number(number);
    }
  }
}
