// Finds and reads the file from which this host starts etcd.
import { resolve } from 'node:path';
import * as z from 'zod';
import { hasCode, usage } from '../core/errors.ts';
import { isEnvironmentFile, parseEnvironmentFile } from './environment-file.ts';
import { COMPUTED, type EtcdFlags, type EtcdSetup, parseSetupYaml, pathOf, readSetupFile } from './etcd-setup.ts';
import { type EtcdUnit, type EtcdUnits, etcdUnits } from './etcd-unit.ts';
import { readStaticPod } from './static-pod.ts';

/** A file with none of these is not etcd's. */
const USUAL_SETTINGS = ['name', 'data-dir', 'listen-client-urls', 'advertise-client-urls', 'initial-cluster'];

const mappingSchema = z.record(z.string(), z.unknown());
const mappingOf = (value: unknown) => mappingSchema.safeParse(value).data ?? {};

function flagsOfYaml(document: unknown): EtcdFlags {
  const top = mappingOf(document);
  const flags: EtcdFlags = new Map();
  const client = Object.entries(mappingOf(top['client-transport-security']));
  const peer = Object.entries(mappingOf(top['peer-transport-security'])).map(
    ([name, value]) => [`peer-${name}`, value] as const,
  );
  for (const [name, value] of [...Object.entries(top), ...client, ...peer]) {
    if (value !== null) flags.set(name, typeof value === 'object' ? COMPUTED : String(value));
  }
  return flags;
}

/** With `--config-file`, etcd ignores its other flags and its variables. */
function followConfigFile(setup: EtcdSetup): EtcdSetup {
  const file = pathOf(setup, 'config-file', '--etcd-config');
  if (!file) return setup;
  return { ...setup, file, flags: flagsOfYaml(parseSetupYaml(file, readSetupFile(file))) };
}

function readAnyKind(file: string): EtcdSetup {
  const text = readSetupFile(file);
  // Debian's file holds only comments at first, and its unit has the rest.
  const unit = readEtcdUnits().units.find(({ environmentFiles }) => environmentFiles.includes(resolve(file)));
  if (unit?.unread) throw unit.unread;
  if (unit) return { ...unit.setup, file: unit.configFile ?? file };
  if (isEnvironmentFile(text)) return followConfigFile({ file, flags: parseEnvironmentFile(text) });
  const document = parseSetupYaml(file, text);
  if (mappingOf(document).spec) return followConfigFile(readStaticPod(file, document));
  return { file, flags: flagsOfYaml(document) };
}

/** Reads etcd's YAML file, an environment file or a pod's manifest. The content says which it is. */
export function readEtcdConfig(file: string): EtcdSetup {
  const setup = readAnyKind(file);
  if (USUAL_SETTINGS.some((name) => setup.flags.has(name))) return setup;
  throw usage(
    `${setup.file} sets none of etcd's name, data directory and URLs.`,
    'Name the file that etcd starts from: `systemctl cat etcd` shows it. Or give the settings as flags.',
  );
}

function withConfigFile(unit: EtcdUnit): EtcdUnit {
  try {
    const configFile = pathOf(unit.setup, 'config-file', '--etcd-config');
    if (!configFile) return unit;
    // etcd then ignores its variables, so they count only if they could name another file.
    const unread = unit.fixedFlags.get('config-file') === unit.setup.flags.get('config-file') ? undefined : unit.unread;
    return { ...unit, setup: followConfigFile(unit.setup), configFile, fixedFlags: new Map(), unread };
  } catch (error) {
    if (!hasCode(error, 'usage')) throw error;
    return { ...unit, fixedFlags: new Map(), unread: error };
  }
}

/** Each of this host's etcd units. What cannot be read is no error here: the command may be about another etcd. */
export function readEtcdUnits(): EtcdUnits {
  const { units, failure } = etcdUnits();
  return { units: units.map(withConfigFile), failure };
}
