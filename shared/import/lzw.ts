import { corrupt } from '../core/errors.ts';

// Codes below 256 stand for single bytes. Two control codes follow, and the stream defines the rest as it goes.
const CLEAR = 256;
const END = 257;
const FIRST_FREE_CODE = 258;
const NO_CODE = -1;
// A code's width in bits grows with the table.
const MIN_WIDTH = 9;
const MAX_WIDTH = 12;
const TABLE_SIZE = 1 << MAX_WIDTH;
const OUTPUT_SIZE = 256 * 1024;

/**
 * Go's LZW stream, low bits first with 8-bit literals: gardener's `.Z`. It is not the format of Unix `compress`.
 * This streams, since a file may be larger than memory.
 */
export async function* unlzw(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  // A code's text is the text of its prefix code, and then its suffix byte.
  const prefixes = new Uint16Array(TABLE_SIZE);
  const suffixes = Uint8Array.from({ length: TABLE_SIZE }, (_, code) => code);
  const lengths = new Uint16Array(TABLE_SIZE).fill(1);
  // Input that is not yet a whole code, and how many bits of it there are.
  let bits = 0;
  let held = 0;
  let width = MIN_WIDTH;
  // The code to define next, the code that was read last, and the first byte of that one's text.
  let next = FIRST_FREE_CODE;
  let previous = NO_CODE;
  let first = 0;
  let output = Buffer.alloc(OUTPUT_SIZE);
  let used = 0;

  for await (const chunk of source) {
    for (const byte of chunk) {
      bits |= byte << held;
      held += 8;
      if (held < width) continue;
      const code = bits & ((1 << width) - 1);
      bits >>= width;
      held -= width;
      if (code === END) {
        yield output.subarray(0, used);
        return;
      }
      if (code === CLEAR) {
        width = MIN_WIDTH;
        next = FIRST_FREE_CODE;
        previous = NO_CODE;
        continue;
      }
      const grows = previous !== NO_CODE && next < TABLE_SIZE;
      if (code > next || (code === next && !grows)) throw corrupt('The LZW stream holds a code that it never defined.');
      if (grows) {
        // The new code ends with the first byte of this code's text. That byte is corrected below, once it is known.
        // The guess is right in the one case where it is used, which is when this code is the new one.
        prefixes[next] = previous;
        suffixes[next] = first;
        lengths[next] = (lengths[previous] ?? 0) + 1;
      }
      // The chain of prefixes gives the text from its last byte to its first.
      const length = lengths[code] ?? 0;
      let link = code;
      for (let at = used + length - 1; at >= used; at--) {
        output[at] = suffixes[link] ?? 0;
        link = prefixes[link] ?? 0;
      }
      first = output[used] ?? 0;
      used += length;
      if (grows) {
        suffixes[next] = first;
        next++;
      }
      if (next === 1 << width && width < MAX_WIDTH) width++;
      previous = code;
      // No text is longer than the table, so the next one still fits.
      if (used < OUTPUT_SIZE - TABLE_SIZE) continue;
      yield output.subarray(0, used);
      output = Buffer.alloc(OUTPUT_SIZE);
      used = 0;
    }
  }
  throw corrupt('The LZW stream is cut short.');
}
