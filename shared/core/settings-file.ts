// Reads the files that users write or name as settings. One that is named by mistake may be a snapshot, or have no end.
import { closeSync, createReadStream, openSync, readSync, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { hasCode, usage } from './errors.ts';
import { MiB } from './units.ts';

/** docs/reference/cli.md states both. A system's bundle of CAs can pass 1 MiB. */
export const SETTINGS_LIMIT = MiB;
export const CERTIFICATES_LIMIT = 4 * MiB;

const CHUNK_SIZE = 16 * 1024;

/** A text file as editors save it: Notepad may add a byte order mark, and PowerShell's `>` writes UTF-16. */
export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes);

interface Reading {
  limit?: number;
  /** For a file that cannot be read: throws the caller's own error, or gives the text to use instead. */
  orElse?(cause: unknown): string;
}

/** Counts the bytes as they come, since a pipe or a device has no size to ask for. */
class LimitedText {
  readonly #name: string;
  readonly #limit: number;
  readonly #chunks: Buffer[] = [];
  #size = 0;

  constructor(name: string, limit: number) {
    this.#name = name;
    this.#limit = limit;
  }

  add(chunk: Buffer): void {
    this.#size += chunk.length;
    if (this.#size > this.#limit) {
      throw usage(
        `${this.#name} is larger than ${this.#limit / MiB} MiB, which is the limit for a file of its kind.`,
        'Check that this is the file that you meant.',
      );
    }
    this.#chunks.push(Buffer.from(chunk));
  }

  toString(): string {
    return decodeText(Buffer.concat(this.#chunks)).replace(/\r\n?/g, '\n');
  }
}

function readWhole(path: string, limit: number): string {
  const text = new LimitedText(path, limit);
  const chunk = Buffer.allocUnsafe(CHUNK_SIZE);
  const file = openSync(path, 'r');
  try {
    for (let size = readSync(file, chunk); size > 0; size = readSync(file, chunk)) text.add(chunk.subarray(0, size));
  } finally {
    closeSync(file);
  }
  return text.toString();
}

/** No handler can run while a read waits for a pipe, so meanwhile a signal must end the process by itself. */
function withoutSignalHandlers(read: () => string): string {
  const handlers = (['SIGINT', 'SIGTERM', 'SIGHUP'] as const).flatMap((signal) =>
    process.listeners(signal).map((handler) => ({ signal, handler })),
  );
  for (const { signal, handler } of handlers) process.off(signal, handler);
  try {
    return read();
  } finally {
    for (const { signal, handler } of handlers) process.on(signal, handler);
  }
}

/** A pipe gives its content only once, and a command may ask for a setting several times. */
const piped = new Map<string, string>();

/** The text of a file, however an editor saved it, with `\n` as its line end. */
export function readSettingsFile(path: string, { limit = SETTINGS_LIMIT, orElse }: Reading = {}): string {
  try {
    if (statSync(path).isFile()) return readWhole(path, limit);
    const text = piped.get(path) ?? withoutSignalHandlers(() => readWhole(path, limit));
    piped.set(path, text);
    return text;
  } catch (cause) {
    if (!orElse || hasCode(cause, 'usage')) throw cause;
    return orElse(cause);
  }
}

/** The same in the middle of a run, which must go on while a pipe waits for a passphrase. `-` is the standard input. */
export async function readSettingsInput(path: string, { limit = SETTINGS_LIMIT, orElse }: Reading): Promise<string> {
  const isStdin = path === '-';
  try {
    if (!isStdin && statSync(path).isFile()) return readWhole(path, limit);
    if (!piped.has(path)) {
      const text = new LimitedText(isStdin ? 'The standard input' : path, limit);
      for await (const chunk of isStdin ? process.stdin : createReadStream(path)) text.add(chunk);
      piped.set(path, text.toString());
    }
    return piped.get(path) ?? '';
  } catch (cause) {
    if (!orElse || hasCode(cause, 'usage')) throw cause;
    return orElse(cause);
  }
}
