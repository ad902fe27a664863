// Every file from which a kubelet could start an etcd on this host, whatever it is called.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { errno, hasCode } from '../core/errors.ts';
import { manifestFolders } from './distributions/kubeadm.ts';
import { type EtcdSetup, parseSetupYaml, readSetupFile } from './etcd-setup.ts';
import { readEtcdConfig } from './host-files.ts';

const podSchema = z.object({ metadata: z.object({ name: z.string() }), spec: z.object({}) });

export interface Manifest {
  path: string;
  /** The kubelet runs it now. */
  isActive: boolean;
  podName?: string;
  /** Undefined if the pod is not etcd's, or its settings cannot be read. */
  setup?: EtcdSetup;
}

/** Anything may lie in these folders, and only root may read them. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'usage') || errno(error)) return undefined;
    throw error;
  }
}

function readManifest(path: string, isActive: boolean): Manifest {
  const pod = ifReadable(() => podSchema.safeParse(parseSetupYaml(path, readSetupFile(path))).data);
  return { path, isActive, podName: pod?.metadata.name, setup: ifReadable(() => readEtcdConfig(path)) };
}

/** The kubelet runs every file in manifests/ whose name does not start with a dot. */
export function readManifests(): Manifest[] {
  const { active: folder, stopped } = manifestFolders();
  const names = ifReadable(() => readdirSync(folder))?.filter((name) => !name.startsWith('.')) ?? [];
  const active = names.map((name) => readManifest(join(folder, name), true));
  return [...active, readManifest(join(stopped, 'etcd.yaml'), false)];
}
