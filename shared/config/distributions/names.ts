// Apart from the table, which reads YAML, so that a command that needs no host's files does not load that.
import { usage } from '../../core/errors.ts';

/** Each is a flag, a setting, and a source of kits. */
export const DISTRIBUTION_NAMES = ['kubeadm', 'k3s', 'rke2', 'k0s'] as const;

export type DistributionName = (typeof DISTRIBUTION_NAMES)[number];

/** The settings that find the others on this host. */
export const HOST_FINDERS = [...DISTRIBUTION_NAMES, 'etcdConfig'] as const;

/** The distribution that flags or settings name, if any. */
export function distributionOf(values: Partial<Record<DistributionName, unknown>>): DistributionName | undefined {
  const [name, other] = DISTRIBUTION_NAMES.filter((each) => values[each]);
  if (other) throw usage(`--${name} and --${other} each say what this host runs.`, 'Give only one of them.');
  return name;
}
