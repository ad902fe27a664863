// Differences between keys and between objects, for people and for programs.

import { structuredPatch } from 'diff';
import { printable } from '../../shared/core/text.ts';
import type { ObjectDifference } from '../../shared/jobs/inspect/object-diff.ts';
import { placeText } from '../../shared/jobs/inspect/object-reading.ts';
import { withoutBookkeeping } from '../../shared/kubernetes/field-changes.ts';
import type { Decoded, KubeObject } from '../../shared/kubernetes/object.ts';
import { objectName } from '../../shared/kubernetes/object-keys.ts';
import { redactSecrets } from '../../shared/kubernetes/secrets.ts';
import type { KeyValue } from '../../shared/model/changes.ts';
import type { Pair } from '../../shared/model/key-range.ts';
import { paint } from '../process/terminal.ts';
import { fieldsText } from './history-views.ts';
import { bytesJson, escaped, valueSummary, versionJson } from './key-views.ts';
import { toYaml } from './object-yaml.ts';

export interface DiffStyle {
  values?: boolean;
  showSecrets?: boolean;
  showManagedFields?: boolean;
}

function changeOf({ before, after }: Pair): 'added' | 'changed' | 'removed' {
  if (!before) return 'added';
  return after ? 'changed' : 'removed';
}

const COLOURS = { added: 'green', changed: 'yellow', removed: 'red' } as const;

function changeWord(difference: Pair): string {
  const change = changeOf(difference);
  return paint(COLOURS[change], change.padEnd('changed'.length));
}

export const keyDifferenceJson = (difference: Pair, { values = false }: DiffStyle) => ({
  change: changeOf(difference),
  ...bytesJson('key', difference.key),
  before: difference.before ? versionJson(difference.before, values) : null,
  after: difference.after ? versionJson(difference.after, values) : null,
});

export function keyDifferenceLines(difference: Pair, { values }: DiffStyle): string {
  const { key, before, after } = difference;
  const sides = [before, after].flatMap((kv) => (kv ? valueSummary(kv) : []));
  let lines = `${changeWord(difference)} ${escaped(key)}  (${sides.join(' -> ')})\n`;
  if (values && before) lines += `  - ${escaped(before.value)}\n`;
  if (values && after) lines += `  + ${escaped(after.value)}\n`;
  return lines;
}

function shownPart(object: KubeObject, { showSecrets, showManagedFields }: DiffStyle): KubeObject {
  const shown = withoutBookkeeping(showSecrets ? object : redactSecrets(object));
  const { managedFields } = object.metadata;
  if (showManagedFields && managedFields) shown.metadata.managedFields = managedFields;
  return shown;
}

/** It never holds the stored bytes, which would give a Secret away. */
export function objectDifferenceJson(difference: ObjectDifference, style: DiffStyle) {
  const { key, place, before, after, was, is, fields = null } = difference;
  const side = (stored?: KeyValue, decoded?: Decoded) => {
    if (!stored) return null;
    const object = style.values && decoded?.object ? shownPart(decoded.object, style) : undefined;
    return { ...versionJson(stored, false), object };
  };
  return {
    change: changeOf(difference),
    ...bytesJson('key', key),
    name: objectName(place),
    namespace: place.namespace ?? null,
    fields,
    before: side(before, was),
    after: side(after, is),
  };
}

/** The search for the shortest diff takes time in the square of this. */
const MAX_CHANGED_LINES = 2000;

const linesOf = (text: string, sign: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => sign + line);

function diffLines(before: string, after: string): string[] {
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES };
  const patch = before && after ? structuredPatch('', '', before, after, '', '', options) : undefined;
  if (!patch) return [...linesOf(before, '-'), ...linesOf(after, '+')];
  return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
}

function paintLine(line: string): string {
  if (line.startsWith('-')) return paint('red', line);
  if (line.startsWith('+')) return paint('green', line);
  return line.startsWith('@') ? paint('dim', line) : line;
}

export function objectDifferenceLines(difference: ObjectDifference, style: DiffStyle): string {
  const { place, was, is, fields = [] } = difference;
  const isReadable = [was, is].every((side) => !side || side.object);
  const note = isReadable ? fieldsText(fields) : 'cannot be read';
  const heading = `${changeWord(difference)} ${printable(placeText(place) + (note && `  (${note})`))}\n`;
  if (!style.values || !isReadable) return heading;
  const yamlOf = (side?: Decoded) => (side?.object ? toYaml(shownPart(side.object, style)) : '');
  const lines = diffLines(yamlOf(was), yamlOf(is)).map((line) => `${paintLine(line)}\n`);
  return `${heading}${lines.join('')}\n`;
}
