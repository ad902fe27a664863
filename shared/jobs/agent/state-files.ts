// The small files by which an agent remembers things on its own host.
import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { makeFolders, publishFile } from '../../core/files.ts';

export function stateDirectory(): string {
  // systemd sets the first, and lets the unit write nowhere else.
  const { STATE_DIRECTORY = '', XDG_STATE_HOME = '' } = process.env;
  const [ofUnit] = STATE_DIRECTORY.split(':');
  if (ofUnit) return ofUnit;
  if (isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'lifeboat');
  try {
    return join(homedir(), '.local/state/lifeboat');
  } catch {
    // A container's user may have no home.
    return '/var/lib/lifeboat';
  }
}

export async function writeStateFile(path: string, text: string): Promise<void> {
  await makeFolders(dirname(path), 0o700);
  await publishFile(path, true, (draft) => writeFile(draft, text));
}
