// What the tests bring to a machine.
import { output, tempDir } from '../../../local/processes.ts';

/** A folder with what `npm run build:image` writes: the executable `lifeboat`, and `lifeboat-image.tar`. */
export async function builtFiles() {
  const folder = tempDir('files');
  const { LIFEBOAT_HOST_NODE, LIFEBOAT_EXE_NODE } = process.env;
  await output(process.execPath, ['scripts/build-image.mjs', folder], {
    env: { LIFEBOAT_HOST_NODE, LIFEBOAT_EXE_NODE },
  });
  return folder;
}
