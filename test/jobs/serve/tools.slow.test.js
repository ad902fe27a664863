// Stock kubectl, Helm and k9s on the past of a real control plane.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Child, freePort, output, run, tempDir, waitFor } from '../../../local/processes.ts';
import { program } from '../../../scripts/programs.mjs';
import { autoscalerToV2 } from '../../../shared/jobs/serve/autoscaler-v2.ts';
import { backedUpControlPlane } from '../../support/control-plane.js';
import { newKey } from '../../support/encryption.js';
import { commandLine, scratch } from '../../support/world.js';

const KUBECTL = program('kubernetes', 'kubectl');
const PASSWORD = 'correct-horse';
const words = (line) => line.split(' ');
const inShop = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { name, namespace: 'shop' }, ...rest });

const widgets = (properties) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { plural: 'widgets', kind: 'Widget', shortNames: ['wd'], categories: ['all'] },
    versions: ['v1beta1', 'v1'].map((name) => ({
      name,
      served: true,
      storage: name === 'v1beta1',
      selectableFields: [{ jsonPath: '.spec.colour' }],
      schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
    })),
  },
});
const FIELDS = { colour: { type: 'string' }, serial: { type: 'integer' } };

const REPEATING = ['kapp.k14s.io/original', 'objectset.rio.cattle.io/applied', 'openshift.io/token-secret.value'];
const LOGIN = inShop('v1', 'Secret', 'login', { stringData: { password: PASSWORD } });
LOGIN.metadata.annotations = Object.fromEntries(REPEATING.map((name) => [name, PASSWORD]));

const amount = (type, field) => ({ type, [field]: field === 'averageUtilization' ? 60 : '5' });
const metric = { name: 'hits', selector: { matchLabels: { a: 'b' } } };
const web = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
const AUTOSCALER = inShop('autoscaling/v2', 'HorizontalPodAutoscaler', 'web', {
  spec: {
    scaleTargetRef: { ...web, name: 'absent' },
    maxReplicas: 3,
    behavior: { scaleDown: { stabilizationWindowSeconds: 60 } },
    metrics: [
      { type: 'Pods', pods: { metric, target: amount('AverageValue', 'averageValue') } },
      { type: 'External', external: { metric, target: amount('Value', 'value') } },
      { type: 'Object', object: { metric, describedObject: web, target: amount('Value', 'value') } },
      { type: 'Resource', resource: { name: 'cpu', target: amount('Utilization', 'averageUtilization') } },
    ],
  },
});

let api, cli, home, before, file, sealed, readsSecrets, placeholders;
/** What the real API server answered, just before the backup. */
const real = new Map();
const COMPARED = [
  'get wd -n shop -o yaml',
  'get widgets.v1beta1.example.com -A --field-selector spec.colour=red -o yaml',
  'get all -n shop -o name',
  'get pods -A -l app=web --field-selector status.phase!=Failed --chunk-size 1 -o yaml',
  'get events.events.k8s.io -n shop --field-selector regarding.kind=Deployment -o yaml',
  'rollout history deployment/web -n shop',
  'describe namespace empty',
  'get deployment absent -n shop',
  'get pods -n empty',
  'get pods --field-selector spec.priority=1',
];

const helm = (kubeconfig, line) =>
  run(program('helm'), [...words(line), '-n', 'shop', '--kubeconfig', kubeconfig], { env: { HOME: tempDir() } });
const kubectl = (kubeconfig, line, HOME = tempDir()) =>
  run(KUBECTL, ['--kubeconfig', kubeconfig, ...words(line)], { env: { HOME } });
const shown = ({ code, stdout, stderr }) => ({ code, stdout, stderr });

