// A kubeadm control plane under a real kubelet and containerd. The chart's pod backs it up, and the runbook brings it back.
import { randomUUID } from 'node:crypto';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CREDENTIALS, REGION } from '../../local/aws.ts';
import { newIdentity } from '../../shared/age/key-pairs.ts';
import { renderChart } from '../support/chart.js';
import { recipes } from '../support/runbook.js';
import { s3, servers } from '../support/world.js';
import { builtFiles } from './support/files.js';
import { addKubernetes, initCluster, installKubernetes } from './support/kubeadm-host.js';
import { Machine, S3_ENDPOINT } from './support/machine.js';

const AWS = Object.entries({
  AWS_ENDPOINT_URL: S3_ENDPOINT,
  AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
  AWS_REGION: REGION,
  AWS_EC2_METADATA_DISABLED: 'true',
}).map((pair) => pair.join('='));
const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system';
const STOPPED = "! pgrep -x 'etcd|kube-apiserver'";

const bucket = `hosts-${randomUUID()}`;
let files, machine, recipient;

/** In a shell that has AWS credentials and has run the runbook's first block. */
const inShell = (script) => `export ${AWS.join(' ')}\n${recipes.get('store').replace('my-backups', bucket)}${script}`;
const json = async (command) => JSON.parse(await machine.ok(inShell(`lifeboat ${command} -w json`)));

async function follow(...names) {
  for (const name of names) await machine.ok(inShell(recipes.get(name).replace('age1…', recipient)));
}

/** The operator has the executable and the identity, and nothing else from before. */
async function newHost() {
  machine = await Machine.boot({ files, s3: servers.s3 });
  await installKubernetes(machine);
}

/** The API server encrypts it, so it comes back only with the kit's keys. */
async function storeSecret(name) {
  const create = `create secret generic ${name} --from-literal=word=precious -o jsonpath={.metadata.resourceVersion}`;
  const revision = await machine.ok(`${KUBECTL} ${create}`);
  await machine.until(inShell(`lifeboat fetch --revision ${revision} -o /tmp/stored.db --force`));
}

async function expectSecret(name) {
  const read = `${KUBECTL} get secret ${name} -o jsonpath={.data.word}`;
  await machine.until(read);
  expect(atob(await machine.ok(read))).toBe('precious');
}

async function expectBackupsAfterReset() {
  const hasReset = 'lifeboat status -w json > status.json && exit 1 || test $? = 8';
  await machine.until(inShell(`${hasReset}; grep '"stopped": false' status.json`));
  await follow('accept');
  await machine.ok('rm -r restore');
  expect(BigInt((await json('show latest')).revision), 'the bump').toBeGreaterThan(10n ** 15n);
}

beforeAll(async () => {
  await s3.createBucket({ Bucket: bucket });
  files = await builtFiles();
  await addKubernetes(files);
  renameSync(join(files, 'lifeboat'), join(files, 'bin/lifeboat'));
  renameSync(join(files, 'lifeboat-image.tar'), join(files, 'images/lifeboat.tar'));
  const identity = await newIdentity();
  recipient = identity.recipient;
  writeFileSync(join(files, 'key.txt'), identity.secret, { mode: 0o600 });
  await newHost();
  await initCluster(machine);
});

afterAll(() => machine?.destroy());

test("the chart's pod stores a backup, the journal and the kit", async () => {
  const values = { envSecret: 'lifeboat-aws', settings: { kubeadm: true, bucket, recipients: [recipient] } };
  const { objects } = await renderChart(values, '-n', 'kube-system');
  await machine.write('chart.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  await machine.write('agent.env', AWS.join('\n'));
  await machine.ok(`${KUBECTL} create secret generic lifeboat-aws --from-env-file=agent.env`);
  // An emulated API server takes long to serve its schemas, and chart.slow.test.js validates the chart.
  await machine.until(`${KUBECTL} apply --validate=false -f chart.json`);

  await machine.until(`${KUBECTL} exec daemonset/lifeboat-agent -- lifeboat status`);
  await machine.until(inShell('lifeboat kit list | grep cp-1'));
  await storeSecret('first');
});

test('the runbook brings back a host that has lost /etc/kubernetes and its data, and the pod goes on', async () => {
  await machine.ok('rm -r /etc/kubernetes');
  await machine.until(STOPPED);
  await machine.ok('rm -r /var/lib/etcd');

  await follow('plan', 'kit', 'check', 'restore', 'start-etcd', 'start-rest');
  await expectSecret('first');
  await expectBackupsAfterReset();
});

test('the runbook undoes a wrong delete on a host that still runs', async () => {
  await storeSecret('second');
  await follow('plan');
  await machine.ok(`${KUBECTL} delete secret second`);

  await follow('check', 'stop');
  await machine.until(STOPPED);
  await follow('restore', 'start-etcd', 'start-rest');
  await expectSecret('second');
  await expectBackupsAfterReset();
});

test('the runbook makes a new host of the bucket and the identity, and ends with an agent that keeps the kit', async () => {
  await storeSecret('third');
  await machine.destroy();
  await newHost();

  await follow('plan', 'kit', 'kubelet', 'check', 'restore', 'start-etcd', 'start-rest');
  await expectSecret('third');
  await machine.until(`${KUBECTL} --kubeconfig /etc/kubernetes/kubelet.conf get node cp-1 | grep -w Ready`);
  // Otherwise the pod could do the unit's work.
  await machine.ok(`${KUBECTL} delete daemonset lifeboat-agent --cascade=foreground`);
  await follow('kubelet-settings', 'install');
  await expectBackupsAfterReset();

  const kits = await json('kit list');
  await machine.ok('kubeadm certs renew apiserver; systemctl restart lifeboat-agent');
  await machine.until(inShell(`test $(lifeboat kit list | grep -c cp-1) -gt ${kits.length}`));
});
