// How settings are written in JSON, in the agent's file and in lifeboat.json alike. Each becomes what its flag would give.
import * as z from 'zod';
import { identitySecretId } from '../model/recipients.ts';
import { namesOf, rowOf, TABLE } from './table/all-rows.ts';
import type { FileKind, SettingType } from './table/row.ts';

const text = z.string().trim();
const amount = z.union([text, z.number()], 'takes a number or a string').transform(String);
export const flag = z.union([z.boolean(), text.pipe(z.stringbool())], 'takes true or false');
const list = z.union(
  [text, z.array(text.min(1, 'is empty')).transform((items) => items.join())],
  'takes a string or a list of strings',
);
const tagValue = text.regex(/^[^,]*$/, 'cannot hold a comma');
const tags = z
  .union([text, z.record(text.regex(/^[^,=]+$/), tagValue)])
  .transform((given) => (typeof given === 'string' ? given : Object.entries(given).map(asPair).join()));

const asPair = (pair: string[]) => pair.join('=');

const TYPES = {
  text,
  login: z.string(),
  secretId: text.pipe(identitySecretId),
  path: text.min(1),
  paths: list,
  list,
  tags,
  count: amount,
  size: amount,
  duration: amount,
  schedule: amount,
  address: amount,
  switch: flag,
  // `false` would mean "unset", and these differ from that.
  goSwitch: flag.transform(String),
  journal: z.union([flag, z.literal('continuous')], 'takes true, false or "continuous"'),
  json: z.unknown(),
} satisfies Record<SettingType, z.ZodType>;

export const namesInFile = (kind: FileKind) =>
  namesOf(TABLE).filter((name) => rowOf(name).file === kind || rowOf(name).file === 'both');

/** `refine` adds what the file's reader makes of a value, such as a Duration or an absolute path. */
export function fileSchema(kind: FileKind, refine: (name: keyof typeof TABLE) => z.ZodType | undefined) {
  const shape = namesInFile(kind).map((name): [string, z.ZodType] => {
    const written: z.ZodType = TYPES[rowOf(name).type];
    return [name, written.pipe(refine(name) ?? z.unknown())];
  });
  return z.strictObject(Object.fromEntries(shape)).partial();
}

/** An empty value is unset, as it is for a flag. */
export const withoutEmpty = (values: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== '' && value !== null));
