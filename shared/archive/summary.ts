// Copies of many small documents in one object, so that reading them all takes two requests and not one for each.
// It decides nothing: a copy is used only for an object that a listing has just shown, at the same size and time.
// A replaced summary that can only be hidden, as under Object Lock, is freed after the undo period.
import { basename } from 'node:path/posix';
import * as z from 'zod';
import { inParallel } from '../core/async.ts';
import { sha256 } from '../core/bytes.ts';
import { count, digest } from '../model/document.ts';
import type { Archive } from './archive.ts';
import { ifAble } from './if-able.ts';
import type { ObjectStore } from './object-store.ts';
import type { ObjectInfo } from './objects.ts';
import { Register } from './register.ts';

/** No summary is begun for fewer documents. */
export const WORTH_A_SUMMARY = 50;
/** It is written again once this many documents are not in it, or no longer exist. */
const WORTH_A_CHANGE = 4;

const copySchema = z.object({ name: z.string(), size: count, modified: z.number(), sha256: digest, text: z.string() });
const summarySchema = z.object({ documents: z.array(copySchema) });

type Copy = z.infer<typeof copySchema>;

export const isSummary = ({ root }: Archive, key: string) =>
  /^\/marks\/summaries\/\w+\.\d+\.json$/.test(key.slice(root.length));

function copiesIn(value: unknown): Map<string, Copy> {
  const documents = summarySchema.safeParse(value).data?.documents ?? [];
  return new Map(documents.filter((copy) => sha256(copy.text) === copy.sha256).map((copy) => [copy.name, copy]));
}

function copyOf(object: ObjectInfo, copies: Map<string, Copy>): Copy | undefined {
  const copy = copies.get(basename(object.key));
  return copy?.size === object.size && copy.modified === object.modified ? copy : undefined;
}

/** Make one for each reading. A folder has none: its files are cheap to read, and their times prove nothing. */
export class Summary {
  readonly #objects: ObjectStore;
  readonly #register: Register;
  #copies?: Promise<Map<string, Copy>>;

  constructor({ objects, root }: Archive, of: 'manifests' | 'runs') {
    this.#objects = objects;
    this.#register = new Register(objects, `${root}/marks/summaries/${of}`);
  }

  /** As `ObjectStore.get` would give it. Undefined means that the object itself must be read, which also shows any failure. */
  async get(object: ObjectInfo): Promise<{ body: Buffer; modified: number } | undefined> {
    if (this.#objects.kind === 'folder') return undefined;
    this.#copies ??= ifAble(this.#register.read()).then((reading) => copiesIn(reading?.value));
    const copy = copyOf(object, await this.#copies);
    return copy && { body: Buffer.from(copy.text), modified: copy.modified };
  }

  /** `listed` are all the documents that it should hold. Of two writers, either may win. */
  async refresh(listed: ObjectInfo[]): Promise<void> {
    const { next, value } = await this.#register.read();
    // One that exists is kept up to date however few are left, or its copies would outlive what was pruned.
    if (!value && listed.length < WORTH_A_SUMMARY) return;
    const copies = copiesIn(value);
    const kept = listed.filter((object) => copyOf(object, copies)).length;
    if (Math.max(listed.length, copies.size) - kept < WORTH_A_CHANGE) return;
    const documents = await inParallel(listed, async (object) => copyOf(object, copies) ?? (await this.#copy(object)));
    await this.#register.write(next, { documents: documents.filter(Boolean) });
  }

  async #copy(object: ObjectInfo): Promise<Copy | undefined> {
    const text = (await this.#objects.get(object.key))?.body.toString();
    if (text === undefined) return undefined;
    return { name: basename(object.key), size: object.size, modified: object.modified, sha256: sha256(text), text };
  }
}
