import * as z from 'zod';
import { corrupt, ignoring, LifeboatError } from '../core/errors.ts';

export const FORMAT_VERSION = 1;
/** Only what describes encrypted objects has this version, so that a release which cannot open them refuses by name. */
export const ENCRYPTED_FORMAT = 2;
/** The same, for what has an outline in place of a full digest. */
export const OUTLINE_FORMAT = 3;

export const formatVersion = z.literal([FORMAT_VERSION, ENCRYPTED_FORMAT, OUTLINE_FORMAT]);
export const decimal = z.string().regex(/^\d{1,19}$/);
export const digest = z.string().regex(/^[0-9a-f]{64}$/);
export const time = z.iso.datetime();
export const count = z.int().nonnegative();

export const describeIssues = (error: z.ZodError) =>
  error.issues.map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message)).join('; ');

function parseJson(bytes: Buffer, name: string): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    // The cause is left out because it quotes the text, and an endpoint's answer can hold a signed link.
    throw corrupt(`${name} is not JSON.`);
  }
}

/** Checks a stored document. Unknown fields are dropped, and a later format gets an error of its own. */
export function parseDocument<T>(schema: z.ZodType<T>, stored: unknown, name: string): T {
  const value = Buffer.isBuffer(stored) ? parseJson(stored, name) : stored;
  const version = (value as { formatVersion?: unknown } | null)?.formatVersion;
  if (typeof version === 'number' && version > OUTLINE_FORMAT) {
    throw new LifeboatError(
      'format-unsupported',
      `${name} has formatVersion ${version}, and this release reads up to ${OUTLINE_FORMAT}.`,
      'Upgrade etcd-lifeboat.',
    );
  }
  const result = schema.safeParse(value);
  if (!result.success) throw corrupt(`${name} is malformed (${describeIssues(result.error)}).`, result.error);
  return result.data;
}

/** Undefined if it is damaged. One in a later format is still refused. */
export function parseUnlessDamaged<T>(schema: z.ZodType<T>, stored: Buffer, name: string): T | undefined {
  try {
    return parseDocument(schema, stored, name);
  } catch (error) {
    return ignoring('corrupt')(error);
  }
}

export const encodeDocument = (value: object) => Buffer.from(`${JSON.stringify(value, null, 2)}\n`);
