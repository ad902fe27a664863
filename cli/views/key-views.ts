// Keys and values in output. They are exact in JSON and in a pipe, and escaped for a terminal.
import { isUtf8 } from 'node:buffer';
import { printable } from '../../shared/core/text.ts';
import { formatBytes } from '../../shared/core/units.ts';
import { describeValue, type ValueKind } from '../../shared/kubernetes/values.ts';
import type { KeyValue } from '../../shared/model/changes.ts';

/** Every byte but printable ASCII, and the backslash that starts an escape. */
const NEEDS_ESCAPE = /[^ -~]|\\/g;

export function escaped(bytes: Buffer): string {
  if (isUtf8(bytes)) return printable(bytes.toString().replaceAll('\\', '\\\\'));
  const toHex = (byte: string) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return bytes.toString('latin1').replace(NEEDS_ESCAPE, toHex);
}

/** Like `escaped`, but text keeps its lines. */
export const escapedLines = (bytes: Buffer) =>
  isUtf8(bytes) ? bytes.toString().split('\n').map(printable).join('\n') : escaped(bytes);

/** `name` holds the text if it is UTF-8, and `nameBase64` always holds the bytes. */
export const bytesJson = (name: string, bytes: Buffer) => ({
  [name]: isUtf8(bytes) ? bytes.toString() : null,
  [`${name}Base64`]: bytes.toString('base64'),
});

export function kindText({ kind, apiVersion, encryptedWith }: ValueKind): string {
  if (encryptedWith) return printable(`encrypted with ${encryptedWith}`);
  return kind ? printable(`${kind} ${apiVersion}`) : '';
}

export const valueSummary = ({ value }: KeyValue) =>
  [formatBytes(value.length), kindText(describeValue(value))].filter(Boolean).join(', ');

export const versionJson = ({ value, createRevision, modRevision, version, lease }: KeyValue, withValue: boolean) => ({
  createRevision: String(createRevision),
  modRevision: String(modRevision),
  version: String(version),
  lease: String(lease),
  valueSize: value.length,
  ...describeValue(value),
  ...(withValue && bytesJson('value', value)),
});
