// The settings that say where the backups lie, and how they are encrypted.
import { DEFAULT_CLUSTER } from '../../model/location.ts';
import type { Rows } from './row.ts';

export const STORE = {
  stack: {
    variable: 'LIFEBOAT_STACK',
    type: 'text',
    placeholder: 'name',
    help: 'take the bucket, the table and the other settings from this CloudFormation stack',
  },
  bucket: {
    variable: 'LIFEBOAT_BUCKET',
    type: 'text',
    placeholder: 'name',
    file: 'both',
    help: 'the S3 bucket that holds the backups',
  },
  folder: {
    variable: 'LIFEBOAT_FOLDER',
    type: 'path',
    placeholder: 'dir',
    file: 'agent',
    help: 'a directory that holds the backups, in place of a bucket',
  },
  url: {
    variable: 'LIFEBOAT_URL',
    type: 'text',
    placeholder: 'url',
    help: "read through the stack's RestoreUrl, instead of from the bucket and the table",
  },
  table: {
    variable: 'LIFEBOAT_TABLE',
    type: 'text',
    placeholder: 'name',
    file: 'both',
    help: 'the DynamoDB table that lists the backups, if the store has one',
  },
  cluster: {
    variable: 'LIFEBOAT_CLUSTER',
    type: 'text',
    placeholder: 'name',
    default: DEFAULT_CLUSTER,
    file: 'both',
    help: "the name under which this cluster's backups are stored",
  },
  storePrefix: {
    variable: 'LIFEBOAT_STORE_PREFIX',
    type: 'text',
    placeholder: 'path',
    file: 'both',
    help: "the folder in the store that holds the cluster's own folder",
  },
  sse: {
    variable: 'LIFEBOAT_SSE',
    type: 'text',
    placeholder: 'kind',
    file: 'agent',
    help: 'ask S3 to encrypt what is written: AES256, aws:kms or aws:kms:dsse',
  },
  sseKmsKeyId: {
    variable: 'LIFEBOAT_SSE_KMS_KEY_ID',
    type: 'text',
    placeholder: 'id',
    file: 'agent',
    help: 'the KMS key for --sse aws:kms',
  },
} as const satisfies Rows;

export const ENCRYPTION = {
  recipients: {
    variable: 'LIFEBOAT_RECIPIENTS',
    type: 'list',
    placeholder: 'age1…',
    file: 'both',
    help: 'encrypt to this age public key; repeat it for several',
  },
  noEncryption: {
    variable: 'LIFEBOAT_NO_ENCRYPTION',
    type: 'switch',
    file: 'both',
    help: "write plain data, although the cluster's backups are encrypted",
  },
  identity: {
    variable: 'LIFEBOAT_IDENTITY',
    type: 'paths',
    placeholder: 'file',
    file: 'agent',
    help: 'decrypt with the age secret keys in this file; repeat it for several',
  },
  identitySecret: {
    variable: 'LIFEBOAT_IDENTITY_SECRET',
    type: 'secretId',
    placeholder: 'id',
    file: 'agent',
    help: 'a Secrets Manager secret that holds such a file',
  },
  encryptionConfig: {
    variable: 'LIFEBOAT_ENCRYPTION_CONFIG',
    type: 'path',
    placeholder: 'file',
    file: 'agent',
    help: "the API server's EncryptionConfiguration, to read encrypted values; --kubeadm finds it",
  },
} as const satisfies Rows;

export const CACHE = {
  noCache: {
    variable: 'LIFEBOAT_NO_CACHE',
    type: 'switch',
    help: 'download the snapshot again, and keep no copy of it',
  },
  cacheDir: {
    variable: 'LIFEBOAT_CACHE_DIR',
    type: 'path',
    placeholder: 'dir',
    help: 'keep copies here for the next question; without this, only those of encrypted backups are kept, in ~/.cache/lifeboat',
  },
  cacheSize: {
    variable: 'LIFEBOAT_CACHE_SIZE',
    type: 'size',
    default: '4GiB',
    help: 'how much space the copies may take',
  },
  cacheMaxAge: {
    variable: 'LIFEBOAT_CACHE_MAX_AGE',
    type: 'duration',
    default: '24h',
    help: 'how long each copy is kept',
  },
} as const satisfies Rows;
