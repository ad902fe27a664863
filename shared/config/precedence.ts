// Which value counts when several sources give one. The order is:
// flags, the file of --config, a stack or a plan, variables, the agent's file where it is read unasked, defaults.
import { rowOf, type SettingName } from './table/all-rows.ts';
import { ETCD_LOCATORS, type SettingValues } from './variables.ts';

/** The members of a group answer one question, so the source that gives one of them speaks for all. */
const RIVALS: (readonly SettingName[])[] = [
  ['bucket', 'folder'],
  ['recipients', 'noEncryption'],
  ['kubeadm', 'etcdConfig'],
  ETCD_LOCATORS,
];

/** `false` counts: it says "none", and so keeps out the sources below. */
const isGiven = (value: unknown) => value !== undefined && value !== '';

/** What is left of `lower` once `higher` has had its say. */
export function notOverridden(lower: SettingValues, higher: SettingValues): SettingValues {
  const kept = Object.entries(lower).filter(([name]) => {
    const group = RIVALS.find((names) => names.includes(name as SettingName)) ?? [name as SettingName];
    return !group.some((rival) => isGiven(higher[rival]));
  });
  return Object.fromEntries(kept);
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

/** A setting's value from the sources in `values`, or else from its variable. An empty value is unset. */
export function resolveSetting(name: SettingName, values: SettingValues): string | undefined {
  if (values[name] === false) return undefined;
  // Spaces can be part of a password.
  const keepsSpaces = rowOf(name).type === 'login';
  for (const value of [values[name], fromVariable(name)]) {
    const given = String(value ?? '');
    const text = keepsSpaces ? given : given.trim();
    if (text) return text;
  }
  return undefined;
}
