// One zstd frame at a time: from node:zlib, or from WebAssembly on Node 20, which has no zstd.
import { once } from 'node:events';
import zlib from 'node:zlib';
import { corrupt, errno, isOutOfMemory, LifeboatError, messageOf, toLifeboatError } from '../../core/errors.ts';
import { free } from '../../core/memory.ts';
import { MiB, SECOND } from '../../core/units.ts';
import { damagedHeader, readFrameHeader } from './zstd-header.ts';

// Level 3 stores about 3% less and costs more CPU, which is what limits a backup.
const LEVEL = 1;
// A window that holds a whole frame, and a table that fits the CPU's first cache: a quarter less work, for the same size.
const WINDOW_LOG = 21;
const HASH_LOG = 13;
/** zlib's smallest output buffer. With this much to spare, a whole frame decompresses into one buffer. */
const SPARE_BYTES = 64;

const MIN_FRAME_SIZE = 9;
/** Up to this size, handing a frame to another thread costs more than decompressing it. */
const SMALL_FRAME = MiB / 16;

const hasNativeZstd = 'zstdCompress' in zlib;

let loading: Promise<Pick<typeof import('@bokuweb/zstd-wasm'), 'compress' | 'decompress'>> | undefined;

/** Starting takes milliseconds. The library never says that it has failed, so silence for this long must mean that. */
const WASM_START_TIME = 15 * SECOND;
/** The library's message when zstd refuses a frame. Code -64 is left out: it means that zstd had no memory. */
const WASM_REFUSAL = /^Failed to compress with code (?!-64$)/;

/** Node's own types leave this global out. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => unknown };

/** Node reserves about 10 GiB of addresses for any WebAssembly memory, however small, and `ulimit -v` counts them. */
function requireWasmMemory(): void {
  try {
    new WebAssembly.Memory({ initial: 1, maximum: 1 });
  } catch (cause) {
    if (!isOutOfMemory(cause)) throw cause;
    throw new LifeboatError(
      'no-memory',
      'This Node has no zstd, and could not reserve the address space to run it as WebAssembly.',
      'Set NODE_OPTIONS=--disable-wasm-trap-handler, lift the limit (`ulimit -v`, LimitAS), or use Node 24.',
      { cause },
    );
  }
}

async function loadWasm() {
  let timer: NodeJS.Timeout | undefined;
  try {
    requireWasmMemory();
    const imported = await import('@bokuweb/zstd-wasm');
    // A split bundle exposes this CommonJS package only as its default export.
    const module = imported.default;
    await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(new Error('no answer in time')), WASM_START_TIME);
      module.init().then(resolve, reject);
    });
    return module;
  } catch (cause) {
    if (cause instanceof LifeboatError) throw cause;
    const message = `This Node has no zstd, and could not start it as WebAssembly (${messageOf(cause)}).`;
    throw new LifeboatError('tool-failed', message, 'Install etcd-lifeboat again, or use Node 24.', { cause });
  } finally {
    clearTimeout(timer);
  }
}

function wasm() {
  loading ??= loadWasm();
  return loading;
}

const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** More than the frame of any input of this size can take. Pages that are never written take no memory. */
const roomFor = (size: number) => size + Math.ceil(size / 128) + 1024;

export async function compressFrame(plain: Buffer): Promise<Buffer> {
  if (!hasNativeZstd) {
    const zstd = await wasm();
    return asBuffer(zstd.compress(plain, LEVEL));
  }
  const options = {
    // With all of the input and room for all of the output, zstd makes the frame in one step, and copies neither.
    flush: zlib.constants.ZSTD_e_end,
    chunkSize: roomFor(plain.length),
    pledgedSrcSize: plain.length,
    params: {
      [zlib.constants.ZSTD_c_compressionLevel]: LEVEL,
      [zlib.constants.ZSTD_c_checksumFlag]: 1,
      [zlib.constants.ZSTD_c_windowLog]: WINDOW_LOG,
      [zlib.constants.ZSTD_c_hashLog]: HASH_LOG,
    },
  };
  // `zstdCompress` would hide its output buffer, and leave it to the collector.
  const compressor = zlib.createZstdCompress(options);
  compressor.write(plain);
  const [output] = (await once(compressor, 'data')) as [Buffer];
  compressor.close();
  const frame = Buffer.from(output);
  free(output.buffer);
  return frame;
}

async function decompress(frame: Buffer, size: number): Promise<Buffer> {
  if (!hasNativeZstd) {
    const zstd = await wasm();
    return asBuffer(zstd.decompress(frame as Uint8Array<ArrayBuffer>));
  }
  // zlib refuses a limit of 0.
  const options = { chunkSize: size + SPARE_BYTES, maxOutputLength: Math.max(size, 1) };
  if (size <= SMALL_FRAME) return zlib.zstdDecompressSync(frame, options);
  return new Promise((resolve, reject) => {
    zlib.zstdDecompress(frame, options, (error, plain) => (error ? reject(error) : resolve(plain)));
  });
}

/** Whether zstd found fault with the frame. Any other failure is this machine's, and must not condemn a snapshot. */
function blamesFrame(error: unknown): boolean {
  if (error instanceof LifeboatError || isOutOfMemory(error)) return false;
  if (!hasNativeZstd) return WASM_REFUSAL.test(messageOf(error));
  // The last two are a frame that ends early, and one that holds more than it claims.
  return /^(ZSTD_error_.*|Z_BUF_ERROR|ERR_BUFFER_TOO_LARGE)$/.test(errno(error) ?? '');
}

/** Decompresses exactly one frame. One that claims more than `limit` bytes is refused before any allocation. */
export async function decompressFrame(frame: Buffer, limit: number): Promise<Buffer> {
  const size = readFrameHeader(frame).contentSize;
  if (size === undefined || frame.length < MIN_FRAME_SIZE) throw damagedHeader();
  if (size > limit) throw corrupt(`A zstd frame claims ${size} bytes, above its limit of ${limit}.`);
  let plain: Buffer;
  try {
    plain = await decompress(frame, size);
  } catch (error) {
    if (!blamesFrame(error)) throw toLifeboatError(error);
    throw corrupt('A zstd frame is damaged.', error);
  }
  if (plain.length !== size) throw corrupt('A zstd frame is cut short.');
  return plain;
}
