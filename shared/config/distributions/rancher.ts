// k3s, and RKE2, which is built on it and has its layout under another name.
import { join } from 'node:path';
import * as z from 'zod';
import { usage } from '../../core/errors.ts';
import { shellWord } from '../../core/text.ts';
import type { EtcdSetup } from '../etcd-setup.ts';
import { readEtcdConfig } from '../host-files.ts';
import {
  type Distribution,
  encryptionFlagIn,
  etcOf,
  isFile,
  type KitFiles,
  lastValueIn,
  namesIn,
  type OwnRestore,
  optional,
  readYaml,
  SNAPSHOT_FILE,
  unitText,
  withDropIns,
} from './distribution.ts';

interface Flavour {
  program: string;
  service: string;
  /** The service's files of variables, under /etc. */
  environment: string[];
  /** What else it takes to stop etcd. */
  alsoStop: string[];
}

const settingsSchema = z.object({ 'data-dir': z.string().optional() });

class Rancher implements Distribution {
  readonly #flavour: Flavour;

  constructor(flavour: Flavour) {
    this.#flavour = flavour;
  }

  /** It writes this file for etcd at every start. */
  etcd(): EtcdSetup {
    const { program } = this.#flavour;
    const { server } = this.#settings();
    const file = server('db/etcd/config');
    if (!isFile(file)) {
      throw usage(
        `There is no ${file}, so ${program} has not started an etcd here.`,
        `Run this as root on a server with embedded etcd. SQLite cannot be backed up. For an external etcd, give --endpoints in place of --${program}.`,
      );
    }
    const setup = readEtcdConfig(file);
    setup.flags.set('etcdctl-cacert', server('tls/etcd/server-ca.crt'));
    setup.flags.set('etcdctl-cert', server('tls/etcd/client.crt'));
    setup.flags.set('etcdctl-key', server('tls/etcd/client.key'));
    return setup;
  }

  encryptionConfig(): string | undefined {
    const { server, ownEncryption } = this.#settings();
    return ownEncryption ?? [server('cred/encryption-config.json')].find(isFile);
  }

  /** The token matters most: the CAs and keys are in etcd too, encrypted with it. */
  kitFiles(): KitFiles {
    const { server, ownEncryption, unitFiles } = this.#settings();
    const wanted = [
      ...['token', 'tls', 'cred'].map((name) => ({ path: server(name) })),
      ...[server('agent-token'), server('manifests')].map(optional),
      ...[this.#configDir, this.#inEtc('rancher/node/password'), ...unitFiles].map(optional),
      ...(ownEncryption ? [{ path: ownEncryption }] : []),
    ];
    return { wanted };
  }

  folders(): string[] {
    const dataDir = process.env[this.#dataDirVariable] || this.#usualDataDir;
    return [this.#configDir, this.#inEtc('rancher/node'), join(dataDir, 'server')];
  }

  ownRestore(suffix: string): OwnRestore {
    const { program, service, alsoStop } = this.#flavour;
    const { dataDir, server } = this.#settings();
    const db = shellWord(server('db'));
    const place = dataDir === this.#usualDataDir ? '' : ` --data-dir=${shellWord(dataDir)}`;
    // It changes directory first, and with S3 in its settings it would look for the file there.
    const reset = `${program} server --cluster-reset --cluster-reset-restore-path="$PWD/${SNAPSHOT_FILE}" --etcd-s3=false`;
    return {
      stop: { says: ['On every server:'], commands: [`systemctl stop ${service}`, ...alsoStop] },
      restore: {
        says: [
          `On the first server. It needs the old ${server('token')}, and no "server:" in its config.yaml.`,
          `Add any flags but --server that "systemctl cat ${service}" shows.`,
        ],
        commands: [`${reset}${place}`, `systemctl start ${service}`],
      },
      rejoin: [
        {
          says: [
            'On each other server, one at a time. Its "server:" or --server must lead to the first.',
            'Without that, it would start an empty cluster of its own.',
          ],
          commands: [
            `{ [ ! -e ${db} ] || mv ${db} ${shellWord(server('db') + suffix)}; }`,
            `systemctl start ${service}`,
          ],
        },
      ],
    };
  }

  /** A later source of its settings wins over an earlier one. */
  #settings() {
    const { service, environment } = this.#flavour;
    const dropIns = join(this.#configDir, 'config.yaml.d');
    const more = namesIn(dropIns).filter((name) => /\.ya?ml$/.test(name));
    const files = [join(this.#configDir, 'config.yaml'), ...more.map((name) => join(dropIns, name))];
    const documents = files.filter(isFile).map((file) => readYaml(file));
    const unit = this.#inEtc(`systemd/system/${service}.service`);
    const unitFiles = [...withDropIns(unit), ...environment.map((name) => this.#inEtc(name))];
    const text = unitText(unitFiles);

    const dataDirs = [
      lastValueIn(text, this.#dataDirVariable),
      ...documents.map((document) => settingsSchema.safeParse(document).data?.['data-dir']),
      process.env[this.#dataDirVariable],
      lastValueIn(text, '--data-dir', '-d'),
    ];
    const dataDir = dataDirs.findLast(Boolean) ?? this.#usualDataDir;
    return {
      dataDir,
      server: (name: string) => join(dataDir, 'server', name),
      unitFiles,
      ownEncryption: encryptionFlagIn(`${JSON.stringify(documents)}\n${text}`),
    };
  }

  #inEtc(path: string): string {
    return join(etcOf(this.#flavour.program), path);
  }

  get #configDir(): string {
    return this.#inEtc(`rancher/${this.#flavour.program}`);
  }

  get #usualDataDir(): string {
    return `/var/lib/rancher/${this.#flavour.program}`;
  }

  get #dataDirVariable(): string {
    return `${this.#flavour.program.toUpperCase()}_DATA_DIR`;
  }
}

export const k3s = new Rancher({
  program: 'k3s',
  service: 'k3s',
  environment: ['default/k3s', 'sysconfig/k3s', 'systemd/system/k3s.service.env'],
  alsoStop: [],
});

export const rke2 = new Rancher({
  program: 'rke2',
  service: 'rke2-server',
  environment: ['default/rke2-server', 'sysconfig/rke2-server'],
  // Its etcd is a pod, which may outlive the service.
  alsoStop: ['rke2-killall.sh'],
});
