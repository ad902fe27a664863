// Whether a stored kit fits the newest backup. `status`, `doctor` and the gauges all ask here.
import { LifeboatError, type Problem } from '../../core/errors.ts';
import { fittingKits, isWhole, type KitFit, memberNames } from '../../model/kit-choice.ts';
import type { Kit } from '../../model/kit-document.ts';
import type { Manifest } from '../../model/manifest.ts';

export interface KitState {
  /** The hosts whose kits have all that the backup needs. */
  hosts: string[];
  /** Set if there is none. */
  problem: Problem | null;
}

const HINT =
  "On a control-plane host, run `lifeboat kit put --kubeadm` (or --k3s, --rke2, --k0s) with a recipient, or let the agent keep the kit. If you keep the cluster's keys in another way, set keysElsewhere.";

/** `kit put` stores what the host has, so running it again cannot help with this. */
const KEY_HINT =
  "If a new kit lacks the key too, first put it back into the API server's encryption configuration, from an earlier kit or another host: the cluster's objects still need it.";

function describeGap(closest: KitFit | undefined): string {
  if (!closest) {
    return "No recovery kit is stored, and Kubernetes' data is no use without the cluster's CAs and keys, which no backup holds.";
  }
  const keys = closest.missingKeys.map((key) => `the encryption key ${key}`);
  const lacking = [...(closest.lacksAuthority ? ["the cluster's CA"] : []), ...keys].join(' and ');
  return `No recovery kit fits the newest backup: that of ${closest.host} lacks ${lacking}.`;
}

/** Null if no kit is needed, or if `listKits` cannot tell. It is called only for Kubernetes' data. */
export async function kitState(
  newest: Manifest | undefined,
  listKits: () => Promise<Kit[] | undefined>,
  { keysElsewhere = false },
): Promise<KitState | null> {
  if (!newest?.kitNeeds || keysElsewhere) return null;
  const kits = await listKits();
  if (!kits) return null;
  const fits = fittingKits(kits, {
    ...newest.kitNeeds,
    time: Date.parse(newest.createdAt),
    members: memberNames(newest),
  });
  const hosts = fits.filter(isWhole).map(({ host }) => host);
  if (hosts.length) return { hosts, problem: null };
  const [closest] = fits;
  const hint = closest?.missingKeys.length ? `${HINT} ${KEY_HINT}` : HINT;
  return { hosts, problem: new LifeboatError('no-kit', describeGap(closest), hint).problem };
}
