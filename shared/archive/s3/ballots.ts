// How writers agree on one key's content in a store that has no conditional writes. This is Paxos, with objects of
// unique names in place of messages. It needs only that a listing shows every finished write: no clock, and no lock
// that a killed writer could leave held. A writer casts a claim and then a vote, and lists the ballots after each. If
// a higher one is there, it starts again above that. Otherwise it writes the vote's content to the key.
import { randomBytes } from 'node:crypto';
import { collect, sleep } from '../../core/async.ts';
import { LifeboatError } from '../../core/errors.ts';
import type { Bucket } from './bucket.ts';
import { discard } from './discard.ts';
import { createIfAbsent, putPlainly, type SmallObject, type Written } from './put-object.ts';
import { listingLags } from './write-errors.ts';

const MAX_BALLOTS = 20;
/** Writers that outbid each other wait for a random part of this, times the number of their tries. */
const BACKOFF_MS = 100;
const ROUND_DIGITS = 6;
const BALLOT_NAME = /^\d{6}-[0-9a-f]{16}\.(claim|vote)$/;

const INFIX = '.ballot-';

export const isBallot = (key: string) => BALLOT_NAME.test(key.split(INFIX)[1] ?? '');

const tooManyWriters = (key: string) =>
  new LifeboatError('conflict', `Too many others are writing ${key}.`, 'Nothing was overwritten. Try again.');

/** One writer's part in settling one key. */
class Voter {
  readonly written: Written[] = [];
  hasVoted = false;
  readonly #bucket: Bucket;
  readonly #object: SmallObject;
  readonly #prefix: string;
  readonly #id = randomBytes(8).toString('hex');
  #highestRound = 0;

  constructor(bucket: Bucket, object: SmallObject) {
    this.#bucket = bucket;
    this.#object = object;
    this.#prefix = object.key + INFIX;
  }

  /** The content that is agreed on, or undefined if another writer came between. */
  async holdBallot(): Promise<Buffer | undefined> {
    const ballot = `${String(this.#highestRound + 1).padStart(ROUND_DIGITS, '0')}-${this.#id}`;
    const earlier = await this.#cast(`${ballot}.claim`, Buffer.from('claim\n'));
    if (!earlier) return undefined;

    // An earlier vote may already have won, so the latest one takes the place of our own content.
    const lastVote = earlier.findLast((name) => name.endsWith('.vote'));
    const content = lastVote ? (await this.#bucket.get(this.#prefix + lastVote))?.body : this.#object.body;
    if (!content) return undefined;

    this.hasVoted = true;
    return (await this.#cast(`${ballot}.vote`, content)) && content;
  }

  /** Writes a claim or a vote. Returns the names of all of them, in order, or undefined if a higher one is there. */
  async #cast(name: string, body: Buffer): Promise<string[] | undefined> {
    this.written.push(await putPlainly(this.#bucket, { ...this.#object, key: this.#prefix + name, body }));
    const objects = await collect(this.#bucket.list(this.#prefix));
    const names = objects.map(({ key }) => key.slice(this.#prefix.length)).filter((each) => BALLOT_NAME.test(each));
    if (!names.includes(name)) throw listingLags(this.#bucket, this.#object.key);
    const highest = names.sort().at(-1) ?? name;
    this.#highestRound = Number.parseInt(highest, 10);
    return highest === name ? names : undefined;
  }
}

/** False means that the key holds other content. Of several writers at once, exactly one wins. */
export async function createByBallot(bucket: Bucket, object: SmallObject): Promise<boolean> {
  const voter = new Voter(bucket, object);
  let stored = await bucket.get(object.key);
  try {
    for (let attempt = 1; !stored; attempt++) {
      if (attempt > MAX_BALLOTS) throw tooManyWriters(object.key);
      const agreed = await voter.holdBallot();
      // This reads the key first. Votes are removed only once it exists, so if it does not, the ballot saw them all.
      if (agreed) await createIfAbsent(bucket, { ...object, body: agreed });
      else await sleep(Math.random() * BACKOFF_MS * attempt, bucket.signal);
      stored = await bucket.get(object.key);
    }
    return stored.body.equals(object.body);
  } finally {
    // Until the key exists, a vote may be the only record of what was agreed.
    const spent = stored || !voter.hasVoted ? voter.written : [];
    for (const { key, versionId } of spent) await discard(bucket, key, versionId);
  }
}
