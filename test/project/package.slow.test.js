import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe } from 'vitest';
import { checkout, npm, testPackage } from '../support/package.js';

async function tarball() {
  const dir = await checkout();
  symlinkSync(resolve('node_modules'), join(dir, 'node_modules'));
  return join(dir, (await npm(dir, 'pack')).trim().split('\n').at(-1));
}

describe('installed from npm pack', () => testPackage(tarball));
