// Cuts a JSON array of objects into those objects, so that only one is in memory at a time.
import { corrupt } from '../core/errors.ts';
import { formatBytes, MiB } from '../core/units.ts';

// Each object is held to these before `JSON.parse` sees it. The second bounds what parsing one object can allocate.
const MAX_OBJECT_SIZE = 32 * MiB;
const MAX_OBJECT_PARTS = 1000;

const code = (character: string) => character.charCodeAt(0);
const QUOTE = code('"');
const BACKSLASH = code('\\');
const COMMA = code(',');
const OPEN_BRACE = code('{');
const CLOSE_BRACE = code('}');
const OPEN_BRACKET = code('[');

/** Finds where one object ends. Whether it is valid JSON is left to the parser. */
class ObjectScanner {
  isComplete = false;
  #depth = 0;
  #parts = 0;
  #size = 0;
  #inString = false;
  #escaped = false;
  readonly #pieces: Uint8Array[] = [];

  /** Takes bytes from `start` until the object or the chunk ends, and returns where it stopped. */
  take(chunk: Uint8Array, start: number): number {
    let at = start;
    while (at < chunk.length && !this.isComplete) this.#step(chunk[at++]);
    this.#pieces.push(chunk.subarray(start, at));
    this.#size += at - start;
    if (this.#size > MAX_OBJECT_SIZE) throw corrupt(`An event is above its limit of ${formatBytes(MAX_OBJECT_SIZE)}.`);
    if (this.#parts > MAX_OBJECT_PARTS) throw corrupt(`An event is above its limit of ${MAX_OBJECT_PARTS} fields.`);
    return at;
  }

  text(): string {
    return Buffer.concat(this.#pieces).toString();
  }

  #step(byte: number | undefined): void {
    if (this.#inString) {
      this.#inString = this.#escaped || byte !== QUOTE;
      this.#escaped = !this.#escaped && byte === BACKSLASH;
      return;
    }
    if (byte === QUOTE) this.#inString = true;
    if (byte === OPEN_BRACE || byte === OPEN_BRACKET || byte === COMMA) this.#parts++;
    if (byte === OPEN_BRACE) this.#depth++;
    if (byte === CLOSE_BRACE) this.#depth--;
    this.isComplete = this.#depth === 0;
  }
}

type Place = 'start' | 'opened' | 'afterObject' | 'afterComma' | 'end';

/** The characters that may stand between the objects, and where each leads. */
const NEXT: Record<Place, Record<string, Place>> = {
  start: { '[': 'opened' },
  opened: { '{': 'afterObject', ']': 'end' },
  afterObject: { ',': 'afterComma', ']': 'end' },
  afterComma: { '{': 'afterObject' },
  end: {},
};
const WHITESPACE = ' \t\r\n';

const notAnArray = () => corrupt('It is not a JSON list of events.');

/** The text of each object in the array. */
export async function* objectsOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let place: Place = 'start';
  let object: ObjectScanner | undefined;
  for await (const chunk of chunks) {
    let at = 0;
    while (at < chunk.length) {
      if (object) {
        at = object.take(chunk, at);
        if (!object.isComplete) continue;
        yield object.text();
        object = undefined;
        continue;
      }
      const character = String.fromCharCode(chunk[at] ?? 0);
      const next: Place | undefined = WHITESPACE.includes(character) ? place : NEXT[place][character];
      if (!next) throw notAnArray();
      place = next;
      if (character === '{') object = new ObjectScanner();
      else at++;
    }
  }
  if (place !== 'end') throw notAnArray();
}
