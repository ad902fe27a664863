import { join } from 'node:path';
import type { Command } from 'commander';
import { kubeadmDir } from '../../shared/config/distributions/kubeadm.ts';
import { Settings } from '../../shared/config/settings.ts';
import { usage } from '../../shared/core/errors.ts';
import { checkChain } from '../../shared/etcd/certificate-chain.ts';
import { checkCredentials, describeCertificate, readCertificates } from '../../shared/etcd/credentials.ts';
import { writeSecret } from '../../shared/etcd/secret.ts';
import { define } from '../command.ts';
import { credentialOptions, settingOption } from '../flags/options.ts';

const KUBEADM_PKI = join(kubeadmDir(), 'pki');

const kubeadmFiles = (dir: string) => ({
  cacert: join(dir, 'etcd', 'ca.crt'),
  cert: join(dir, 'etcd', 'healthcheck-client.crt'),
  key: join(dir, 'etcd', 'healthcheck-client.key'),
});

const put = define<{ kubeadm?: string | true }>({
  description:
    'Check credentials for etcd, and store them in a Secrets Manager secret, which is created if need be. The functions use them from their next run.',
  examples: [
    'secret put --secret etcd-client --kubeadm',
    'secret put --stack EtcdLifeboat --cacert ca.crt --cert client.crt --key client.key',
  ],
  setup(command) {
    command.option(
      '--kubeadm [dir]',
      `take etcd's CA and the health-check client from kubeadm's folder (default: ${KUBEADM_PKI})`,
    );
    command.addOption(settingOption('stack', "write to this stack's secret"));
    command.addOption(settingOption('cluster', "which of the stack's clusters the credentials are for"));
  },
  shared: [credentialOptions],
  hasOwnKubeadm: true,
  async run(cli, { kubeadm, ...flags }) {
    const id = (await cli.deployed()).text('secret');
    if (!id)
      throw usage('No secret is named.', 'Give --secret NAME, or --stack for a stack that was deployed with one.');
    const files = kubeadm ? kubeadmFiles(kubeadm === true ? KUBEADM_PKI : kubeadm) : {};
    const credentials = checkCredentials(new Settings({ ...files, ...flags }).etcd().credentials);
    if (!credentials.cacert && !credentials.cert && !credentials.user)
      throw usage('There is nothing to store.', 'Give --kubeadm, certificate files, or --user.');
    checkChain(credentials);

    const arn = await writeSecret(id, credentials, cli.context.signal);
    const [client] = credentials.cert ? readCertificates(credentials.cert, 'cert') : [];
    const certificate = client && describeCertificate('client', client);
    await cli.print(
      { arn, certificate },
      () => `Stored in ${arn}.${certificate ? ` The client certificate lasts until ${certificate.notAfter}.` : ''}`,
    );
  },
});

export default (command: Command) => put(command.command('put').summary('store checked credentials'));
