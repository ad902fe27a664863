import { describe } from 'vitest';
import { output } from '../../local/processes.ts';
import { checkout, testPackage } from '../support/package.js';

async function gitUrl() {
  const dir = await checkout();
  await output(
    'sh',
    ['-c', 'git init -q && git add . && git -c user.name=test -c user.email=test@example.test commit -qm package'],
    { cwd: dir },
  );
  return `git+file://${dir}`;
}

describe('installed from a git URL', () => testPackage(gitUrl));
