/** The side that is down, when a failure may pass by itself. Retries follow this, and nothing else. */
export type Outage = 'etcd' | 'aws';

interface Meaning {
  /** For the HTTP endpoint. */
  status: number;
  /** For the command line. */
  exit: number;
  outage?: Outage;
}

/** Every failure's stable code, and what it means to a caller. */
export const CODES = {
  usage: { status: 400, exit: 2 },
  'method-not-allowed': { status: 405, exit: 2 },
  'ambiguous-revision': { status: 400, exit: 2 },
  'bad-credentials': { status: 500, exit: 2 },
  'encryption-required': { status: 500, exit: 2 },

  // The TLS failures count as outages, because members show them while their certificates are being replaced.
  'unknown-host': { status: 503, exit: 3, outage: 'etcd' },
  'connection-refused': { status: 503, exit: 3, outage: 'etcd' },
  'etcd-unreachable': { status: 503, exit: 3, outage: 'etcd' },
  'tls-required': { status: 503, exit: 3, outage: 'etcd' },
  'tls-not-offered': { status: 503, exit: 3, outage: 'etcd' },
  'tls-wrong-ca': { status: 503, exit: 3, outage: 'etcd' },
  'tls-wrong-name': { status: 503, exit: 3, outage: 'etcd' },
  'certificate-expired': { status: 503, exit: 3, outage: 'etcd' },
  'no-members': { status: 503, exit: 3, outage: 'etcd' },
  'no-quorum': { status: 503, exit: 3, outage: 'etcd' },
  'member-not-ready': { status: 503, exit: 3, outage: 'etcd' },

  'not-found': { status: 404, exit: 4 },
  'no-backup': { status: 404, exit: 4 },
  'no-route': { status: 404, exit: 4 },
  'not-recoverable': { status: 404, exit: 4 },

  corrupt: { status: 502, exit: 5 },
  'not-a-snapshot': { status: 422, exit: 5 },
  'object-missing': { status: 502, exit: 5 },
  'download-incomplete': { status: 503, exit: 5, outage: 'aws' },
  'snapshot-incomplete': { status: 502, exit: 5 },
  'snapshot-stalled': { status: 502, exit: 5 },
  'snapshot-stale': { status: 502, exit: 5 },
  'etcd-corrupt': { status: 502, exit: 5 },
  'members-differ': { status: 502, exit: 5 },

  'client-certificate-refused': { status: 500, exit: 6 },
  'wrong-password': { status: 500, exit: 6 },
  'etcd-denied': { status: 500, exit: 6 },
  'aws-denied': { status: 500, exit: 6 },
  'no-identity': { status: 500, exit: 6 },

  locked: { status: 409, exit: 7 },
  'reset-pending': { status: 409, exit: 8 },

  // Never 404 or exit 4: a script may take those for "no backup yet" and start an empty cluster.
  'bucket-missing': { status: 503, exit: 1 },
  'folder-missing': { status: 503, exit: 1 },
  'table-missing': { status: 503, exit: 1 },
  's3-unavailable': { status: 503, exit: 1, outage: 'aws' },
  'dynamodb-unavailable': { status: 503, exit: 1, outage: 'aws' },
  'aws-unavailable': { status: 503, exit: 1, outage: 'aws' },
  'aws-refused': { status: 500, exit: 1 },
  'store-unsupported': { status: 500, exit: 1 },
  'proxy-refused': { status: 500, exit: 1 },
  'certificate-untrusted': { status: 500, exit: 1 },
  'endpoint-failed': { status: 502, exit: 1 },
  'not-delivered': { status: 502, exit: 1 },
  'no-kit': { status: 503, exit: 1 },
  stale: { status: 503, exit: 1 },
  'too-large': { status: 422, exit: 1 },
  encrypted: { status: 422, exit: 1 },
  'format-unsupported': { status: 502, exit: 1 },
  unreadable: { status: 422, exit: 1 },
  'not-portable': { status: 422, exit: 1 },
  'clock-wrong': { status: 502, exit: 1 },
  'mixed-clusters': { status: 500, exit: 1 },
  'etcd-failed': { status: 502, exit: 1, outage: 'etcd' },
  'etcd-full': { status: 507, exit: 1 },
  conflict: { status: 409, exit: 1 },
  exists: { status: 409, exit: 1 },
  'etcd-running': { status: 409, exit: 1 },
  'no-space': { status: 500, exit: 1 },
  'no-memory': { status: 500, exit: 1 },
  'file-failed': { status: 500, exit: 1 },
  'tool-missing': { status: 500, exit: 1 },
  'tool-failed': { status: 500, exit: 1 },
  'check-failed': { status: 500, exit: 1 },
  deadline: { status: 504, exit: 1 },
  interrupted: { status: 500, exit: 1 },
  internal: { status: 500, exit: 1 },
} as const satisfies Record<string, Meaning>;

export type Code = keyof typeof CODES;

/** A failure as it is stored and sent: what went wrong, and what to do next. */
export interface Problem {
  code: string;
  message: string;
  hint: string;
}

interface Extras {
  /** What was caught. `--debug` prints the chain. */
  cause?: unknown;
  details?: Record<string, unknown>;
  /** For a code that is an outage only at times. */
  outage?: Outage;
}

