import { randomBytes } from 'node:crypto';
import zlib from 'node:zlib';
import { afterEach, expect, test, vi } from 'vitest';
import { compressFrame, decompressFrame } from '../../shared/archive/codec/zstd.ts';

afterEach(() => vi.restoreAllMocks());

const plain = Buffer.from('some text, '.repeat(100));

test.each([0, 1, 3000, 7112, 131_073, 2 ** 21, 9_000_000])(
  '%i bytes that do not compress come back whole',
  async (size) => {
    const bytes = randomBytes(size);
    expect((await decompressFrame(await compressFrame(bytes), size)).equals(bytes)).toBe(true);
  },
);

test.each([
  ['no-memory', new RangeError('Array buffer allocation failed')],
  ['no-memory', Object.assign(new Error('Allocation error'), { code: 'ZSTD_error_memory_allocation' })],
  ['internal', Object.assign(new Error('Initialization failed'), { code: 'ERR_ZLIB_INITIALIZATION_FAILED' })],
])("a failure of the decoder itself is %s, and not the frame's fault: %s", async (code, cause) => {
  vi.spyOn(zlib, 'zstdDecompress').mockImplementation((_frame, _options, done) => done(cause));
  vi.spyOn(zlib, 'zstdDecompressSync').mockImplementation(() => {
    throw cause;
  });
  for (const bytes of [plain, Buffer.alloc(1_000_000)])
    await expect(decompressFrame(await compressFrame(bytes), bytes.length)).rejects.toMatchObject({ code, cause });
});

test('a frame that is cut or changed anywhere is still corrupt, unless it gives the same bytes', async () => {
  const frame = await compressFrame(plain);
  for (let at = 0; at < frame.length; at++) {
    const changed = Buffer.from(frame);
    changed[at] ^= 0x41;
    for (const damaged of [changed, frame.subarray(0, at)]) {
      const outcome = await decompressFrame(damaged, plain.length).catch(({ code }) => code);
      expect([plain, 'corrupt']).toContainEqual(outcome);
    }
  }
});
