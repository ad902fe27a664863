import * as z from 'zod';

/** The description of the stack output that `--stack` looks for. */
export const OUTPUT_DESCRIPTION = 'etcd-lifeboat settings, for "lifeboat --stack"';

const settingsSchema = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).optional());

/** That output's value. */
export const deploymentSchema = z.object({
  settings: settingsSchema,
  backupFunction: z.string(),
  topicArn: z.string().optional(),
});

/** The description of the output that says where etcd is. */
export const ETCD_OUTPUT_DESCRIPTION = 'etcd-lifeboat members, for "lifeboat --stack"';

/** That output's value. The function's name tells which of a stack's deployments it belongs to. */
export const etcdOutputSchema = z.object({ backupFunction: z.string(), etcd: settingsSchema });

export type EtcdOutput = z.infer<typeof etcdOutputSchema>;

/** The description of the outputs of a deployment that encrypts, or was told to stop. */
export const ENCRYPTION_OUTPUT_DESCRIPTION = 'etcd-lifeboat recipients, for "lifeboat --stack"';

/** Joined in the order of `part`, these give the recipients, separated by commas. None means that encryption is off. */
export const encryptionOutputSchema = z.object({ backupFunction: z.string(), part: z.int(), recipients: z.string() });

export type EncryptionOutput = z.infer<typeof encryptionOutputSchema>;

/** The description of the outputs in which a fleet's main stack lists its clusters. */
export const FLEET_OUTPUT_DESCRIPTION = 'etcd-lifeboat cluster, for "lifeboat --stack"';

/** Such an output's value. `stack` has the cluster's other outputs. */
export const fleetOutputSchema = z.object({ cluster: z.string(), stack: z.string() });

export type FleetOutput = z.infer<typeof fleetOutputSchema>;

export type Deployment = z.infer<typeof deploymentSchema> & {
  etcd?: EtcdOutput['etcd'];
  /** The cluster's own stack, if a fleet's main stack led to it. */
  clusterStack?: string;
};
