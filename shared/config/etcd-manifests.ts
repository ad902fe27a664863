// Every file from which a kubelet could start an etcd on this host, whatever it is called.
import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { errno, hasCode, hasErrno, messageOf } from '../core/errors.ts';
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
  /** Why they cannot, if the pod or its file is named after etcd. */
  unread?: string;
}

/** Anything may lie in these folders, and only root may read them. */
function attempt<T>(read: () => T): { value?: T; error?: unknown } {
  try {
    return { value: read() };
  } catch (error) {
    if (hasCode(error, 'usage') || errno(error)) return { error };
    throw error;
  }
}

const isMissing = (path: string) => hasErrno(attempt(() => statSync(path)).error, 'ENOENT', 'ENOTDIR');

function readManifest(path: string, isActive: boolean): Manifest {
  const pod = attempt(() => podSchema.safeParse(parseSetupYaml(path, readSetupFile(path))).data).value;
  const { value: setup, error } = attempt(() => readEtcdConfig(path));
  const podName = pod?.metadata.name;
  const seemsEtcd = [podName ?? '', basename(path)].some((name) => /^etcd($|\.)/.test(name));
  return { path, isActive, podName, setup, unread: error && seemsEtcd ? messageOf(error) : undefined };
}

/** The kubelet runs every file in manifests/ whose name does not start with a dot. */
export function readManifests(): Manifest[] {
  const { active: folder, stopped } = manifestFolders();
  // A folder that cannot be listed may still hold the usual file.
  const names = attempt(() => readdirSync(folder)).value?.filter((name) => !name.startsWith('.')) ?? ['etcd.yaml'];
  const active = names.map((name) => readManifest(join(folder, name), true));
  return [...active, readManifest(join(stopped, 'etcd.yaml'), false)].filter(({ path }) => !isMissing(path));
}