export class LifeboatError extends Error {
  override readonly name = 'LifeboatError';
  readonly code: Code;
  readonly hint: string;
  /** Facts for programs, added to problem documents and JSON errors. */
  readonly details: Record<string, unknown>;
  /** Set when trying again may help. */
  readonly outage?: Outage;

  constructor(code: Code, message: string, hint: string, { cause, details = {}, outage }: Extras = {}) {
    super(message, cause === undefined ? undefined : { cause });
    const meaning: Meaning = CODES[code];
    this.code = code;
    this.hint = hint;
    this.details = details;
    this.outage = outage ?? meaning.outage;
  }

  /** A code from a later release becomes `internal`, and keeps its words. */
  static from({ code, message, hint }: Problem, extras?: Extras): LifeboatError {
    return new LifeboatError(Object.hasOwn(CODES, code) ? (code as Code) : 'internal', message, hint, extras);
  }

  /** The same failure, as a caller that knows more would put it. */
  reworded({ message = this.message, hint = this.hint }): LifeboatError {
    if (message === this.message && hint === this.hint) return this;
    return new LifeboatError(this.code, message, hint, { cause: this, details: this.details, outage: this.outage });
  }

  get status(): number {
    return CODES[this.code].status;
  }

  get exitCode(): number {
    return CODES[this.code].exit;
  }

  get problem(): Problem {
    return { code: this.code, message: this.message, hint: this.hint };
  }
}

export const usage = (message: string, hint: string, cause?: unknown) =>
  new LifeboatError('usage', message, hint, { cause });

export const corrupt = (message: string, cause?: unknown) =>
  new LifeboatError('corrupt', message, 'Do not use this copy. `lifeboat list` shows the other snapshots.', { cause });

export const hasCode = (error: unknown, ...codes: Code[]): error is LifeboatError =>
  error instanceof LifeboatError && codes.includes(error.code);

/** Whether a stored object is spoiled or gone. That concerns this one object, and says nothing about the others. */
export const isDamage = (error: unknown) => hasCode(error, 'corrupt', 'object-missing');

/** Gives undefined for an object that is spoiled or gone, after telling `onDamage`. */
export async function unlessDamaged<T>(
  reading: Promise<T>,
  onDamage?: (error: LifeboatError) => unknown,
): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!isDamage(error)) throw error;
    onDamage?.(error);
    return undefined;
  }
}

export const errno = (error: unknown) => (error as { code?: string } | undefined)?.code;

export const nameOf = (error: unknown) => (error instanceof Error ? error.name : '');

export const hasErrno = (error: unknown, ...codes: string[]) => codes.includes(errno(error) ?? '');

/** A `catch` handler that gives undefined for these codes, ours or the system's, and rethrows any other failure. */
export const ignoring =
  (...codes: (Code | `E${string}`)[]) =>
  (error: unknown): undefined => {
    if (!hasErrno(error, ...codes)) throw error;
  };

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** For a place that has room for only one text. */
export const withHint = (error: unknown) =>
  error instanceof LifeboatError ? `${error.message} ${error.hint}` : messageOf(error);

/** Whether an allocation failed. That says nothing about the data that was being read. */
export const isOutOfMemory = (error: unknown) =>
  hasErrno(error, 'ENOMEM', 'ERR_MEMORY_ALLOCATION_FAILED', 'Z_MEM_ERROR', 'ZSTD_error_memory_allocation') ||
  (error instanceof RangeError && /allocation failed|allocate memory|out of memory/i.test(error.message));

/** What a disk can answer to a read or a write of an open file. Node names no path in those. */
export const DISK_HINTS: Record<string, string> = {
  EFBIG: 'Use a file system that takes larger files, and check `ulimit -f`.',
  EROFS: 'Mount its disk for writing, or name another folder.',
  EIO: 'Check the disk or the server that holds the file, and try again.',
  ESTALE: 'Check the server that holds the file, and try again.',
};

export function toLifeboatError(cause: unknown): LifeboatError {
  if (cause instanceof LifeboatError) return cause;
  if (isOutOfMemory(cause)) {
    const hint = 'Give this process more memory, and check `ulimit -v`.';
    return new LifeboatError('no-memory', `There is not enough memory (${messageOf(cause)}).`, hint, { cause });
  }
  if (hasErrno(cause, 'ENOSPC', 'EDQUOT')) {
    const hint = 'Free some space, or point TMPDIR at a larger disk.';
    return new LifeboatError('no-space', 'The disk is full.', hint, { cause });
  }
  const diskHint = DISK_HINTS[errno(cause) ?? ''];
  if (diskHint) return new LifeboatError('file-failed', messageOf(cause), diskHint, { cause });
  if (cause instanceof Error && 'syscall' in cause && 'path' in cause) {
    const hint = 'Check that the path exists and that this user may use it.';
    return new LifeboatError('file-failed', cause.message, hint, { cause });
  }
  const hint = 'Try again. If it persists, report it as a bug, with the output of --debug.';
  return new LifeboatError('internal', messageOf(cause), hint, { cause });
}
