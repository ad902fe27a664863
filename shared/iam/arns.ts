// Names, as the ARNs that a policy needs. Each is checked, because a wildcard in one would widen the policy.

import { partition } from '@aws-sdk/core/client';
import { usage } from '../core/errors.ts';
import { holdsAgeKey } from '../core/redact.ts';

const REGION = /^[a-z]+(-[a-z]+)+-\d+$/;
const WHOLE_ARN = /^arn:([a-z-]+):([a-z]+):[a-z0-9-]+:\d{12}:([\w/+=.@:-]+)$/;
const KEY_ID = /^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|mrk-[0-9a-f]{32})$/;
/** Secrets Manager ends each ARN with six random characters. */
const SECRET_SUFFIX = '-??????';

function requireName(name: string, pattern: RegExp, what: string): void {
  if (!pattern.test(name)) throw usage(`"${name}" is not the name of ${what}.`, 'Give it in full, with no wildcard.');
}

export class Arns {
  readonly #region: string;
  readonly #partition: string;
  readonly #findAccount: () => Promise<string>;
  #account?: Promise<string>;

  /** `findAccount` is called only if some ARN needs the account. A bucket's does not. */
  constructor(region: string, findAccount: () => Promise<string>) {
    if (!REGION.test(region))
      throw usage(`"${region}" is not a region of AWS.`, "Set AWS_REGION to the store's region, such as eu-west-1.");
    this.#region = region;
    this.#partition = partition(region).name;
    this.#findAccount = findAccount;
  }

  bucket(name: string): string {
    requireName(name, /^[\w.-]{3,255}$/, 'a bucket');
    return `arn:${this.#partition}:s3:::${name}`;
  }

  async table(name: string): Promise<string> {
    if (this.#isArn(name, 'dynamodb', 'table/')) return name;
    requireName(name, /^[\w.-]{3,255}$/, 'a table');
    return this.#own('dynamodb', `table/${name}`);
  }

  async key(id: string): Promise<string> {
    if (/(^|:)alias\//.test(id)) {
      const hint = "Give the key's own ARN. `aws kms describe-key --key-id ALIAS` shows it.";
      throw usage(`"${id}" is an alias, and a policy that names one grants nothing.`, hint);
    }
    if (this.#isArn(id, 'kms', 'key/')) {
      const [, , , region] = id.split(':');
      if (region === this.#region) return id;
      throw usage(
        `${id} is in ${region}, and a key works only in its own region, not in ${this.#region}.`,
        "Set AWS_REGION to the store's region.",
      );
    }
    if (!KEY_ID.test(id)) throw usage(`"${id}" is not a KMS key.`, "Give the key's id or its ARN.");
    return this.#own('kms', `key/${id}`);
  }

  async secret(id: string): Promise<string> {
    if (this.#isArn(id, 'secretsmanager', 'secret:')) return id;
    // It is not quoted, since it may be the secret itself.
    if (!/^[\w/+=.@-]{1,512}$/.test(id) || holdsAgeKey(id))
      throw usage('What was given for a secret is not the name of one.', "Give the secret's name or its whole ARN.");
    return this.#own('secretsmanager', `secret:${id}${SECRET_SUFFIX}`);
  }

  /** A stack's ARN ends in an id, which changes if the stack is made again. */
  async stack(name: string): Promise<string> {
    if (this.#isArn(name, 'cloudformation', 'stack/')) return name;
    requireName(name, /^[\w-]+$/, 'a stack');
    return this.#own('cloudformation', `stack/${name}/*`);
  }

  async function(name: string): Promise<string> {
    requireName(name, /^[\w-]+$/, 'a function');
    return this.#own('lambda', `function:${name}`);
  }

  #isArn(text: string, service: string, kind: string): boolean {
    const [, partition, ownService, resource] = text.match(WHOLE_ARN) ?? [];
    if (ownService !== service || !resource?.startsWith(kind)) return false;
    if (partition === this.#partition) return true;
    throw usage(
      `${text} is in the partition ${partition}, and the region ${this.#region} is in ${this.#partition}.`,
      "Set AWS_REGION to the store's region.",
    );
  }

  async #own(service: string, resource: string): Promise<string> {
    this.#account ??= this.#findAccount();
    return `arn:${this.#partition}:${service}:${this.#region}:${await this.#account}:${resource}`;
  }
}
