import { expect, test } from 'vitest';
import { output, tempDir } from '../../local/processes.ts';

const FILES = new URL('../../shared/core/files.ts', import.meta.url);

test("a relative path fails with the system's reason in a folder that this user may not enter", async () => {
  const script = `
    import { chmodSync } from 'node:fs';
    import { makeFolders } from '${FILES}';
    const here = process.cwd();
    if (process.geteuid() === 0) process.seteuid(65534);
    else chmodSync(here, 0);
    await makeFolders('a/b', 0o700).catch((error) => console.log(error.code));
    if (process.getuid() !== 0) chmodSync(here, 0o700);`;
  expect((await output(process.execPath, ['--input-type=module', '-e', script], { cwd: tempDir() })).trim()).toBe(
    'EACCES',
  );
});
