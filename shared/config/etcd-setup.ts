// How etcd is set up on this host, whichever kind of file says so.
import { isAbsolute, resolve } from 'node:path';
import { errno, hasCode, usage } from '../core/errors.ts';
import { readSettingsFile } from '../core/settings-file.ts';
import { parseSettingsYaml } from '../core/settings-yaml.ts';
import type { Account } from '../model/account.ts';

/** A value that only a shell or the kubelet could work out. It is an error only where it is needed. */
export const COMPUTED = Symbol('computed');

/** By the name of etcd's flag, such as `data-dir`. etcdctl's variables are named like `etcdctl-cacert`. */
export type EtcdFlags = Map<string, string | typeof COMPUTED>;

export interface EtcdSetup {
  file: string;
  flags: EtcdFlags;
  /** Who etcd runs as, if a pod or a unit starts it. */
  account?: Account;
  /** In a pod: where a path of the container lies on the host, if a hostPath volume holds it. */
  onHost?(path: string): string | undefined;
}

/** `ETCD_DATA_DIR` gives `data-dir`, and `ETCDCTL_KEY` gives `etcdctl-key`. */
export const flagOfVariable = (variable: string) =>
  variable
    .replace(/^ETCD_/, '')
    .toLowerCase()
    .replaceAll('_', '-');

/** Each flag with its value, in order. One that stands last, or before another flag, is a switch that is on. */
export function argumentsOf(words: string[]): [name: string, value: string][] {
  return words.flatMap((word, index) => {
    const [, name, attached] = word.match(/^--?([\w-]+)(?:=(.*))?$/s) ?? [];
    const next = words[index + 1] ?? '-';
    return name ? [[name, attached ?? (next.startsWith('-') ? 'true' : next)]] : [];
  });
}

/** An empty value is unset, as it is for etcd. `instead` is our own flag that can take the setting's place. */
export function textOf({ file, flags }: EtcdSetup, name: string, instead: string): string | undefined {
  const value = flags.get(name);
  if (value !== COMPUTED) return value?.trim() || undefined;
  throw usage(`${file} sets ${name}, but not to a plain value.`, `Give ${instead}, with the value that etcd gets.`);
}

/** A path as this host sees it. */
export function pathOf(setup: EtcdSetup, name: string, instead: string): string | undefined {
  const path = textOf(setup, name, instead);
  if (path === undefined) return;
  const hint = `Give ${instead}, with the full path on this host.`;
  const found = `${setup.file} sets ${name} to ${path}`;
  if (!isAbsolute(path)) throw usage(`${found}, which depends on the directory in which etcd starts.`, hint);
  if (!setup.onHost) return resolve(path);
  const hostPath = setup.onHost(resolve(path));
  if (!hostPath) throw usage(`${found}, which no hostPath volume of the pod holds.`, hint);
  return hostPath;
}

/** As `pathOf`, for a caller that can do without it. */
export function knownPathOf(setup: EtcdSetup, name: string): string | undefined {
  try {
    return pathOf(setup, name, '');
  } catch (error) {
    if (hasCode(error, 'usage')) return undefined;
    throw error;
  }
}

export function readSetupFile(file: string): string {
  const orElse = (error: unknown) => {
    throw usage(`Cannot read ${file} (${errno(error)}).`, 'Check the path. Often only root may read it.', error);
  };
  return readSettingsFile(file, { orElse });
}

export function parseSetupYaml(file: string, text: string, { firstOnly = true } = {}): unknown {
  const hint = "Correct it, or name etcd's YAML file, its pod's manifest, or a file of ETCD_NAME=value lines.";
  return parseSettingsYaml(text, (fault) => usage(`${file} ${fault}.`, hint), { firstOnly });
}
