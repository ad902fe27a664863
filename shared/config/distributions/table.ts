// The one table of distributions. Host flags, kits and plans all ask it.
import type { Distribution } from './distribution.ts';
import { k0s } from './k0s.ts';
import { kubeadm } from './kubeadm.ts';
import type { DistributionName } from './names.ts';
import { k3s, rke2 } from './rancher.ts';

export const DISTRIBUTIONS: Record<DistributionName, Distribution> = { kubeadm, k3s, rke2, k0s };

export const distributionFolders = () => Object.values(DISTRIBUTIONS).flatMap((each) => each.folders());
