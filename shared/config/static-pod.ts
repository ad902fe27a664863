// A program's settings in the manifest of its pod.
import { basename, join, relative } from 'node:path';
import * as z from 'zod';
import { usage } from '../core/errors.ts';
import { argumentsOf, COMPUTED, type EtcdFlags, type EtcdSetup, flagOfVariable } from './etcd-setup.ts';

const listOf = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const securitySchema = z
  .object({ runAsUser: z.number().nullish(), runAsGroup: z.number().nullish(), runAsNonRoot: z.boolean().nullish() })
  .nullish();

const containerSchema = z.object({
  securityContext: securitySchema,
  name: z.string(),
  command: listOf(z.coerce.string()),
  args: listOf(z.coerce.string()),
  env: listOf(z.object({ name: z.string(), value: z.coerce.string().optional(), valueFrom: z.unknown().optional() })),
  volumeMounts: listOf(z.object({ name: z.string(), mountPath: z.string(), subPath: z.string().optional() })),
});

const podSchema = z.object({
  spec: z.object({
    securityContext: securitySchema,
    containers: listOf(containerSchema),
    volumes: listOf(z.object({ name: z.string(), hostPath: z.object({ path: z.string() }).optional() })),
  }),
});

type Container = z.infer<typeof containerSchema>;

/** The kubelet replaces `$(NAME)` by a variable's value. */
const plain = (value: string) => (value.includes('$(') ? COMPUTED : value);

const wordsOf = ({ command, args }: Container) => [...command, ...args];

/** A flag wins over a variable, and a later flag over an earlier one. */
function flagsOf(container: Container): EtcdFlags {
  const flags: EtcdFlags = new Map();
  for (const { name, value = '', valueFrom } of container.env) {
    if (name.startsWith('ETCD_')) flags.set(flagOfVariable(name), valueFrom ? COMPUTED : plain(value));
  }
  for (const [name, value] of argumentsOf(wordsOf(container))) flags.set(name, plain(value));
  return flags;
}

/** The container that runs `name`, and where its paths lie on the host. */
function readContainer(file: string, document: unknown, name: string, hint: string) {
  const pod = podSchema.safeParse(document);
  if (!pod.success) throw usage(`${file} is not the manifest of a pod.`, hint, pod.error);
  const { containers, volumes } = pod.data.spec;
  const container = containers.find((each) => each.name === name);
  if (!container) throw usage(`${file} has no container named ${name}.`, hint);
  const [program = name] = container.command;
  if (basename(program) !== name) {
    throw usage(`${file} starts ${name} through ${basename(program)}, so its flags cannot be read.`, hint);
  }

  // Of mounts that lie inside each other, the innermost holds the path.
  const mounts = container.volumeMounts.toSorted((a, b) => b.mountPath.length - a.mountPath.length);
  const onHost = (path: string) => {
    const mount = mounts.find(({ mountPath }) => relative(mountPath, path).split('/')[0] !== '..');
    const hostPath = volumes.find((volume) => volume.name === mount?.name)?.hostPath;
    if (!mount || !hostPath) return undefined;
    return join(hostPath.path, mount.subPath ?? '', relative(mount.mountPath, path));
  };
  const { runAsUser, runAsGroup, runAsNonRoot } = { ...pod.data.spec.securityContext, ...container.securityContext };
  const account = {
    from: file,
    user: runAsUser?.toString(),
    group: runAsGroup?.toString(),
    isNotRoot: Boolean(runAsNonRoot),
  };
  return { container, onHost, account };
}

export function readStaticPod(file: string, document: unknown): EtcdSetup {
  const { container, ...rest } = readContainer(file, document, 'etcd', "Give the member's settings as flags instead.");
  return { file, flags: flagsOf(container), ...rest };
}

/** The flags of any component of the control plane, with those that are repeated. */
export function readPodArguments(file: string, document: unknown, component: string) {
  const { container, onHost } = readContainer(file, document, component, 'Name the paths, in place of --kubeadm.');
  return { flags: argumentsOf(wordsOf(container)), onHost };
}
