// Which recovery kits fit a restore point, and which no point needs any more.

import { groupBy } from '../core/order.ts';
import { DAY } from '../core/units.ts';
import { type Kit, seriesOf } from './kit-document.ts';
import type { Manifest } from './manifest.ts';

/** A snapshot also holds some history from before it was taken, and clocks differ. */
const MARGIN = DAY;

const timeOf = ({ createdAt }: Kit) => Date.parse(createdAt);
const oldestFirst = (kits: Kit[]) => kits.toSorted((a, b) => timeOf(a) - timeOf(b));

/** The kits that were replaced before the oldest restore point. The newest of each series never is. */
export function expiredKits(kits: Kit[], oldestPoint: number | undefined): Kit[] {
  if (oldestPoint === undefined) return [];
  return groupBy(oldestFirst(kits), seriesOf).flatMap((series) => {
    const storedBefore = series.filter((kit) => timeOf(kit) < oldestPoint - MARGIN);
    return storedBefore.slice(0, -1);
  });
}

/** What a restore point asks of a kit. */
export interface KitNeeds {
  time: number;
  /** The hashes of the cluster's CAs. Empty if the snapshot does not tell. */
  authorities: string[];
  encryptionKeys: string[];
  /** The names of the members that were backed up. */
  members: string[];
}

export const memberNames = ({ quorum }: Manifest) => quorum?.members.flatMap(({ name }) => name ?? []) ?? [];

/** One host's kits for a point: one of each series. */
export interface KitFit {
  host: string;
  kits: Kit[];
  lacksAuthority: boolean;
  missingKeys: string[];
}

function gapsOf(kits: Kit[], needs: KitNeeds) {
  const authorities = kits.flatMap((kit) => kit.authorities.map(({ publicKeySha256 }) => publicKeySha256));
  const keys = kits.flatMap((kit) => kit.encryptionKeys);
  return {
    lacksAuthority: needs.authorities.length > 0 && !needs.authorities.some((hash) => authorities.includes(hash)),
    missingKeys: needs.encryptionKeys.filter((key) => !keys.includes(key)),
  };
}

const countGaps = (gaps: ReturnType<typeof gapsOf>) => Number(gaps.lacksAuthority) + gaps.missingKeys.length;

export const isWhole = (fit: KitFit) => countGaps(fit) === 0;

/** Of the kits that lack least, the last one from before the point. A change is stored only after it is made, so later ones count too. */
function bestOf(series: Kit[], needs: KitNeeds): Kit[] {
  const before = series.filter((kit) => timeOf(kit) <= needs.time).reverse();
  const after = series.filter((kit) => timeOf(kit) > needs.time);
  const gaps = (kit: Kit) => countGaps(gapsOf([kit], needs));
  return [...before, ...after].sort((a, b) => gaps(a) - gaps(b)).slice(0, 1);
}

function fitOf(ofHost: Kit[], needs: KitNeeds): KitFit {
  const kits = groupBy(ofHost, seriesOf).flatMap((series) => bestOf(series, needs));
  return { host: ofHost[0]?.host ?? '', kits, ...gapsOf(kits, needs) };
}

/** kubeadm names a member after its host. k3s adds eight hexadecimal digits. Either may leave out the domain. */
function isMemberHost(host: string, members: string[]): boolean {
  const short = (name: string) => name.toLowerCase().split('.')[0];
  const names = members.flatMap((name) => [name, name.replace(/-[0-9a-f]{8}$/, '')]);
  return names.some((name) => short(name) === short(host));
}

/** The kits of the members' own hosts. Other hosts, which may be long gone, count only if none of those has all that is needed. */
export function fittingKits(kits: Kit[], needs: KitNeeds): KitFit[] {
  const hosts = groupBy(oldestFirst(kits), ({ host }) => host).map((ofHost) => fitOf(ofHost, needs));
  const own = hosts.filter(({ host }) => isMemberHost(host, needs.members));
  const whole = hosts.filter(isWhole);
  if (own.some((fit) => whole.includes(fit))) return own;
  if (own.length || whole.length) return [...whole, ...own];
  const closestFirst = hosts.toReversed().sort((a, b) => countGaps(a) - countGaps(b));
  return closestFirst.slice(0, 1);
}