async function fill(server) {
  const live = (line) => server.kubectl(...words(line));
  for (const name of ['shop', 'empty']) await live(`create namespace ${name}`);
  await live('create deployment web -n shop --image web:1 --replicas 2');
  // A controller that has not seen the first image makes no revision of it.
  await waitFor('the first Pods', () => live('get pods -n shop -o name'));
  await live('set image deployment/web -n shop web=web:2');
  await server.apply([widgets({ ...FIELDS, dropped: { type: 'string' } })]);
  await live('wait --for condition=Established crd/widgets.example.com');
  await server.apply([
    inShop('example.com/v1', 'Widget', 'one', { spec: { colour: 'red', dropped: 'x' } }),
    inShop('example.com/v1', 'Widget', 'two', { spec: { colour: 'blue' } }),
    LOGIN,
    inShop('v1', 'ConfigMap', 'settings', { data: { mode: 'old' } }),
    AUTOSCALER,
  ]);
  await live('patch wd two -n shop --type merge -p {"spec":{"serial":9007199254740993}}');
  await server.apply([widgets({ ...FIELDS, size: { type: 'integer', default: 3 } })]);

  const chart = tempDir();
  mkdirSync(join(chart, 'templates'));
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: cart\nversion: 1.0.0\n');
  for (const line of [`install cart ${chart} --set mode=one`, `upgrade cart ${chart} --set mode=two`])
    expect((await helm(server.kubeconfig, line)).code).toBe(0);
  await waitFor('the rollout to stall', async () => (await live('get pods -n shop -o name')).split('\n').length === 4);
  await waitFor('the events of the rollout', async () =>
    /(ScalingReplicaSet.*){2}/s.test(await live('events -n shop --for deployment/web')),
  );
  await live('wait --for condition=AbleToScale=false hpa/web -n shop --timeout 2m');
  // The tests compare answers from different moments, so nothing may change in between.
  await server.stopControllers();
}

beforeAll(async () => {
  const plane = await backedUpControlPlane({ fill });
  ({ api } = plane);
  readsSecrets = ['--encryption-config', api.encryptionConfig];
  for (const line of COMPARED) real.set(line, shown(await kubectl(api.kubeconfig, line)));
  await plane.cli.ok('backup');
  file = await plane.world.fetch();
  await api.kubectl(...words('create configmap late -n shop'));
  await plane.cli.ok('journal');
  before = new Date().toISOString();
  const key = await newKey();
  const folder = ['--folder', tempDir()];
  await plane.cli.ok('backup', ...folder, ...key.to);
  sealed = [...folder, ...key.open];
  await api.kubectl(...words('delete configmap settings late -n shop'));
  await plane.cli.ok('journal');
  for (const version of ['v1', 'v2']) {
    const path = `/apis/autoscaling/${version}/namespaces/shop/horizontalpodautoscalers/web`;
    real.set(version, JSON.parse(await api.kubectl('get', '--raw', path)));
  }

  home = tempDir();
  const PATH = `${dirname(KUBECTL)}:${plane.cli.env.PATH}`;
  cli = commandLine({ ...plane.cli.env, PATH, HOME: home, KUBECONFIG: api.kubeconfig }, { warm: false });
  placeholders = [];
  for (const line of ['get secret login -n shop -o json', 'get --raw /api/v1/namespaces/shop/secrets/login']) {
    const { stdout } = await cli.ok('kubectl', ...readsSecrets, '--', ...words(line));
    const saved = scratch('login.json');
    writeFileSync(saved, stdout);
    placeholders.push(await kubectl(api.kubeconfig, `replace -f ${saved}`));
  }
  await api.stop();
}, 300_000);

async function serve(...flags) {
  const child = cli.spawn('serve', ...flags);
  await child.until(async () => child.log.includes('export KUBECONFIG='));
  return { child, kubeconfig: child.log.match(/KUBECONFIG=(\S+)/)[1] };
}

