import {
  CreateSecretCommand,
  GetSecretValueCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { awsError, clientConfig } from '../core/aws/clients.ts';
import { nameOf } from '../core/errors.ts';
import { badCredentials, type Credentials } from './credentials.ts';

/** Each field's other names, compared without case or punctuation: `tls.crt` is `tlscrt`. */
const NAMES: Record<keyof Credentials, string[]> = {
  cacert: ['cacert', 'cacrt', 'ca', 'capem'],
  cert: ['cert', 'tlscrt', 'clientcert', 'clientcrt', 'certificate'],
  key: ['key', 'tlskey', 'clientkey', 'privatekey'],
  user: ['user', 'username'],
  password: ['password'],
  serverName: ['servername'],
};

function fieldNamed(name: string): keyof Credentials | undefined {
  const plainName = name.toLowerCase().replace(/[^a-z]/g, '');
  const known = Object.keys(NAMES) as (keyof Credentials)[];
  return known.find((field) => NAMES[field].includes(plainName));
}

const HINT = 'Store JSON with cacert, cert and key, or user and password; `lifeboat secret put` writes it.';
const fields = z.record(z.string(), z.unknown());
const wrapper = z.object({ data: fields.optional(), stringData: fields.optional() });

/** Reads our own shape, or a Kubernetes Secret, whole or only its `data`. No message quotes the content. */
export function parseSecret(text: string): Credentials {
  let secret: Record<string, unknown>;
  try {
    secret = fields.parse(JSON.parse(text.trim()));
  } catch {
    // The cause is dropped, because JSON.parse quotes the text that it fails on.
    throw badCredentials('The secret is not a JSON object.', HINT);
  }
  const { data = {}, stringData = {} } = wrapper.safeParse(secret).data ?? {};
  const decoded = Object.entries(data).map(
    ([name, value]) => [name, Buffer.from(String(value), 'base64').toString()] as const,
  );

  const credentials: Credentials = {};
  for (const [name, value] of [...Object.entries(secret), ...decoded, ...Object.entries(stringData)]) {
    const field = fieldNamed(name);
    if (!field || value === null || value === '') continue;
    if (typeof value !== 'string')
      throw badCredentials(`The secret's ${name} is not a string.`, 'Put its value in quotes.');
    credentials[field] = value;
  }
  if (!Object.keys(credentials).length) throw badCredentials('The secret holds no field that lifeboat knows.', HINT);
  return credentials;
}

const isMissing = (error: unknown) => nameOf(error) === 'ResourceNotFoundException';

const secretsClient = () => new SecretsManagerClient(clientConfig('SECRETS_MANAGER'));

/** Undefined if there is no such secret. Never cached, so that a rotated one takes effect in a warm function. */
export async function readSecretText(id: string, abortSignal?: AbortSignal): Promise<string | undefined> {
  const client = secretsClient();
  try {
    const { SecretString, SecretBinary } = await client.send(new GetSecretValueCommand({ SecretId: id }), {
      abortSignal,
    });
    return SecretString ?? Buffer.from(SecretBinary ?? []).toString();
  } catch (error) {
    abortSignal?.throwIfAborted();
    if (isMissing(error)) return undefined;
    throw awsError(error, 'Secrets Manager', `read the secret ${id}`);
  } finally {
    client.destroy();
  }
}

export async function readSecret(id: string, abortSignal?: AbortSignal): Promise<Credentials> {
  const text = await readSecretText(id, abortSignal);
  if (text === undefined) throw badCredentials(`The secret ${id} does not exist.`, HINT);
  return parseSecret(text);
}

async function putOrCreate(id: string, SecretString: string, abortSignal: AbortSignal) {
  const client = secretsClient();
  try {
    return await client.send(new PutSecretValueCommand({ SecretId: id, SecretString }), { abortSignal });
  } catch (error) {
    // A secret can be created from a name, but not from an ARN.
    if (!isMissing(error) || id.startsWith('arn:')) throw error;
    const create = new CreateSecretCommand({ Name: id, SecretString, Description: 'Credentials for etcd backups' });
    return await client.send(create, { abortSignal });
  } finally {
    client.destroy();
  }
}

/** Returns the secret's ARN. Its earlier value stays, as AWSPREVIOUS. */
export async function writeSecret(
  id: string,
  credentials: Credentials,
  abortSignal: AbortSignal,
): Promise<string | undefined> {
  try {
    const { ARN } = await putOrCreate(id, JSON.stringify(credentials), abortSignal);
    return ARN;
  } catch (error) {
    throw awsError(error, 'Secrets Manager', `write the secret ${id}`);
  }
}
