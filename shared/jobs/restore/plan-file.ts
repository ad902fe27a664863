// plan.json: what every member of a restore must agree on, and what the restored cluster must then show.
// It holds no key, no value, no credential and no link. docs/internals/storage.md describes each field.
import { writeFile } from 'node:fs/promises';
import * as z from 'zod';
import { errno, hasCode, usage } from '../../core/errors.ts';
import { publishFile } from '../../core/files.ts';
import { readSettingsInput } from '../../core/settings-file.ts';
import { clusterIdOf, votersOf } from '../../datadir/cluster-ids.ts';
import { type Identity, isMemberName, isPeerUrl, type Peer, repeatedIn } from '../../datadir/members.ts';
import { count, decimal, digest, encodeDocument, formatVersion, parseDocument, time } from '../../model/document.ts';
import { ID_PATTERN } from '../../model/ids.ts';
import { recipientsSchema } from '../../model/recipients.ts';

/** The name of the plan in a bundle. */
export const PLAN_FILE = 'plan.json';

const PLAN_AGAIN = 'Run `lifeboat plan -o plan.json` again, and use the new file on every member.';

const text = z.string().min(1);
const hexId = z.string().regex(/^[0-9a-f]{1,16}$/);

const memberSchema = z.object({
  name: z.string().refine(isMemberName, 'not a member name'),
  peerUrls: z.array(z.string().refine(isPeerUrl, 'not a peer URL with its port')).min(1),
});

const sampleSchema = z.object({ nameHash: hexId, createRevision: decimal, modRevision: decimal });

const savedPlanSchema = z.object({
  formatVersion,
  createdAt: time,
  /** How the members reach the store, unless a flag says otherwise. */
  store: z
    .object({
      bucket: text.optional(),
      folder: text.optional(),
      cluster: text.optional(),
      storePrefix: text.optional(),
      url: text.optional(),
    })
    .optional(),
  snapshot: z.object({
    id: z.string().regex(ID_PATTERN),
    createdAt: time,
    revision: decimal,
    etcdVersion: z.string(),
    /** Of its object in the bucket. */
    storedSize: count,
    /** Of the cluster that was backed up. */
    clusterId: z.string(),
  }),
  /** The restore point. It differs from the snapshot's revision after a replay or a rewind. */
  revision: decimal,
  compact: z.boolean(),
  /** Of the point's snapshot file. */
  size: count,
  sha256: digest,
  /** Only if the copy of the snapshot that goes with the plan is encrypted: whose identity opens it. */
  recipients: recipientsSchema.optional(),
  token: text,
  bumpRevision: decimal.refine((bump) => Number(bump) !== 0, 'write null for no bump').nullable(),
  members: z.array(memberSchema).min(1),
  dataDir: text.optional(),
  walDir: text.optional(),
  expect: z.object({
    clusterId: hexId,
    /** Where the restored cluster starts, after any bump. */
    revision: decimal,
    keys: count,
    keysSha256: digest,
    /** A few keys, by which the data can still be told once etcd has compacted that revision. */
    samples: z.array(sampleSchema),
  }),
  encryptionKeys: z.array(z.string()),
  /** How the members differ from the snapshot's own voters. */
  differences: z.array(z.string()),
  warnings: z.array(z.string()),
});

export type SavedPlan = z.infer<typeof savedPlanSchema>;
export type Sample = z.infer<typeof sampleSchema>;

export const expectedClusterId = (members: Peer[], token: string) => clusterIdOf(votersOf(members, token)).toString(16);

/** Checks a plan, given as bytes or as parsed JSON. `name` stands for it in errors. */
export function parsePlan(content: unknown, name: string): SavedPlan {
  let plan: SavedPlan;
  try {
    plan = parseDocument(savedPlanSchema, content, name);
  } catch (cause) {
    if (!hasCode(cause, 'corrupt')) throw cause;
    throw usage(cause.message, PLAN_AGAIN, cause);
  }
  const repeated = repeatedIn(plan.members);
  if (repeated) throw usage(`${name} holds ${repeated} twice.`, PLAN_AGAIN);
  if (expectedClusterId(plan.members, plan.token) !== plan.expect.clusterId) {
    throw usage(
      `The members or the token in ${name} were changed: they no longer give its cluster id.`,
      `${PLAN_AGAIN} --initial-cluster chooses other members.`,
    );
  }
  return plan;
}

/** `-` is the standard input. */
export async function readPlan(path: string): Promise<SavedPlan> {
  const orElse = (cause: unknown) => {
    const hint = 'Name the file that `lifeboat plan -o` wrote, or the plan.json inside a bundle.';
    throw usage(`Cannot read the plan ${path} (${errno(cause)}).`, hint, cause);
  };
  return parsePlan(Buffer.from(await readSettingsInput(path, { orElse })), path === '-' ? 'The plan' : path);
}

/** It never replaces a file, since some members may have been restored from that plan already. */
export function writePlan(path: string, plan: SavedPlan): Promise<void> {
  return publishFile(path, false, (draft) => writeFile(draft, encodeDocument(plan)));
}

export const identityIn = ({ members, token, bumpRevision }: SavedPlan, member: Peer): Identity => ({
  member,
  members,
  token,
  bump: bumpRevision ? BigInt(bumpRevision) : undefined,
});
