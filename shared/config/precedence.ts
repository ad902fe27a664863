// Which value counts when several sources give one. The order is:
// flags, the file of --config, a stack or a plan, variables, the agent's file where it is read unasked, defaults.
import { resolve } from 'node:path';
import * as z from 'zod';
import { usage } from '../core/errors.ts';
import { bucketName } from '../model/location.ts';
import { HOST_FINDERS } from './distributions/names.ts';
import { namesOf, rowOf, SETTINGS, type SettingName } from './table/all-rows.ts';
import { ETCD_LOCATORS, flagOf, type SettingValues, STORE_LOCATORS } from './variables.ts';

type Names = readonly SettingName[];
type Values = Record<string, unknown>;

const ENCRYPTION_CHOICES: Names = ['recipients', 'noEncryption'];

/** A source that gives a setting on the left has answered for those on the right, and no lower source is asked. */
const SETS_ASIDE: [given: Names, rivals: Names][] = [
  [STORE_LOCATORS, STORE_LOCATORS],
  [['folder'], ['table']],
  [
    ['stack', 'url'],
    ['table', 'storePrefix'],
  ],
  [ENCRYPTION_CHOICES, ENCRYPTION_CHOICES],
  [ETCD_LOCATORS, ETCD_LOCATORS],
  [HOST_FINDERS, [...HOST_FINDERS, ...ETCD_LOCATORS]],
];

/** An empty value is unset. Spaces can be part of a password. */
function textOf(name: string, value: unknown): string {
  const text = String(value ?? '');
  return name in SETTINGS && rowOf(name as SettingName).type === 'login' ? text : text.trim();
}

/** `false` says "none" of its own setting alone: "noEncryption": false must not set the recipients aside. */
function chooses(values: Values, name: SettingName): boolean {
  const text = textOf(name, values[name]);
  if (values[name] === false || !text) return false;
  return rowOf(name).type !== 'switch' || z.stringbool().safeParse(text).data !== false;
}

const isSetAside = (name: string, higher: Values) =>
  SETS_ASIDE.some(
    ([given, rivals]) => rivals.includes(name as SettingName) && given.some((each) => chooses(higher, each)),
  );

/** What is left of `lower` once `higher` has had its say. */
export function notOverridden<Lower extends Values>(lower: Lower, higher: Values): Partial<Lower> {
  const kept = Object.entries(lower).filter(([name]) => !textOf(name, higher[name]) && !isSetAside(name, higher));
  return Object.fromEntries(kept) as Partial<Lower>;
}

/** `higher`, with its gaps filled from `lower`. */
export const over = <Higher extends SettingValues>(higher: Higher, lower: SettingValues): Higher => ({
  ...higher,
  ...notOverridden(lower, higher),
});

export function fromVariable(name: SettingName): string | undefined {
  const { variable } = rowOf(name);
  return variable && process.env[variable];
}

/** A setting's value from the sources in `values`, or else from its variable. */
export function resolveSetting(name: SettingName, values: SettingValues): string | undefined {
  if (values[name] === false) return undefined;
  const variable = isSetAside(name, values) ? undefined : fromVariable(name);
  return textOf(name, values[name]) || textOf(name, variable) || undefined;
}

/** How the store is reached. Variables may name several ways, and then the first counts. */
export function wayToStore(values: SettingValues) {
  const given = STORE_LOCATORS.filter((way) => chooses(values, way));
  if (given.length > 1) throw usage(`${given.map(flagOf).join(' and ')} each name a store.`, 'Give only one of them.');
  return STORE_LOCATORS.find((way) => resolveSetting(way, values));
}

/** A stack's settings take the place of its name. It has a prefix only if it says so. */
export const overStack = (values: SettingValues, deployed: SettingValues) =>
  over({ ...values, stack: undefined }, { storePrefix: false, ...deployed });

/** A flag may name another way to a plan's store, such as a replica: the plan's SHA-256 decides what is restored. */
export function overPlan(values: SettingValues, planned: SettingValues): SettingValues {
  if (values.stack) return values;
  // `false` keeps out a variable, which may be left over from work on another store.
  return over(values, planned.url ? planned : { cluster: false, storePrefix: false, table: false, ...planned });
}

/** Whether a file names a store, and the flags lead to other backups than those. */
export function namesOtherBackups(typed: SettingValues, inFile: SettingValues): boolean {
  if (!STORE_LOCATORS.some((name) => inFile[name])) return false;
  const given = { ...typed, folder: typed.folder && resolve(String(typed.folder)) };
  const own: SettingValues = { cluster: SETTINGS.cluster.default, ...inFile };
  const places = [...STORE_LOCATORS, 'cluster', 'storePrefix'] as const;
  return places.some((name) => given[name] && given[name] !== own[name]);
}

/** What counts of the agent's file. One that nobody has asked for yields to the variables too. */
export function leftOfFile(inFile: SettingValues, typed: SettingValues, { isAskedFor = false }): SettingValues {
  const variables = Object.fromEntries(namesOf(SETTINGS).map((name) => [name, fromVariable(name)]));
  const values = notOverridden(inFile, isAskedFor ? typed : over(typed, variables));
  // Leave to store in the clear was given for the file's own backups.
  if (namesOtherBackups(typed, inFile)) delete values.noEncryption;
  // A table is the index of one bucket.
  const buckets = [typed.bucket, inFile.bucket].filter(Boolean).map((each) => bucketName(String(each)));
  if (new Set(buckets).size > 1) delete values.table;
  return values;
}

/** The variables that answer what a host's files would. They beat what an unasked file's `kubeadm` finds. */
export function variablesOverHost(): SettingValues {
  const names = [...ETCD_LOCATORS, 'cacert', 'cert', 'key', 'secret'] as const;
  return Object.fromEntries(names.map((name) => [name, resolveSetting(name, {})]).filter(([, value]) => value));
}
