import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { program } from '../scripts/programs.mjs';
import { output, tempDir } from './processes.ts';

export interface KeyPair {
  cert: string;
  key: string;
}

/** `type` is a curve such as `P-256`, or what `openssl req -newkey` takes, such as `rsa:2048`. */
function newKey(type = 'P-256'): string[] {
  const algorithm = type.startsWith('P-') ? ['ec', '-pkeyopt', `ec_paramgen_curve:${type}`] : [type];
  return ['-newkey', ...algorithm, '-nodes'];
}

/** A throwaway certificate authority. Every value is the path of a PEM file. */
export class Authority {
  readonly #dir = tempDir('pki');
  readonly cert = join(this.#dir, 'ca.crt');
  readonly key = join(this.#dir, 'ca.key');
  #serial = 1;

  /** With a `parent`, it is an intermediate. */
  static async create(name = 'etcd-ca', days = 3650, parent?: Authority): Promise<Authority> {
    const ca = new Authority();
    const extensions = ['-addext', 'keyUsage=critical,keyCertSign'];
    await output(program('openssl'), [
      'req',
      '-x509',
      ...(parent ? ['-CA', parent.cert, '-CAkey', parent.key] : []),
      ...newKey(),
      '-subj',
      `/CN=${name}`,
      '-days',
      String(days),
      '-keyout',
      ca.key,
      '-out',
      ca.cert,
      ...extensions,
    ]);
    return ca;
  }

  /** With `days: 0` it expires in the second in which it is made. */
  async issue(
    name: string,
    { days = 365, names = 'DNS:localhost,IP:127.0.0.1', keyType = 'P-256', uses = 'serverAuth,clientAuth' } = {},
  ): Promise<KeyPair> {
    const serial = String(this.#serial++);
    const cert = join(this.#dir, `${serial}.crt`);
    const key = join(this.#dir, `${serial}.key`);
    const request = join(this.#dir, `${serial}.csr`);
    const extensions = join(this.#dir, `${serial}.ext`);
    writeFileSync(extensions, `subjectAltName=${names}\nextendedKeyUsage=${uses}\n`);
    await output(program('openssl'), [
      'req',
      '-new',
      ...newKey(keyType),
      '-subj',
      `/CN=${name}`,
      '-keyout',
      key,
      '-out',
      request,
    ]);
    const signing = [
      '-CA',
      this.cert,
      '-CAkey',
      this.key,
      '-set_serial',
      serial,
      '-days',
      String(days),
      '-extfile',
      extensions,
    ];
    await output(program('openssl'), ['x509', '-req', '-in', request, '-out', cert, ...signing]);
    return { cert, key };
  }

  /** The fields of a secret for a client of this authority. */
  secretFor({ cert, key }: KeyPair) {
    return {
      cacert: readFileSync(this.cert, 'utf8'),
      cert: readFileSync(cert, 'utf8'),
      key: readFileSync(key, 'utf8'),
    };
  }
}
