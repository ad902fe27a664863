import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { loadConfig } from '../../cdk/app/config.ts';
import { tempDir } from '../../local/processes.ts';
import { leftOfFile, overPlan, overStack, resolveSetting, wayToStore } from '../../shared/config/precedence.ts';
import { toEnvironment } from '../../shared/config/variables.ts';

afterEach(() => vi.unstubAllEnvs());

function exported(values) {
  for (const [variable, value] of Object.entries(toEnvironment(values))) vi.stubEnv(variable, value);
}

function deployedWith(inFile, context) {
  const config = join(tempDir(), 'lifeboat.json');
  writeFileSync(config, typeof inFile === 'string' ? inFile : JSON.stringify(inFile));
  return loadConfig({ config, ...context });
}

test.each([
  [{ folder: 'f' }, 'bucket'],
  [{ bucket: 'b' }, 'folder'],
  [{ folder: 'f' }, 'table'],
  [{ noEncryption: true }, 'recipients'],
  [{ recipients: 'age1' }, 'noEncryption'],
  [{ endpoints: 'e' }, 'discoverySrv'],
  [{ kubeadm: true }, 'discoveryAsg'],
])('%j sets aside %s, in a file and in a variable alike', (flags, rival) => {
  expect(leftOfFile({ [rival]: 'true' }, flags, { isAskedFor: true })).toEqual({});
  exported({ [rival]: 'true' });
  expect(resolveSetting(rival, {})).toBe('true');
  expect(resolveSetting(rival, flags)).toBeUndefined();
});

test('a noEncryption that is off sets no recipient aside', () => {
  expect(overStack({ stack: 's', noEncryption: false }, { recipients: 'age1' })).toMatchObject({ recipients: 'age1' });
  exported({ noEncryption: 'false' });
  expect(leftOfFile({ recipients: 'age1' }, {}, { isAskedFor: false })).toEqual({ recipients: 'age1' });
  exported({ recipients: 'age1' });
  expect(resolveSetting('recipients', { noEncryption: false })).toBe('age1');
});

test("a plan's store beats a variable, and yields to a flag", () => {
  exported({ folder: 'left-over', table: 'left-over' });
  expect(wayToStore(overPlan({}, { url: 'u' }))).toBe('url');
  const replica = overPlan({ bucket: 'replica' }, { folder: 'f', cluster: 'c' });
  const names = ['bucket', 'folder', 'table', 'cluster'];
  expect(names.map((name) => resolveSetting(name, replica))).toEqual(['replica', undefined, undefined, 'c']);
});

test('a -c value replaces its rivals in lifeboat.json, and an empty one only itself', () => {
  const inFile = { discoverySrv: 'example.test', discoveryAsg: 'group' };
  expect(deployedWith(inFile, { endpoints: 'e' })).toEqual({ endpoints: ['e'], warnings: [] });
  expect(deployedWith(inFile, { discoveryAsg: '' })).toEqual({ discoverySrv: 'example.test', warnings: [] });
  expect(() => deployedWith('{"keepDaily": 30, "keepDaily": 1}')).toThrow('sets "keepDaily" twice');
});