describe('serve', () => {
  let hiding, showing;
  beforeAll(async () => {
    hiding = await serve(...readsSecrets);
    showing = await serve('--file', file, '--show-secrets', ...readsSecrets);
    return () => Promise.all([hiding, showing].map(({ child }) => child.stop('SIGTERM')));
  });

  test.each(COMPARED)('kubectl %s prints what it did on the real server', async (line) => {
    expect(shown(await kubectl(hiding.kubeconfig, line))).toEqual(real.get(line));
  });

  test('it says which moment it serves, also for a file', () => {
    expect(hiding.child.log).toMatch(/Serving revision \d+, as of 20/);
    expect(showing.child.log).toMatch(/Serving revision \d+, as of about 20.*going by its leases/);
  });

  test.each([
    ['describe deployment web -n shop', /Image: +web:2.*ScalingReplicaSet/s],
    ['describe pods -n shop', /Controlled By: +ReplicaSet\/web-/],
    ['describe secret login -n shop', /sizes are not the real ones.*password: +\d+ bytes/s],
    ['events -n shop --for deployment/web', /ScalingReplicaSet +Deployment\/web/],
    ['get pods -n shop -o wide', /NAME +READY +STATUS.*NODE.*\nweb-\S+ +0\/1 +Pending +0 +(\d+s|\dm)/],
    ['auth can-i list pods', /^yes/],
    ['auth can-i delete pods', /^no/],
  ])('kubectl %s', async (line, expected) => {
    const { stdout, stderr } = await kubectl(hiding.kubeconfig, line);
    expect(stdout, stderr).toMatch(expected);
  });

  test('writes, and what only a running cluster has, are refused with the reason', async () => {
    const manifest = scratch('new.json');
    writeFileSync(manifest, JSON.stringify(inShop('v1', 'ConfigMap', 'new', {})));
    const refusals = [
      [`apply -f ${manifest}`, 'read-only'],
      ['delete deployment web -n shop', 'read-only'],
      ['scale deployment web -n shop --replicas 0', 'read-only'],
      ['logs deployment/web -n shop', 'ask the running cluster'],
      ['exec deployment/web -n shop -- true', 'ask the running cluster'],
    ];
    for (const [line, reason] of refusals)
      expect(await kubectl(hiding.kubeconfig, line), line).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(reason),
      });
  });

  test('the real server refuses a hidden Secret, in either form', () => {
    expect(placeholders).toMatchObject([
      { code: 1, stderr: expect.stringContaining('illegal base64') },
      { code: 1, stderr: expect.stringContaining('Invalid value: "hidden by lifeboat"') },
    ]);
  });

  test("a Secret's data needs --show-secrets, also where an annotation repeats it", async () => {
    const line = 'get secret login -n shop -o json';
    const { stdout, stderr } = await kubectl(hiding.kubeconfig, line);
    expect(stdout).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
    expect(stderr).toContain('--show-secrets');
    expect(atob(JSON.parse((await kubectl(showing.kubeconfig, line)).stdout).data.password)).toBe(PASSWORD);
  });

  test('Helm reads its releases with --show-secrets, and is told so without', async () => {
    const answers = { list: /cart\s+shop\s+2\s/, 'history cart': /superseded.*deployed/s, 'get values cart': /two/ };
    for (const [line, expected] of Object.entries(answers)) {
      expect((await helm(showing.kubeconfig, line)).stdout).toMatch(expected);
      const refused = { code: 1, stderr: expect.stringContaining('--show-secrets') };
      expect(await helm(hiding.kubeconfig, line)).toMatchObject(refused);
    }
  });

  test('k9s shows the Pods', async () => {
    const HOME = tempDir();
    mkdirSync(join(HOME, 'k9s'));
    writeFileSync(join(HOME, 'k9s/config.yaml'), 'k9s:\n  skipLatestRevCheck: true\n');
    const command = `stty cols 200 rows 40; exec ${program('k9s')} --kubeconfig ${hiding.kubeconfig} -n shop -c pods --splashless`;
    const env = { HOME, K9S_CONFIG_DIR: join(HOME, 'k9s'), K9S_LOGS_DIR: HOME, TERM: 'xterm', USER: 'test' };
    const k9s = new Child('script', ['-qfec', command, '/dev/null'], { env, stdio: 'pipe', keepOutput: true });
    onTestFinished(() => k9s.stop('SIGTERM'));
    let screen = '';
    k9s.process.stdout.on('data', (chunk) => {
      screen += chunk;
    });
    await k9s.until(async () => screen.includes('Pending'));
    expect(screen).toMatch(/web-\w+-\w+/);
  });

  test("kubectl does not go by the kinds of the port's last server", async () => {
    const port = String(await freePort());
    const cached = join(home, `.kube/cache/discovery/127.0.0.1_${port}`);
    mkdirSync(cached, { recursive: true });
    const core = { name: '', versions: [{ groupVersion: 'v1', version: 'v1' }] };
    const groups = { kind: 'APIGroupList', apiVersion: 'v1', groups: [core] };
    writeFileSync(join(cached, 'servergroups.json'), JSON.stringify(groups));
    const { child, kubeconfig } = await serve('--file', file, '--port', port);
    onTestFinished(() => child.stop('SIGTERM'));
    const line = 'get all -n shop -o name';
    expect(shown(await kubectl(kubeconfig, line, home))).toEqual(real.get(line));
  });

  test('its kubeconfig is private, replaces only that of a killed run, and goes with all else', async () => {
    const path = scratch('past.yaml');
    const flags = ['--file', file, '--kubeconfig', path];
    const first = await serve(...flags);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    await output(KUBECTL, ['--kubeconfig', path, ...words('config set-context --current --namespace shop')]);
    expect((await cli.error('serve', ...flags)).message).toContain('in use by another lifeboat');
    await first.child.stop('SIGKILL');

    const second = await serve(...flags);
    expect((await kubectl(path, 'get cm settings -n shop', home)).code).toBe(0);
    await second.child.stop('SIGINT');
    expect((await second.child.finished).code).toBe(0);
    expect(readdirSync(dirname(path))).toEqual([]);
    expect(readdirSync(join(home, '.kube/cache/discovery'))).toEqual([]);

    const own = readFileSync(api.kubeconfig, 'utf8');
    expect(await cli.error('serve', '--file', file, '--kubeconfig', api.kubeconfig)).toMatchObject({ code: 'exists' });
    expect(readFileSync(api.kubeconfig, 'utf8')).toBe(own);
  });
});

