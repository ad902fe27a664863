// The sets of recipients that a cluster's backups were ever encrypted to. They tell a reader which identity it needs,
// and a writer that it must not store plain objects. Nothing is ever encrypted to a recipient that is read from here.
import * as z from 'zod';
import { collect, inParallel } from '../core/async.ts';
import { LifeboatError } from '../core/errors.ts';
import { ENCRYPTED_FORMAT, encodeDocument, formatVersion, parseUnlessDamaged } from '../model/document.ts';
import { RECIPIENT_SET_PATTERN, type RecipientSets, recipientSetOf, recipientsSchema } from '../model/recipients.ts';
import type { Archive } from './archive.ts';

const setSchema = z.object({ formatVersion, recipients: recipientsSchema });

export const encryptionRequired = (root: string) =>
  new LifeboatError(
    'encryption-required',
    `The backups of ${root} are encrypted, and no recipient was given. Nothing was stored.`,
    "Give --recipient (LIFEBOAT_RECIPIENTS) from your own records; a deployment's come with --stack. To store this unencrypted all the same, give --no-encryption.",
  );

export class RecipientsFolder {
  readonly #archive: Archive;
  readonly #prefix: string;
  #isRecorded = false;

  constructor(archive: Archive) {
    this.#archive = archive;
    // Among the marks, where every writer has rights, and earlier releases pass over what is not a snapshot's.
    this.#prefix = `${archive.root}/marks/recipients/`;
  }

  /** Comes before each write of etcd's data. It records the writer's recipients, or refuses one that has forgotten them. */
  async admitWriter(): Promise<void> {
    const { codec, objects, root } = this.#archive;
    if (codec.noEncryption || this.#isRecorded) return;
    const names = await this.names();
    if (!codec.encrypts) {
      if (names.length) throw encryptionRequired(root);
      return;
    }
    const { recipients } = codec;
    const name = recipientSetOf(recipients);
    if (!names.includes(name)) {
      const document = encodeDocument({ formatVersion: ENCRYPTED_FORMAT, recipients });
      await objects.create(this.#keyOf(name), document, 'application/json');
    }
    this.#isRecorded = true;
  }

  /** A damaged record is left out: the objects that it describes can still be opened. */
  async sets(): Promise<RecipientSets> {
    const sets: RecipientSets = {};
    await inParallel(await this.names(), async (name) => {
      const stored = await this.#archive.objects.get(this.#keyOf(name));
      const recipients = stored && parseUnlessDamaged(setSchema, stored.body, this.#keyOf(name))?.recipients;
      if (recipients && recipientSetOf(recipients) === name) sets[name] = recipients;
    });
    return sets;
  }

  #keyOf(name: string): string {
    return `${this.#prefix}${name}.json`;
  }

  async names(): Promise<string[]> {
    const objects = await collect(this.#archive.objects.list(this.#prefix));
    const names = objects.map(({ key }) => key.slice(this.#prefix.length).replace(/\.json$/, ''));
    return names.filter((name) => RECIPIENT_SET_PATTERN.test(name));
  }
}