describe('lifeboat kubectl', () => {
  const past = (flags, line) => cli.run('kubectl', ...flags, '--', ...words(line));

  test('it reads a time, or an encrypted store, whatever KUBECONFIG says, and leaves the home folder empty', async () => {
    const HOME = tempDir();
    const names = async (...flags) =>
      (await cli.with({ HOME }).ok('kubectl', ...flags, '--', ...words('get cm -n shop -o name'))).stdout;
    expect(await names('--time', before)).toMatch(/late.*settings/s);
    expect(await names(...sealed)).toMatch(/late.*settings/s);
    expect(await names(), 'the latest snapshot').toMatch(/^(?!.*late).*settings/s);
    expect(await names('--time', 'now')).not.toMatch(/late|settings/);
    expect(existsSync(join(HOME, '.kube'))).toBe(false);
  });

  test('an object that cannot be read keeps its row, and fails an output that lacks it', async () => {
    const table = await past(['--file', file], 'get secrets -n shop');
    expect(table).toMatchObject({ code: 0, stdout: expect.stringMatching(/login +<unreadable>/) });
    expect(table.stderr).toMatch(/Warning: secret\/login in shop.*--encryption-config/);
    const yaml = await past(['--file', file], 'get secrets,cm -n shop -o yaml');
    expect(yaml).toMatchObject({ code: 1, stdout: expect.stringContaining('mode: old') });
    expect(yaml.stderr).toContain('3 objects could not be read in full');
  });

  test("it passes on a signal, and kubectl's exit code", async () => {
    const watching = cli.spawn('kubectl', '--file', file, '--', ...words('get cm settings -n shop -w'));
    // kubectl prints the object before it opens the watch, whose answer has the warning.
    await watching.until(async () => /settings +1/.test(watching.log) && watching.log.includes('Warning: This is'));
    await watching.stop('SIGTERM');
    expect(watching.log).toContain('a watch sees no change');
    expect((await watching.finished).code).toBe(1);
  });

  test("it says where its own flags go, and takes a pasted command with kubectl's --revision", async () => {
    for (const flag of ['--time now', '--show-secrets', '--identity=key.txt']) {
      const refused = { code: 2, stderr: expect.stringContaining('Move it before "--"') };
      expect(await past([], `get pods ${flag}`), flag).toMatchObject(refused);
    }
    const pasted = await past(['--file', file], 'kubectl rollout history deployment/web -n shop --revision 1');
    expect(pasted).toMatchObject({ code: 0, stdout: expect.stringContaining('web:1') });
  });

  test('it refuses what is not plainly meant for the past', async () => {
    const refused = { code: 2, stderr: expect.stringContaining("kubectl's --context could") };
    expect(await past(['latest'], 'get pods --context local')).toMatchObject(refused);
    const { code, stderr } = await cli.run(...words('kubectl rollout history deployment/web --revision 2 -A'));
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('go after "--"') });
  });
});

test('an autoscaler that is stored as v1 becomes what the real server makes of it', () => {
  const comparable = ({ spec, status, metadata }) => ({ spec, status, annotations: metadata.annotations });
  expect(comparable(autoscalerToV2(real.get('v1')))).toEqual(comparable(real.get('v2')));
});
